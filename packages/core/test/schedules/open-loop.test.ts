import { describe, expect, test } from 'vitest';
import { meanOf } from '../../src/basics.js';
import { arrivalsOf } from '../../src/runners/arrivals.js';
import { UNSPLIT } from '../../src/shard.js';
import { FakeClock } from '../support/fake-clock.js';
import { fakeRun } from '../support/fake-run.js';
import { reply, taking } from '../support/scripted-server.js';

const startsOf = ({ requests }) => requests.map(({ atMs }) => atMs);
const tiny = { isl: 8, osl: 1 };

describe('gaps between slots', () => {
  const gapsOf = (load, seedKey = 'a') => {
    const next = arrivalsOf(100, load, seedKey, UNSPLIT);
    const times = Array.from({ length: 50_001 }, next);
    return times.slice(1).map((atMs, at) => atMs - times[at]);
  };

  test.each([
    [{ arrival: 'constant' }, 0],
    [{ arrival: 'poisson' }, 1],
    [{ arrival: 'gamma' }, Math.SQRT2],
    [{ arrival: 'gamma', gammaShape: 4 }, 0.5],
  ])('%o keeps the mean rate, with a coefficient of variation of %f', (load, variation) => {
    const gaps = gapsOf(load);
    const mean = meanOf(gaps);
    const deviation = Math.sqrt(gaps.reduce((sum, gap) => sum + (gap - mean) ** 2, 0) / gaps.length);
    expect(mean / 10).toBeCloseTo(1, 1.5);
    expect(deviation / mean).toBeCloseTo(variation, 1);
  });

  test('random gaps follow the seed', () => {
    const load = { arrival: 'poisson' };
    expect(gapsOf(load).slice(0, 9)).toEqual(gapsOf(load).slice(0, 9));
    expect(gapsOf(load).slice(0, 9)).not.toEqual(gapsOf(load, 'b').slice(0, 9));
  });

  test.each(['constant', 'poisson', 'gamma'] as const)('three threads send the %s slots of one', async (arrival) => {
    const load = { requestRate: 30, durationSeconds: 10, arrival };
    const [one, three] = [await fakeRun({ load }), await fakeRun({ load, workers: 3 })];
    expect(three.summary.threads).toBe(3);
    expect(three.requests).toEqual(one.requests.map((request) => ({ ...request, inFlight: expect.any(Number) })));
    expect(three.summary.latencyMs).toEqual(one.summary.latencyMs);
    expect(three.summary.requests).toEqual(one.summary.requests);
    expect(three.summary.throughput.requestsPerSecond).toBe(one.summary.throughput.requestsPerSecond);
  });
});

describe('the token bucket', () => {
  test('slots keep their times however slow the server is, and none is sent at the deadline', async () => {
    const run = await fakeRun({ load: { requestRate: 4, durationSeconds: 1 } }, taking(5000));
    expect(startsOf(run)).toEqual([0, 250, 500, 750]);
    expect(run.summary.load).toMatchObject({ offeredRequestsPerSecond: 4, deliveredShare: 1, peakInFlight: 4 });
    expect(run.summary.throughput.requestsPerSecond).toBe(0);
  });

  test('the rate counts turns, and a turn waits for its reply and its think time', async () => {
    const load = { requestRate: 10, durationSeconds: 0.6, thinkTimeSeconds: 0.2 };
    const { requests } = await fakeRun({ load, workload: { isl: 100, osl: 2, numTurns: 2 } }, taking(50));
    const sent = requests.map(({ atMs, sessionId, turn }) => `${atMs}: ${sessionId.at(-1)}.${turn}`);
    expect(sent).toEqual(['0: 0.0', '100: 1.0', '200: 2.0', '300: 0.1', '400: 1.1', '500: 2.1']);
  });

  test('a wait for the cap shows in the time from due, and makes the run invalid', async () => {
    const load = { requestRate: 10, numSessions: 8, maxInFlight: 1 };
    const { summary, records } = await fakeRun({ load }, taking(500));
    expect(records.map(({ firstOutputMs, dueMs }) => firstOutputMs - dueMs)).toEqual([
      50, 450, 850, 1250, 1650, 2050, 2450, 2850,
    ]);
    expect(summary.latencyMs).toMatchObject({ e2e: { min: 500, max: 500 }, ttftFromDue: { max: 2850 } });
    expect(summary.client.scheduleLagMs?.max).toBe(0);
    expect(summary.outcome).toBe('invalid');
    expect(summary.verdict.findings[0]).toMatchObject({
      code: 'rate-not-delivered',
      message: expect.stringMatching(/load.maxInFlight/),
    });
  });

  test.each([
    [undefined, [0, 100, 200, 300, 400, 500, 600, 700, 800, 900]],
    [2, [0, 400, 500, 600, 700, 800, 900]],
  ])('after a stall, a bucket of depth %s sends the slots due at %j', async (burst, dueMs) => {
    const clock = new FakeClock();
    clock.at(10, () => clock.stall(540));
    const { records, summary } = await fakeRun({ load: { requestRate: 10, durationSeconds: 1, burst } }, reply, {
      clock,
    });
    expect(records.map((record) => record.dueMs)).toEqual(dueMs);
    expect(summary.load).toMatchObject({ missedSlots: 10 - dueMs.length, deliveredShare: dueMs.length / 10 });
  });

  test('5,000 requests a second are delivered', async () => {
    const { summary } = await fakeRun({ load: { requestRate: 5000, durationSeconds: 1 }, workload: tiny });
    expect(summary.requests.succeeded).toBe(5000);
    expect(summary.verdict.valid).toBe(true);
  });

  test.each([0, 'auto'] as const)('a client that cannot keep up says so, with warm-up %s', async (warmUp) => {
    const clock = new FakeClock();
    const slowly = (request) => {
      clock.stall(0.5);
      return reply(request);
    };
    const load = { requestRate: 5000, durationSeconds: 1, warmUp };
    const { summary, codes } = await fakeRun({ load, workload: tiny }, slowly, { clock });
    expect(summary.requests.measured + summary.load.missedSlots).toBe(5000);
    expect(summary.load.deliveredShare).toBeLessThan(0.51);
    expect([summary.outcome, codes]).toEqual(['invalid', expect.arrayContaining(['rate-not-delivered'])]);
  });

  test('slots are idle only while turns are still to come', async () => {
    const load = { requestRate: 10, numSessions: 2 };
    const single = await fakeRun({ load }, taking(950));
    expect([single.summary.load.idleSlots, single.codes.includes('idle-slots')]).toEqual([0, false]);
    const double = await fakeRun({ load, workload: { isl: 100, osl: 2, numTurns: 2 } }, taking(950));
    expect(startsOf(double)).toEqual([0, 100, 1000, 1100]);
    expect([double.summary.load.idleSlots, double.codes.includes('idle-slots')]).toEqual([8, true]);
  });

  test('a source that waits for the run does not hold up the turns that are ready', async () => {
    const turn = { text: 'hello', maxTokens: 2 };
    let release = () => {};
    const released = new Promise<void>((resolve) => {
      release = resolve;
    });
    async function* workload() {
      yield { turns: [turn, { ...turn, delayMs: 300 }] };
      await released;
    }
    const onRecord = (record) => record.turn === 1 && release();
    const run = await fakeRun({ load: { requestRate: 5, durationSeconds: 9 }, workload: workload(), onRecord });
    expect(startsOf(run)).toEqual([0, 410]);
  });
});

describe('turns with their own times', () => {
  const at = (...times: number[]) => ({ turns: times.map((dueMs) => ({ text: 'hello', maxTokens: 2, dueMs })) });

  test('each starts when it is due, or after the reply before it', async () => {
    const run = await fakeRun({ workload: [at(0, 50, 900), at(20), at(20, 700)] }, taking(100));
    expect(startsOf(run)).toEqual([0, 20, 20, 100, 700, 900]);
    expect(run.records.find(({ startMs }) => startMs === 100)).toMatchObject({ dueMs: 50, lagMs: 0 });
    expect(run.summary.verdict.valid).toBe(true);
  });

  test('the duration cuts a replay short', async () => {
    const run = await fakeRun({ workload: [at(0), at(999), at(1000)], load: { durationSeconds: 1 } });
    expect(startsOf(run)).toEqual([0, 999]);
  });

  test.each([[[]], [[at(1100)]]])('turns still held by the cap at the deadline are missed', async (later) => {
    const load = { durationSeconds: 1, maxInFlight: 1 };
    const { summary } = await fakeRun({ workload: [at(0), at(10), at(20), at(30), ...later], load }, taking(5000));
    expect(summary.load).toMatchObject({ missedSlots: 3, deliveredShare: 0.25 });
    expect(summary.outcome).toBe('invalid');
  });

  test('conversations out of order are refused, unless a load replaces their times', async () => {
    const workload = [at(0), at(500), at(100)];
    await expect(fakeRun({ workload })).rejects.toThrow(/conversations.2` is due at 100 ms.*Sort/);
    expect((await fakeRun({ workload, load: { concurrency: 1 } })).summary.requests.succeeded).toBe(3);
  });
});
