import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { tempDir } from '../../../core/test/support/resources.js';
import { startSimulator } from '../../../simulator/src/index.js';
import { lockFolder } from '../../src/folder-lock.js';
import { planGpustack } from '../../src/index.js';
import { TOKEN } from './fake-server.js';
import { expectNothingLeft, RANDOM, setUp, writeFiles } from './setup.js';

const CHAT = { name: 'Latency', ...RANDOM, dataset_input_tokens: 400, turns: 3, request_rate: 50, total_requests: 6 };

async function setUpEngine(profile, simulatorOptions = {}) {
  const received = [];
  const onRequest = (request) => request.sessionId && !request.isCheck && received.push(request);
  const simulator = await startSimulator({ frameShape: 'sglang', ttftMs: 1, itlMs: 0, onRequest, ...simulatorOptions });
  onTestFinished(() => simulator.close());
  const profiles = [{ ...CHAT, turnpace: { load: { warmUp: 0 } }, ...profile }];
  const setup = await setUp({ profiles, engineUrl: simulator.url, config: { warmup: { num_requests: 0 } } });
  return { ...setup, received, run: (more) => setup.run({ engine: 'turnpace', ...more }) };
}

test('deploys through GPUStack, and sends conversations through its /v1 route', async () => {
  const { fake, run, received, saved } = await setUpEngine();
  const { jobs } = await run();
  expect(received.map(({ body }) => body.messages.filter(({ role }) => role === 'user').length).sort()).toEqual([
    1, 1, 2, 2, 3, 3,
  ]);
  expect(received[0].body.model).toBe('tiny-1-5b-a');
  expect(fake.store.benchmarks).toEqual([]);
  expectNothingLeft(fake);

  const summary = await saved(jobs[0].result.file);
  expect(jobs[0].result).toMatchObject({ engine: 'turnpace', outcome: summary.outcome, requests: { succeeded: 6 } });
  expect(jobs[0].result.latencyMs.ttft.p99).toBe(summary.latencyMs.ttft.p99);
  expect(JSON.stringify(summary)).not.toContain(TOKEN);
});

test('a resume is refused once the dataset has changed', async () => {
  const dataset = join(tempDir(), 'rows.jsonl');
  writeFileSync(dataset, '{"prompt": "one"}');
  const { run } = await setUpEngine({
    turnpace: { workload: { kind: 'dataset', dataset, osl: 2 }, load: { warmUp: 0 } },
  });
  await run();
  writeFileSync(dataset, '{"prompt": "two"}');
  await expect(run({ resume: true })).rejects.toThrow(`${dataset} changed`);
});

test('a new experiment does not set aside the file of one that is being resumed', async () => {
  const { run, options, savedNames } = await setUpEngine();
  await run();
  const lock = await lockFolder(options.outputDir);
  await expect(run().finally(lock.release)).rejects.toThrow('is in use');
  expect((await savedNames()).filter((name) => name.startsWith('experiment'))).toEqual(['experiment.json']);
});

test('fails when no request succeeds', async () => {
  const { fake, run } = await setUpEngine({}, { faults: [{ kind: 'http-status' }] });
  expect((await run()).jobs[0].error).toMatch(/No request succeeded.*http-500/);
  expectNothingLeft(fake);
});

test('ends at the deadline or an interrupt, and scales down', async () => {
  const { fake, run, received } = await setUpEngine({ total_requests: null, max_seconds: 3600 });
  const interrupt = new AbortController();
  const onProgress = () => received.length > 0 && interrupt.abort();
  const { jobs } = await run({ signal: interrupt.signal, onProgress });
  expect(jobs).toMatchObject([{ status: 'interrupted', result: { engine: 'turnpace' } }]);
  expectNothingLeft(fake);
  expect((await run({ timing: { benchmarkSeconds: 0.2 } })).jobs[0].error).toContain('Gave up waiting');
  expectNothingLeft(fake);
});

const planOf = async (profile, options) =>
  planGpustack({ ...(await writeFiles({ profiles: [{ ...CHAT, ...profile }] })), engine: 'turnpace', ...options });

test.each([
  [{ max_concurrency: 4 }, { requestRate: 50, maxInFlight: 4, numSessions: 2 }],
  [
    { request_rate: -1, turns: null },
    { concurrency: 6, numSessions: 6 },
  ],
  [
    { load_type: 'concurrency', total_requests: null },
    { concurrency: 50, durationSeconds: 60 },
  ],
  [
    { max_seconds: 9, turnpace: { load: { thinkTimeSeconds: 2 } } },
    { requestRate: 50, numSessions: 2, durationSeconds: 9, thinkTimeSeconds: 2 },
  ],
])('the profile %j becomes the load %j', async (profile, load) => {
  expect((await planOf(profile)).runs[0].benchmarks[0].request.load).toEqual(load);
});

test('single Random requests share no prefix, and fields without a counterpart are named', async () => {
  const { runs, warnings } = await planOf({ turns: null, auto_tune: true, slo_avg_ttft_ms: 5 }, { requestRates: [4] });
  expect(runs[0].benchmarks[0].request.workload).toEqual({ isl: 400, osl: 16, numTurns: 1, hitRate: 0 });
  expect(warnings).toEqual([expect.stringContaining('ignores slo_avg_ttft_ms')]);
});

test.each([
  [{ auto_tune: true }, 'give `requestRates`'],
  [{ dataset_name: 'ShareGPT' }, 'give a file of your own'],
  [{ turnpace: { endpoint: { baseUrl: 'http://127.0.0.1:1' } } }, 'endpoint.baseUrl: is decided by the deployment'],
  [{ turnpace: { load: { concurrency: 3 } } }, 'load.concurrency: is decided by request_rate'],
  [{ turnpace: { workload: { hitRat: 1 } } }, 'workload.hitRat is not an option'],
  [{ turnpace: { workload: { hitRate: 1 } } }, 'The profile "Latency"'],
])('refuses %j before it calls the server', async (profile, message) => {
  const { fake, run } = await setUp({ profiles: [{ ...CHAT, ...profile }] });
  await expect(run({ engine: 'turnpace' })).rejects.toThrow(message);
  expect(fake.calls).toEqual([]);
});
