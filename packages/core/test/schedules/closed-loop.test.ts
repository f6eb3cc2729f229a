import { describe, expect, test } from 'vitest';
import { fakeRun } from '../support/fake-run.js';
import { finished, reply, taking, tokenFrames } from '../support/scripted-server.js';

const turns = (numTurns: number, osl = 2) => ({ isl: 20 + numTurns * (osl + 2), osl, numTurns });
const startsOf = ({ requests }) => requests.map(({ atMs }) => atMs);

describe('pauses', () => {
  test('a turn follows its reply after the think time, and a new conversation follows at once', async () => {
    const load = { concurrency: 1, numSessions: 2, thinkTimeSeconds: 0.5 };
    expect(startsOf(await fakeRun({ load, workload: turns(2) }, taking(100)))).toEqual([0, 600, 700, 1300]);
  });

  test("a turn's own delay beats the think time", async () => {
    const turn = { text: 'hello', maxTokens: 2 };
    const workload = [{ turns: [turn, { ...turn, delayMs: 30 }, turn] }];
    const run = await fakeRun({ load: { concurrency: 1, thinkTimeSeconds: 1 }, workload }, taking(100));
    expect(startsOf(run)).toEqual([0, 130, 1230]);
  });

  test('the ramp staggers only the first conversations', async () => {
    const run = await fakeRun({ load: { concurrency: 3, numSessions: 6, rampIntervalSeconds: 0.1 } }, taking(1000));
    expect(startsOf(run)).toEqual([0, 100, 200, 1000, 1100, 1200]);
  });

  test('by default the ramp spreads the users over one think time', async () => {
    const load = { concurrency: 4, numSessions: 4, thinkTimeSeconds: 2 };
    expect(startsOf(await fakeRun({ load, workload: turns(2) })).slice(0, 4)).toEqual([0, 500, 1000, 1500]);
  });

  test('a wide loop opens 64 slots at once and then two a millisecond, unless a ramp is given', async () => {
    const load = { concurrency: 265, numSessions: 265 };
    const starts = startsOf(await fakeRun({ load }, taking(1000)));
    expect([starts[64], starts[164], starts[264]].map(Math.round)).toEqual([0, 50, 100]);
    expect(startsOf(await fakeRun({ load: { ...load, rampIntervalSeconds: 0 } }, taking(1000))).at(-1)).toBe(0);
  });

  test('a refused slot backs off, twice as long each time up to 5 s, and forgets it after a success', async () => {
    const run = await fakeRun({ load: { concurrency: 1, numSessions: 11 } }, (request) =>
      request.number === 8 ? taking(100)(request) : { status: 503, afterMs: 0 },
    );
    const starts = startsOf(run);
    const gaps = starts.slice(1).map((atMs, at) => atMs - starts[at]);
    expect(gaps).toEqual([100, 200, 400, 800, 1600, 3200, 5000, 5000, 100, 100]);
    expect(run.summary.failures).toEqual({ 'http-503': 10 });
  });

  test.each([
    ['7', 7005],
    ['86400', 60_005],
  ])('Retry-After %s is obeyed up to a minute, and the refused turn is not sent again', async (seconds, nextMs) => {
    const run = await fakeRun({ load: { concurrency: 1, numSessions: 2 } }, (request) =>
      request.number === 0 ? { status: 429, afterMs: 5, headers: { 'retry-after': seconds } } : reply(request),
    );
    expect(run.requests.map(({ atMs, sessionId }) => [atMs, sessionId])).toEqual([
      [0, 'session-000000'],
      [nextMs, 'session-000001'],
    ]);
  });

  test('a user who thinks keeps their place', async () => {
    const load = { concurrency: 50, numSessions: 100, thinkTimeSeconds: 0.9 };
    const { summary, records } = await fakeRun({ load, workload: turns(100) }, taking(100));
    const changes = records
      .flatMap(({ turn, startMs, endMs }) => (turn === 0 ? [[startMs, 1]] : turn === 99 ? [[endMs, -1]] : []))
      .sort((a, b) => a[0] - b[0] || a[1] - b[1]);
    let live = 0;
    expect(Math.max(...changes.map(([, change]) => (live += change)))).toBe(50);
    expect(summary.requests.succeeded).toBe(10_000);
    expect(summary.throughput.requestsPerSecond).toBeCloseTo((10_000 * 1000) / (49 * 18 + 2 * 99_100), 6);
  });
});

describe('the end of a run', () => {
  test('a failed turn drops its conversation', async () => {
    const { summary } = await fakeRun({ load: { concurrency: 4, numSessions: 10 }, workload: turns(3) }, (request) =>
      request.turn === 1 && /[37]$/.test(request.sessionId) ? { status: 500 } : reply(request),
    );
    expect(summary.requests).toMatchObject({ succeeded: 26, failed: 2, unsentTurns: 2, sent: 28, conversations: 10 });
    expect(summary.outcome).toBe('failed');
  });

  test('streams that outlast the grace are unfinished, and keep only their TTFT', async () => {
    const load = { concurrency: 5, durationSeconds: 3, graceSeconds: 1 };
    const { summary, endMs } = await fakeRun({ load }, ({ number }) => ({ hangsAfter: tokenFrames(number % 2) }));
    expect(endMs).toBe(4000);
    expect(summary.requests).toMatchObject({ succeeded: 0, failed: 0, unfinished: 5 });
    expect(summary.latencyMs).toMatchObject({ ttft: { count: 2, max: 100 }, e2e: null });
    expect(summary.outcome).toBe('failed');
  });

  test('replies that end in the grace count for latency, but only what came in time for throughput', async () => {
    const { summary, endMs } = await fakeRun({ load: { concurrency: 1, durationSeconds: 1 } }, (request) =>
      reply(request, { ttftMs: 210 }),
    );
    expect(endMs).toBe(1200);
    expect(summary.requests).toMatchObject({ succeeded: 3, unfinished: 0 });
    expect(summary.window).toEqual({ fromMs: 0, toMs: 1000 });
    expect(summary.throughput).toEqual({ requestsPerSecond: 2, outputTokensPerSecond: 40, inputTokensPerSecond: 80 });
    expect(summary.load).toMatchObject({ meanInFlight: 1, peakInFlight: 1 });
  });

  test.each([
    [undefined, 6000],
    [0.25, 1250],
  ])('after an interrupt at 1 s, a grace of %s s ends at %i ms', async (graceSeconds, expectedMs) => {
    const load = { concurrency: 2, durationSeconds: 600, graceSeconds };
    const { summary, endMs, requests } = await fakeRun({ load }, taking(60_000), { interruptAtMs: 1000 });
    expect([endMs, requests.length]).toEqual([expectedMs, 2]);
    expect(summary).toMatchObject({ outcome: 'interrupted', partial: false, requests: { unfinished: 2 } });
  });

  test.each([0, 'auto'] as const)('the token budget is never passed, with warm-up %s', async (warmUp) => {
    const load = { concurrency: 4, durationSeconds: 600, maxTotalTokens: 1250, warmUp };
    const { summary, codes } = await fakeRun({ load });
    expect(summary.requests).toMatchObject({ sent: 20, unfinished: 0 });
    expect(summary.tokens.spent).toBe(1200);
    expect(codes).toContain('token-budget');
  });

  test('what a short reply did not use goes back to the budget', async () => {
    const load = { concurrency: 1, durationSeconds: 600, maxTotalTokens: 510 };
    const { summary } = await fakeRun({ load }, (request) => reply(request, { tokens: 10 }));
    expect(summary.tokens.spent).toBe(500);
  });
});

test('requests sent in a warm-up of fixed length stay out, even if they end after it', async () => {
  const { summary } = await fakeRun({ load: { concurrency: 4, durationSeconds: 6, warmUp: 2 } }, (request) =>
    request.number < 4 ? finished([...tokenFrames(19, 1500), ...tokenFrames(1, 3000)]) : reply(request),
  );
  expect(summary.latencyMs.ttft?.max).toBe(100);
  expect(summary.requests).toMatchObject({ warmup: 4, succeeded: 44 });
  expect(summary.window).toEqual({ fromMs: 2000, toMs: 6000 });
});

test('progress goes on after the first thread has ended', async () => {
  const reports = [];
  const options = { load: { concurrency: 2, numSessions: 2 }, workers: 2, onProgress: (now) => reports.push(now) };
  await fakeRun(options, (request) => taking(request.number === 0 ? 100 : 3200)(request));
  expect(reports.filter(({ elapsedSeconds }) => elapsedSeconds > 2.9)).toMatchObject([
    { phase: 'measured', elapsedSeconds: 3, sent: 2, done: 1, inFlight: 1, share: 0.5 },
    { elapsedSeconds: 3.2, sent: 2, done: 2, inFlight: 0, share: 1 },
  ]);
});
