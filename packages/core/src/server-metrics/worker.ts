import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { networkFailure } from '../endpoints/failures.js';
import { httpText } from '../endpoints/http.js';
import { scrubberFor } from '../plan/secrets.js';
import { readingsIn } from './prometheus.js';
import { SAMPLE_INTERVAL_MS, type ServerSample } from './sample.js';
import type { MetricsSource } from './source.js';

export interface SampleMessage {
  sample: ServerSample;
  /** The scrape began after the order to stop. */
  isLast: boolean;
}

const TIMEOUT_MS = 5000;

const port = parentPort as MessagePort;
const { route, path, headers, secrets } = workerData as MetricsSource;
const scrub = scrubberFor(secrets);

async function scrape(): Promise<Omit<ServerSample, 'unixMs'>> {
  try {
    const request = { path, headers: { ...headers, accept: 'text/plain' }, timeoutMs: TIMEOUT_MS };
    const { status, body } = await httpText(route, request);
    if (status !== 200) return { error: `HTTP ${status}` };
    const readings = readingsIn(body);
    return Object.keys(readings).length > 0 ? readings : { error: 'the page has no vLLM, SGLang or llama.cpp metric' };
  } catch (error) {
    return { error: scrub(networkFailure(error).message) };
  }
}

let isStopping = false;
let wake = (): void => {};
port.once('message', () => {
  isStopping = true;
  wake();
});

for (let isLast = false; !isLast;) {
  isLast = isStopping;
  const nextMs = performance.now() + SAMPLE_INTERVAL_MS;
  const readings = await scrape();
  port.postMessage({ sample: { unixMs: Date.now(), ...readings }, isLast } satisfies SampleMessage);
  if (isStopping) continue;
  await new Promise<void>((resolve) => {
    wake = resolve;
    setTimeout(resolve, Math.max(0, nextMs - performance.now()));
  });
}
