import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { anyOf, pause } from '../abort.js';
import { messageOf } from '../errors.js';
import type { Finding } from '../metrics/summary-types.js';
import type { Recorder } from '../run/recorder.js';
import { RUN_FILES } from '../store/files.js';
import { LineFile } from '../store/line-file.js';
import { SampleTotals, type ServerMetrics } from './sample.js';
import type { MetricsSource } from './source.js';
import type { SampleMessage } from './worker.js';

/** How long a run waits for the samples before and after its load. */
const MAX_WAIT_MS = 3000;

function findingOf({ samples, failedScrapes }: ServerMetrics, cause = 'no answer in time'): Finding | undefined {
  if (samples > 0 && failedScrapes === 0) return undefined;
  const message =
    samples > 0
      ? `${failedScrapes} of ${samples + failedScrapes} scrapes of the server's metrics failed: ${cause}. Its charts have gaps there.`
      : `The server's metrics could not be read: ${cause}. SGLang needs --enable-metrics and llama.cpp --metrics; or give their URL with \`serverMetrics\`.`;
  return { code: 'server-metrics', message };
}

/**
 * Samples the server's metrics on a thread of their own, once the first sample is in. The function that it gives
 * takes a last sample and adds the totals to the run. Whatever goes wrong here is at most a finding.
 */
export async function startSampling(
  source: MetricsSource,
  folder: string | undefined,
  recorder: Recorder,
  signal: AbortSignal,
): Promise<() => Promise<void>> {
  const totals = new SampleTotals();
  let firstError: string | undefined;
  let saveError: unknown;
  const file =
    folder === undefined
      ? undefined
      : await LineFile.create(join(folder, RUN_FILES.serverMetrics)).catch((error) => {
          saveError = error;
        });
  const [first, last] = [new AbortController(), new AbortController()];
  const waitFor = (event: AbortController): Promise<void> => pause(MAX_WAIT_MS, anyOf(event.signal, signal));

  const worker = new Worker(new URL('./worker.js', import.meta.url), { workerData: source, execArgv: [] });
  worker.on('message', ({ sample, isLast }: SampleMessage) => {
    totals.add(sample);
    firstError ??= sample.error;
    file?.add(JSON.stringify(sample));
    void file?.flush();
    (isLast ? last : first).abort();
  });
  worker.on('error', (error) => {
    totals.add({ unixMs: Date.now(), error: messageOf(error) });
    firstError ??= `the sampling thread ended (${messageOf(error)})`;
    first.abort();
    last.abort();
  });
  await waitFor(first);

  return async () => {
    worker.postMessage('stop');
    await waitFor(last);
    await worker.terminate();
    await file?.close();
    const serverMetrics = totals.take();
    recorder.note({ serverMetrics });
    const finding = findingOf(serverMetrics, firstError);
    if (finding) recorder.addFinding(finding);
    saveError ??= file?.error;
    if (saveError) {
      const message = `The samples of the server's metrics could not be saved: ${messageOf(saveError)}`;
      recorder.addFinding({ code: 'server-metrics', message });
    }
  };
}
