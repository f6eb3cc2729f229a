import { expect, test } from 'vitest';
import { entropyBits } from '../../src/runners/warm-up.js';
import { fakeRun } from '../support/fake-run.js';
import { taking } from '../support/scripted-server.js';

const chat = (numTurns: number) => ({ isl: 100, osl: 2, numTurns });
const steadyRun = (load, numTurns: number, replyMs: number, workers = 1) =>
  fakeRun({ load: { ...load, warmUp: 'auto' }, workload: chat(numTurns), workers }, taking(replyMs));
const within = (share: number, expected: number) =>
  expect.toSatisfy((value) => Math.abs(value / expected - 1) <= share, `within ${share} of ${expected}`);

test('entropy', () => {
  expect([[3, 1], [2, 2], [2, 1, 1, 0], [4]].map(entropyBits)).toEqual([expect.closeTo(0.811, 3), 1, 1.5, 0]);
});

test.each([1, 3])('at a rate, every turn has its share from the start (%i threads)', async (workers) => {
  const load = { requestRate: 20, durationSeconds: 60, thinkTimeSeconds: 15 };
  const { summary } = await steadyRun(load, 5, 5000, workers);
  expect(summary.requests).toMatchObject({ succeeded: 1200, unfinished: 0 });
  expect(summary.perTurn.map(({ requests }) => requests.succeeded / 1200)).toEqual(Array(5).fill(within(0.1, 0.2)));
  expect(summary.tokens.meanInput).toEqual(within(0.02, 100));
  expect(summary.throughput.requestsPerSecond).toEqual(within(0.005, 20));
});

test.each([1, 4])('a closed loop measures its conversations whole, at full load (%i threads)', async (workers) => {
  const { summary, records } = await steadyRun({ concurrency: 64, numSessions: 64 }, 5, 5000, workers);
  expect(summary.requests).toMatchObject({ succeeded: 320, conversations: 64, unfinished: 0 });
  expect(summary.throughput.requestsPerSecond).toEqual(within(0.03, 12.8));
  expect(summary.load.meanInFlight).toEqual(within(0.01, 64));
  expect(records.every(({ phase, sessionId }) => (phase === 'measured') === sessionId.startsWith('session-'))).toBe(
    true,
  );
});

test('a short closed loop is right, and is soon over', async () => {
  const { summary, endMs } = await steadyRun({ concurrency: 8, numSessions: 16 }, 4, 300);
  expect(summary.requests.succeeded).toBe(64);
  expect(summary.throughput.requestsPerSecond).toEqual(within(0.03, 26.7));
  expect(endMs).toBeLessThan(10_000);
});

test('cool-down keeps up the load until the last measured reply has ended', async () => {
  const { summary, requests, records, endMs } = await steadyRun({ requestRate: 1, durationSeconds: 120 }, 1, 60_000);
  const measured = records.filter(({ phase }) => phase === 'measured');
  expect(summary.requests).toMatchObject({ succeeded: 120, unfinished: 0, failed: 0 });
  expect(summary.throughput.requestsPerSecond).toBe(1);
  expect(endMs).toBe(measured.at(-1)?.endMs);
  const levels = requests.filter(({ atMs }) => atMs >= measured[0].startMs).map(({ inFlight }) => inFlight);
  expect(levels).toEqual(levels.map(() => within(0.02, 60)));
});

test('warm-up of long turns ends within six request times', async () => {
  const { summary, codes } = await steadyRun({ concurrency: 32, durationSeconds: 300 }, 5, 60_000);
  expect(summary.window?.fromMs).toBeLessThanOrEqual(6 * 60_000);
  expect(codes).not.toContain('not-steady');
});

test.each([
  [1, 1],
  [1, 10],
  [2, 10],
  [3, 2],
  [100, 1],
])('concurrency %i with %i turns reaches steady state and its true rate', async (concurrency, numTurns) => {
  const { summary, codes } = await steadyRun({ concurrency, durationSeconds: 20 }, numTurns, 500);
  expect(codes).not.toContain('not-steady');
  expect(summary.requests.succeeded).toBe(40 * concurrency);
  expect(summary.throughput.requestsPerSecond).toEqual(within(0.01, 2 * concurrency));
});

test('the offered rate counts the unmeasured requests that are sent beside the measured ones', async () => {
  const { summary } = await steadyRun({ requestRate: 20, numSessions: 50 }, 4, 2000);
  expect(summary.requests.succeeded).toBe(200);
  expect(summary.load.offeredRequestsPerSecond).toEqual(within(0.01, 20));
  expect(summary.throughput.requestsPerSecond).toEqual(within(0.01, 20));
});

test('the window of a run shorter than one request reaches to its last reply', async () => {
  const { summary, records } = await steadyRun({ requestRate: 10, numSessions: 3 }, 1, 2000);
  const measured = records.filter(({ phase }) => phase === 'measured');
  expect(summary.window).toEqual({ fromMs: measured[0].startMs, toMs: measured[2].endMs });
  expect(summary.throughput.requestsPerSecond).toEqual(within(0.05, 10));
});

test('a stuck opening request does not hold warm-up for ever', async () => {
  const load = { concurrency: 4, durationSeconds: 5, warmUp: 'auto' } as const;
  const { summary, codes } = await fakeRun({ load, workload: chat(1) }, (request) =>
    request.number === 0 ? { hangsAfter: [] } : taking(100)(request),
  );
  expect(summary.window?.fromMs).toEqual(within(0.01, 10_050));
  expect(codes).toContain('not-steady');
});

test('the jitter of warm-up is capped as asked, and is gone once warm', async () => {
  const load = { concurrency: 4, durationSeconds: 10, warmUpJitterMaxSeconds: 0.2 };
  const { requests } = await steadyRun(load, 1, 1000);
  const starts = requests.slice(4, 12).map(({ atMs }) => atMs);
  expect(starts).toEqual([1000, 1050, 1100, 1150, 2000, 2050, 2100, 2150]);
});
