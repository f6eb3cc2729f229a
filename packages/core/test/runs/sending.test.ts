import { describe, expect, test } from 'vitest';
import { assumedSetup } from '../../src/endpoints/preflight.js';
import { runConcurrencyBenchmark, runRateBenchmark, runSmoke } from '../../src/public.js';
import { sendLoad } from '../../src/run/load.js';
import { manifestOf } from '../../src/run/manifest.js';
import { prepareRun } from '../../src/run/prepare.js';
import { Recorder } from '../../src/run/recorder.js';
import { simulated, socketRun } from '../support/socket-run.js';

const APIS = ['chat', 'completions', 'generate'] as const;
const promptOf = ({ body }) => body.prompt ?? body.text ?? body.messages.map(({ content }) => content).join(' ');
const promptsOf = ({ received }) => received.map(promptOf).sort();

describe.each(APIS)('the %s API', (api) => {
  test("history holds the server's replies, so its cache hits as planned", async () => {
    const workload = { isl: 250, osl: 50, numTurns: 3, hitRate: 0.6 };
    const plan = { endpoint: { api }, workload, load: { concurrency: 2, numSessions: 4 } };
    const { received } = await socketRun(plan, { itlMs: 0, replyText: 'Ünï "çode" \\ 你好 🙂' });
    const second = received.filter(({ sessionId }) => sessionId === 'session-000001').map(promptOf);
    expect(second.map((prompt) => prompt.split('Ünï "çode" \\ 你好 🙂').length - 1)).toEqual([0, 10, 20]);
    expect(second[2].startsWith(second[1]) && second[1].startsWith(second[0])).toBe(true);
    const { records, summary } = await socketRun(plan, { itlMs: 0 });
    expect(new Set(records.map((record) => `${record.inputTokens}/${record.cachedTokens ?? 0}`))).toEqual(
      new Set(['100/0', '250/144', '400/288']),
    );
    expect(summary.cache).toEqual({ expectedHitRate: 0.6, observedHitRate: 0.576 });
    expect(summary.tokens).toMatchObject({ input: 3000, output: 600, estimated: false });
  });

  test('requests carry their session, headers and settings, on kept-alive connections', async () => {
    const endpoint = { api, apiKey: 'key', headers: { 'X-Team': 'a' }, extraBody: { priority: 3 }, temperature: 0.5 };
    const plan = { endpoint, workload: { isl: 40, osl: 3, numTurns: 2 }, load: { concurrency: 2, numSessions: 6 } };
    const { received } = await socketRun(plan, { apiKey: 'key', keepAliveMs: 0 });
    expect(received.map(({ headers }) => headers['x-session-id']).sort()).toEqual(
      [0, 1, 2, 3, 4, 5].flatMap((index) => Array(2).fill(`session-00000${index}`)),
    );
    // A turn may start on a second connection while the end of the body before it is still on its way.
    expect(new Set(received.map(({ remotePort }) => remotePort)).size).toBeLessThanOrEqual(6);
    const sampling = { temperature: 0.5, ignore_eos: true };
    const fields =
      api === 'generate'
        ? { sampling_params: { ...sampling, max_new_tokens: 3 } }
        : { ...sampling, max_tokens: 3, model: 'simulated-model', stream_options: { include_usage: true } };
    expect(received[11]).toMatchObject({ headers: { 'x-team': 'a' }, body: { ...fields, stream: true, priority: 3 } });
  });

  test('smoke sends one request, with no session', async () => {
    const { simulator, received, checks } = await simulated({ stopAfterTokens: 4, replyText: 'all is well' });
    const result = await runSmoke({ endpoint: { baseUrl: simulator.url, api } });
    expect([received.length, checks.length, received[0].sessionId]).toEqual([1, 0, undefined]);
    expect(result).toMatchObject({
      outputTokens: 4,
      firstChunkMs: null,
      text: expect.stringMatching(/all is well all/),
    });
  });
});

test('the server sees all of 512 users at once', async () => {
  const stop = new AbortController();
  let arrived = 0;
  const onRequest = ({ sessionId }) => sessionId?.startsWith('session-') && ++arrived === 512 && stop.abort();
  const plan = { load: { concurrency: 512, numSessions: 512 }, cancelSignal: stop.signal };
  const { simulator, summary } = await socketRun(plan, { maxBatch: 512, faults: [{ kind: 'stall' }], onRequest });
  expect([(await simulator.stats()).peakInFlight, summary.load.peakInFlight]).toEqual([512, 512]);
});

test('100,000 long conversations are made only as they are sent', async () => {
  const stop = new AbortController();
  const usedMb = () => (process.memoryUsage().heapUsed + process.memoryUsage().arrayBuffers) / 1e6;
  const beforeMb = usedMb();
  let grownMb = Infinity;
  const onRecord = () => {
    grownMb = usedMb() - beforeMb;
    stop.abort();
  };
  const load = { concurrency: 1, numSessions: 100_000 };
  const { summary } = await socketRun({ workload: { isl: 8192, osl: 2 }, load, signal: stop.signal, onRecord });
  expect(summary.workload.plannedRequests).toBe(100_000);
  // Their text would take 5,000 MB.
  expect(grownMb).toBeLessThan(100);
});

test('prompts are scaled for a server that counts 1.3 times what we do', async () => {
  const plan = { workload: { isl: 2000, osl: 5, numTurns: 3 }, load: { concurrency: 2, numSessions: 2 } };
  const { summary, simulator, codes } = await socketRun(plan, { tokenRatio: 1.3 });
  expect(summary.tokens.input).toBe((await simulator.stats()).inputTokens);
  expect(Math.abs(summary.tokens.meanInput - 2000)).toBeLessThan(40);
  expect(codes).toContain('lengths-scaled');
});

test('a last turn that cannot fit the context is refused before any load, and one that just fits is sent', async () => {
  const plan = { workload: { isl: 250, osl: 50, numTurns: 3, hitRate: 0.6 }, load: { concurrency: 1, numSessions: 1 } };
  const { simulator, received } = await simulated({ maxContextTokens: 449 });
  const refused = runConcurrencyBenchmark({ ...plan, endpoint: { baseUrl: simulator.url } });
  await expect(refused).rejects.toMatchObject({
    name: 'PlanError',
    message: expect.stringMatching(/needs 450 tokens.*holds 449/),
  });
  expect(received).toEqual([]);
  expect((await socketRun(plan, { maxContextTokens: 450, itlMs: 0 })).summary.requests.succeeded).toBe(3);
});

test('error frames and cut streams are failures, and miss the SLO', async () => {
  const faults = [
    { kind: 'error-frame', limit: 10 },
    { kind: 'close-without-finish', limit: 5 },
  ];
  const { summary } = await socketRun({ load: { concurrency: 10, numSessions: 100 }, slo: { e2e: 1e6 } }, { faults });
  expect(summary).toMatchObject({ outcome: 'failed', slo: { attainment: 0.85 } });
  expect(summary.failures).toEqual({ 'error-frame': 10, truncated: 5 });
});

describe('seeds', () => {
  const plan = { workload: { isl: 60, osl: 3, numTurns: 2 }, load: { concurrency: 2, numSessions: 3 } };
  const sharedBy = (a, b) =>
    promptsOf(a).filter((prompt) => promptsOf(b).some((other) => other.startsWith(prompt.slice(0, 30))));

  test('the same seed, or the saved plan, sends the same prompts', async () => {
    const first = await socketRun(plan);
    const saved = JSON.parse(JSON.stringify(first.summary.plan));
    delete saved.endpoint.baseUrl;
    expect(promptsOf(first)).toHaveLength(6);
    expect(promptsOf(await socketRun({ ...plan, seed: first.summary.seed }))).toEqual(promptsOf(first));
    expect(promptsOf(await socketRun(saved))).toEqual(promptsOf(first));
  });

  test('runs share no opening without a seed, nor with one at another load or repeat', async () => {
    expect(sharedBy(await socketRun(plan), await socketRun(plan))).toEqual([]);
    const seeded = await socketRun({ ...plan, seed: 7 });
    expect(sharedBy(seeded, await socketRun({ ...plan, seed: 7, repeat: 1 }))).toEqual([]);
    expect(sharedBy(seeded, await socketRun({ ...plan, seed: 7, load: { ...plan.load, concurrency: 3 } }))).toEqual([]);
    expect(sharedBy(seeded, { received: seeded.checks })).toEqual([]);
  });
});

test('a prelude ends, and rests, before the load begins, and is not measured', async () => {
  const { simulator, received } = await simulated();
  const load = { concurrency: 2, numSessions: 2, warmUp: 0 };
  const prepared = await prepareRun({ endpoint: { baseUrl: simulator.url }, workload: { isl: 20, osl: 2 }, load });
  const { workload, tokenizer, target } = prepared;
  const prelude = { conversations: () => [0, 1, 2].map(workload.spare), concurrency: 2, restMs: 60 };
  const demand = { requestsPerSecond: 1, inFlight: 2, cores: 0 };
  const setup = { ...assumedSetup(target), reportsUsage: true };
  const run = { ...prepared, workload: { ...workload, prelude }, setup, wordPool: tokenizer.words(), demand };
  const records = [];
  const recorder = new Recorder(manifestOf(run, setup, 1), { onRecord: (record) => records.push(record) }, undefined);
  const { signal } = recorder.failure;
  await sendLoad(run, 1, { tokenizer, recorder, stopSignal: signal, cancelSignal: signal });
  const summary = await recorder.close(false);
  expect(received.map(({ sessionId }) => sessionId.split('-')[0]).join()).toBe(
    'prelude,prelude,prelude,session,session',
  );
  expect(summary.requests).toMatchObject({ warmup: 3, succeeded: 2 });
  expect(summary.window.fromMs - records[2].endMs).toBeGreaterThan(50);
});

test.each([
  [runRateBenchmark, { load: { concurrency: 1 } }, 'needs `load.requestRate`'],
  [runConcurrencyBenchmark, undefined, 'needs `load.concurrency`'],
  [runRateBenchmark, { load: { requestRate: 1 } }, 'Say when the run ends'],
  [runRateBenchmark, { load: { requestRate: 1, durationSeconds: 5, warmUp: 5 } }, 'leaves nothing'],
  [runConcurrencyBenchmark, { load: { concurrency: 1, burst: 3 } }, '`load.burst` needs `load.requestRate`'],
  [runRateBenchmark, { load: { requestRate: 1 }, signal: new AbortController() }, '`signal`: '],
  [runRateBenchmark, { load: { requestRate: 1 }, onRecord: 'log' }, '`onRecord`: expected a function'],
  [runRateBenchmark, { load: { requestRate: 1 }, slo: { ttft: undefined } }, '`slo`: needs a limit'],
  [runRateBenchmark, { load: { requestRate: -1, duration: 5 } }, /`load.requestRate`: .*\n`load.duration` is not an/],
])('bad options are a PlanError: %#', async (run, options, message) => {
  const { simulator } = await simulated();
  const error = await run(options && { ...options, endpoint: { baseUrl: simulator.url } }).catch((cause) => cause);
  expect(error.name).toBe('PlanError');
  expect(error.message).toMatch(message);
});
