import { execFile } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { tempDir } from '../support/resources.js';
import { simulated, socketRun } from '../support/socket-run.js';

const endless = { concurrency: 2, durationSeconds: 1000 };

describe.each([1, 2])('with %i thread(s), an abort', (workers) => {
  /** `arrange` gets the abort, and gives changes to the plan and to the simulator. */
  async function aborted(arrange, signalName = 'signal') {
    const stop = new AbortController();
    const [plan = {}, server = {}] = arrange(() => stop.abort());
    const run = await socketRun({ load: endless, workers, [signalName]: stop.signal, ...plan }, server);
    expect(run.summary.outcome).toBe('interrupted');
    expect(run.records).toHaveLength(run.summary.requests.sent);
    return run;
  }
  const soon = (abort) => void setTimeout(abort, 50);
  const onSession = (prefix, abort) => ({ onRequest: ({ sessionId }) => sessionId?.startsWith(prefix) && abort() });

  test.each([
    ['before the call', (abort) => [abort()]],
    ['during the checks', (abort) => [{}, { ...onSession('check-', abort), ttftMs: 1e6 }]],
    ['once the run is ready', (abort) => [{ onReady: abort }]],
    ['before the start time', (abort) => [{ startAt: '2999-01-01T00:00:00Z', onReady: () => soon(abort) }]],
    [
      'before the first conversation',
      (abort) => [{ workload: { [Symbol.asyncIterator]: () => ({ next: () => new Promise(() => soon(abort)) }) } }],
    ],
  ])('%s sends no load', async (_name, arrange) => {
    for (const signalName of ['signal', 'cancelSignal'])
      expect((await aborted(arrange, signalName)).received).toEqual([]);
  });

  test('in warm-up measures nothing', async () => {
    const { summary } = await aborted((abort) => [{ load: { ...endless, warmUp: 999 }, onRecord: abort }]);
    expect([summary.requests.measured, summary.window]).toEqual([0, null]);
  });

  test('under load lets the requests in flight end', async () => {
    const load = { ...endless, graceSeconds: 100 };
    const { summary, received } = await aborted((abort) => [{ load }, onSession('session-000004', abort)]);
    expect(summary.requests).toMatchObject({ succeeded: received.length, unfinished: 0 });
  });

  test('in a long think time does not wait for it', async () => {
    const plan = { load: { ...endless, thinkTimeSeconds: 900 }, workload: { isl: 40, osl: 2, numTurns: 2 } };
    expect((await aborted((abort) => [{ ...plan, onRecord: abort }])).summary.requests.succeeded).toBe(1);
  });

  test('by the second signal cancels what is in flight', async () => {
    const load = { ...endless, graceSeconds: 1000 };
    const arrange = (abort) => [{ load }, { ...onSession('session-', abort), faults: [{ kind: 'stall' }] }];
    const { requests } = (await aborted(arrange, 'cancelSignal')).summary;
    expect(requests.unfinished).toBe(Math.max(1, requests.sent));
  });
});

test.each([
  ['onReady', (error) => Promise.reject(error)],
  ['onRecord', (error) => Promise.reject(error)],
  ['onProgress', (error) => expect.fail(error.message)],
  ['onRecord', (error) => expect.fail(error.message)],
])('an error in %s stops the run, and rejects it', async (hook, fail) => {
  await expect(socketRun({ load: endless, [hook]: () => fail(new Error('my bug')) })).rejects.toThrow('my bug');
});

const GUEST = `
const state = () => ({
  // zod keeps two entries of its own there, as it does in any program.
  globals: Reflect.ownKeys(globalThis).map(String).filter((name) => !name.startsWith('__zod_')).sort(),
  listeners: process.eventNames().map((name) => [String(name), process.listenerCount(name)]).sort(),
  env: { ...process.env },
  random: String(Math.random),
});
// Node sets up parts of itself on first use.
await import('node:http');
const before = state();
const { runRateBenchmark, runConcurrencyBenchmark, runSmoke } = await import(process.argv[1]);
const endpoint = { baseUrl: process.argv[2] };
const summaries = await Promise.all([
  runRateBenchmark({ endpoint, workload: { isl: 30, osl: 2 }, load: { requestRate: 100, numSessions: 7 } }),
  runConcurrencyBenchmark({ endpoint, workload: { isl: 50, osl: 3 }, load: { concurrency: 2, numSessions: 9 }, workers: 2 }),
]);
await runSmoke({ endpoint });
await new Promise((resolve) => setTimeout(resolve, 50));
await new Promise(setImmediate);
// The pipes are standard output and error, which Node opens for any worker.
const handles = process.getActiveResourcesInfo().filter((kind) => !/Immediate|CloseReq|PipeWrap/.test(kind));
const after = state();
console.log(JSON.stringify({ before, after, handles, tokens: summaries.map(({ tokens }) => [tokens.input, tokens.output]) }));
`;

test('two runs at once print nothing, write nothing, change no global and leave nothing open', async () => {
  const { simulator } = await simulated({ stopAfterTokens: 4, keepAliveMs: 0 });
  const cwd = tempDir();
  const library = new URL('../../../../dist/core/src/public.js', import.meta.url).href;
  const args = ['--input-type=module', '-e', GUEST, library, simulator.url];
  const { stdout, stderr } = await promisify(execFile)(process.execPath, args, {
    cwd,
    env: { HOME: cwd, TMPDIR: cwd },
  });
  const { before, after, ...rest } = JSON.parse(stdout);
  expect(after).toEqual(before);
  expect(rest).toEqual({
    handles: [],
    tokens: [
      [210, 14],
      [450, 27],
    ],
  });
  expect([stderr, readdirSync(cwd)]).toEqual(['', []]);
});
