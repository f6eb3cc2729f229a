import { describe, expect, test } from 'vitest';
import { Distribution } from '../../src/metrics/distribution.js';
import { Ledger } from '../../src/metrics/ledger.js';
import { summarize } from '../../src/metrics/summary.js';
import { FakeClock } from '../support/fake-clock.js';
import { fakeRun } from '../support/fake-run.js';
import { delta, finished, reply, tokenFrames } from '../support/scripted-server.js';

const plan = { workload: { isl: 400, osl: 10, hitRate: 0.5 }, load: { concurrency: 4, numSessions: 100 } };
const replying = (settings) => (request) => reply(request, { cachedTokens: 200, ...settings });
const healthy = replying({});
const firstFew = (count, script) => (request) => (request.number < count ? script(request) : healthy(request));
const run = (changes = {}, server = healthy, settings = {}) =>
  fakeRun({ ...plan, ...changes, load: { ...plan.load, ...changes.load } }, server, settings);
const codesOf = async (...args: Parameters<typeof run>) => (await run(...args)).codes;
const atRate = (requestRate, more = {}) => ({ load: { concurrency: undefined, requestRate, ...more } });

/** Reports of an event loop whose `kind` of delay is `ms` in a `share` of the samples. */
const delayed = (kind: 'readDelay' | 'timerDelay', ms: number, share = 1) => ({
  takeLoopReport() {
    const delays = new Distribution();
    delays.add(ms, 100 * share);
    delays.add(0, 100 - 100 * share);
    const none = new Distribution().save();
    return { elapsedMs: 500, busyMs: 100, readDelay: none, timerDelay: none, [kind]: delays.save() };
  },
});

test.each([
  ['a closed loop', {}],
  ['a closed loop in steady state', { load: { warmUp: 'auto' } }],
  ['a rate', atRate(50)],
  ['random arrivals in steady state', atRate(50, { arrival: 'gamma', warmUp: 'auto' })],
])('%s on a healthy server has no finding', async (_name, changes) => {
  const { summary } = await run(changes);
  expect(summary).toMatchObject({ outcome: 'passed', verdict: { valid: true, findings: [] } });
});

describe("the client's own delay", () => {
  test.each([
    ['timerDelay', 4.9, 1, []],
    ['timerDelay', 5.1, 1, ['client-delay']],
    ['readDelay', 0.9, 1, []],
    ['readDelay', 1.1, 1, ['client-delay']],
    ['timerDelay', 4.9, 0.25, []],
    ['timerDelay', 30, 0.25, ['client-tail-delay']],
  ] as const)('%s of %f ms in a share of %f, beside TTFT 100 and ITL 10: %j', async (kind, ms, share, expected) => {
    const { codes, summary } = await run({}, healthy, delayed(kind, ms, share));
    expect(codes).toEqual(expected);
    expect(summary.outcome).toBe(codes.includes('client-delay') ? 'invalid' : 'passed');
  });

  test.each([
    [9, []],
    [10, ['client-delay']],
  ])('a callback that takes %i ms after each request of 190 ms: %j', async (ms, expected) => {
    const clock = new FakeClock();
    const changes = { load: { concurrency: 1 }, onRecord: () => clock.stall(ms) };
    expect(await codesOf(changes, healthy, { clock })).toEqual(expected);
  });
});

describe('findings on either side of their limits', () => {
  const countingInput = (tokens) => () =>
    finished(tokenFrames(10), {
      prompt_tokens: tokens,
      completion_tokens: 10,
      prompt_tokens_details: { cached_tokens: tokens / 2 },
    });

  test.each([
    ['short-replies', firstFew(55, replying({ tokens: 9 })), firstFew(45, replying({ tokens: 9 }))],
    ['long-replies', firstFew(55, replying({ tokens: 11 })), firstFew(45, replying({ tokens: 11 }))],
    ['input-length', countingInput(422), countingInput(418)],
    ['input-length', countingInput(378), countingInput(382)],
    ['cache-above-plan', replying({ cachedTokens: 244 }), replying({ cachedTokens: 236 })],
    ['cache-below-plan', replying({ cachedTokens: 124 }), replying({ cachedTokens: 132 })],
    ['cache-unreported', reply, firstFew(1, reply)],
    ['buffered-replies', firstFew(11, replying({ gapMs: 0 })), firstFew(10, replying({ gapMs: 0 }))],
    ['estimated-tokens', firstFew(1, () => finished(tokenFrames(10))), healthy],
  ])('%s', async (code, beyond, inside) => {
    expect(await codesOf({}, beyond)).toEqual([code]);
    expect(await codesOf({}, inside)).toEqual([]);
  });

  test.each([
    [71, /^p99 rests on too few samples: 71 /],
    [99, /^p99 rests/],
    [19, /^p95, p99 rest /],
  ])('%i requests are too few for some percentiles', async (numSessions, message) => {
    const { summary } = await run({ load: { numSessions } });
    expect(summary.verdict).toEqual({
      valid: true,
      findings: [{ code: 'few-samples', message: expect.stringMatching(message) }],
    });
  });

  test.each([
    [12, ['server-overloaded']],
    [8, []],
  ])('%i requests/s on a server that can do 10: %j', async (requestRate, expected) => {
    let freeAtMs = 0;
    const queueing = (request) => {
      freeAtMs = Math.max(freeAtMs, request.atMs) + 100;
      return replying({ ttftMs: freeAtMs - request.atMs })(request);
    };
    expect(await codesOf(atRate(requestRate, { numSessions: 600, warmUp: 'auto' }), queueing)).toEqual(expected);
  });

  test.each([
    [0, ['few-conversations']],
    ['auto', []],
  ])('fewer conversations than users, with warm-up %s: %j', async (warmUp, expected) => {
    expect(await codesOf({ load: { concurrency: 101, warmUp } })).toEqual(expected);
  });

  test.each([1, 'auto'])('a request that is stuck since warm-up (%s) is named', async (warmUp) => {
    const load = { numSessions: undefined, durationSeconds: 10, graceSeconds: 1, warmUp };
    const stuck = (request) => (request.number === 4 ? { hangsAfter: [] } : healthy(request));
    expect(await codesOf({ load }, stuck)).toEqual(['stuck-requests']);
    expect(await codesOf({ load })).toEqual([]);
  });

  test("unplanned hits on the caller's conversations are not blamed on the seed", async () => {
    const workload = [{ turns: [{ text: 'word '.repeat(400), maxTokens: 10 }] }];
    const { summary } = await run({ workload, load: { concurrency: 1 } });
    expect(summary.verdict.findings.find(({ code }) => code === 'cache-above-plan')?.message).toMatch(/cachedTokens/);
  });

  test('a run with no success is invalid, and failed', async () => {
    const { summary, codes } = await run({ maxErrorRate: 1 }, () => ({ status: 500 }));
    expect([summary.outcome, summary.verdict.valid, codes]).toEqual(['failed', false, ['nothing-measured']]);
    expect(summary.latencyMs.ttft).toBeNull();
  });
});

describe('the SLO', () => {
  const slowly = replying({ ttftMs: 290 });

  test.each([
    [1, 'passed'],
    [2, 'slo-missed'],
  ])('%i slow replies in 100: %s', async (slow, outcome) => {
    const { summary } = await run({ slo: { ttft: 100, tpot: 10 }, load: { concurrency: 1 } }, firstFew(slow, slowly));
    const goodputPerSecond = ((100 - slow) * 1000) / (190 * (100 + slow));
    expect(summary.slo).toEqual({ attainment: (100 - slow) / 100, goodputPerSecond, met: outcome === 'passed' });
    expect(summary.outcome).toBe(outcome);
  });

  test.each([
    ['ttft', 100],
    ['ttftFromDue', 100],
    ['firstAnswer', 100],
    ['tpot', 10],
    ['e2e', 190],
  ])('a limit on %s is met at %i ms, and missed below', async (metric, limitMs) => {
    expect((await run({ slo: { [metric]: limitMs } })).summary.slo?.attainment).toBe(1);
    expect((await run({ slo: { [metric]: limitMs - 0.01 } })).summary.slo?.attainment).toBe(0);
  });

  test('a reply that takes exactly the limit meets it at any time of the run', async () => {
    const { summary } = await run({ ...atRate(7), slo: { ttft: 100, tpot: 10, e2e: 190 } });
    expect(summary.slo?.attainment).toBe(1);
  });

  test('failed and unfinished requests are misses', async () => {
    const load = { concurrency: 20, durationSeconds: 5, graceSeconds: 1 };
    const broken = firstFew(15, ({ number }) => (number < 10 ? { status: 500 } : { hangsAfter: tokenFrames(1) }));
    const { summary } = await run({ slo: { ttft: 500 }, load }, broken);
    expect(summary.requests).toMatchObject({ succeeded: 85, failed: 10, unfinished: 5 });
    expect(summary).toMatchObject({ errorRate: 0.15, slo: { attainment: 0.85, met: false }, outcome: 'failed' });
    expect((await run({ slo: { ttft: 500 }, load, maxErrorRate: 0.15 }, broken)).summary.outcome).toBe('slo-missed');
  });

  describe('on buffered replies, of 31 tokens that end at 300 ms', () => {
    const workload = { ...plan.workload, osl: 31 };
    const usage = { prompt_tokens: 400, completion_tokens: 31, prompt_tokens_details: { cached_tokens: 200 } };
    const oneLump = () => finished(tokenFrames(31, 300, 0), usage);
    const twoLumps = () => finished([...tokenFrames(16, 150, 0), ...tokenFrames(15, 300, 0)], usage);
    const oneFrame = () => finished([[300, delta({ content: ' word'.repeat(31) })]], usage);

    describe.each([
      ['one lump', oneLump],
      ['two lumps', twoLumps],
      ['one frame', oneFrame],
    ])('in %s', (_name, server) => {
      test.each([
        [{ tpot: 9.9 }, 'invalid', ['slo-unproven', 'buffered-replies']],
        [{ tpot: 10 }, 'passed', ['buffered-replies']],
        [{ ttft: 300, e2e: 300 }, 'passed', ['buffered-replies']],
        [{ tpot: 9.9, e2e: 299 }, 'slo-missed', ['buffered-replies']],
      ])('%j is %s', async (slo, outcome, expected) => {
        const { summary, codes } = await run({ workload, slo }, server);
        expect([summary.outcome, codes]).toEqual([outcome, expected]);
      });
    });
  });

  test('an invalid verdict comes before a missed SLO', async () => {
    expect((await run({ slo: { ttft: 1 } }, healthy, delayed('timerDelay', 50))).summary.outcome).toBe('invalid');
  });
});

describe('findings from the facts of a record', () => {
  /** The findings of the healthy run, had its first `count` records said this. */
  async function codesWith(facts, options = {}, { count = 1, server = healthy } = {}) {
    const { summary, records, ticks } = await run(options, server);
    const ledger = new Ledger(undefined);
    for (const tick of ticks) ledger.addTick(tick);
    for (const [at, record] of records.entries()) ledger.addRecord(at < count ? { ...record, ...facts } : record);
    const rebuilt = summarize(
      ledger,
      { ...summary, findings: [] },
      { closed: { cpuSeconds: 0, wasInterrupted: false } },
    );
    return rebuilt.verdict.findings.map(({ code, invalidates }) => (invalidates ? `!${code}` : code));
  }
  const failing = (reason) => ({ outcome: { kind: 'failed', reason, message: '' } });

  test.each([
    [{}, []],
    [{ resends: 1 }, ['resends']],
    [{ reading: 'batched' }, ['batched-reads']],
    [{ repeat: true }, ['repeats']],
    [{ verifySteps: 4 }, ['speculation-on-filler']],
    [failing('client-out-of-files'), ['!client-limit', 'few-samples']],
    [failing('client-out-of-ports'), ['!client-limit', 'few-samples']],
    [failing('connection-refused'), ['few-samples']],
  ])('%j: %j', async (facts, expected) => {
    expect(await codesWith(facts)).toEqual(expected);
  });

  test.each([
    [4, ['client-tail-delay']],
    [10, ['!client-delay']],
  ])('%i late reads among 55 slow first tokens of 100 give %j', async (count, expected) => {
    const server = firstFew(55, replying({ ttftMs: 130 }));
    expect(await codesWith({ readDelayMs: 30 }, {}, { count, server })).toEqual(expected);
  });

  test("speculation on the caller's own text needs no warning", async () => {
    const workload = [{ turns: [{ text: 'hello', maxTokens: 10 }] }];
    expect(await codesWith({ verifySteps: 4 }, { workload })).not.toContain('speculation-on-filler');
  });

  test('a run that never closed is partial, and its lost gaps are not taken for batched reads', async () => {
    const { summary, records, ticks } = await run();
    const ledger = new Ledger(undefined);
    ledger.addTick(ticks[0]);
    for (const record of records) ledger.addRecord(record);
    const { verdict, outcome } = summarize(ledger, { ...summary, findings: [] }, {});
    expect([outcome, ...verdict.findings.map(({ code }) => code)]).toEqual(['interrupted', 'partial']);
  });
});

test.each([
  ['insecure', { endpoint: { insecure: true } }, {}],
  ['simulated', { simulated: true }, {}],
  ['adapted', {}, { adaptations: ['The server refused ignore_eos, so it was left out.'] }],
  ['checks-failed', {}, { checks: { requests: 4, failed: 1, tokens: 0 } }],
])('%s is known before the load', async (code, changes, setup) => {
  expect(await codesOf(changes, healthy, { setup })).toEqual([code]);
});
