import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { meetsSlo } from '../../core/src/index.js';
import { bracketOf } from '../src/search/bracket.js';
import { nextLoad } from '../src/search/next-load.js';
import { ProbeWatch } from '../src/search/probe-watch.js';
import { growthOf } from '../src/search/trend.js';

const RATE = { over: 'rate', precision: 0.05, maxLoad: 100_000 };

/** One probe of a server with a fixed number of slots, on scripted time. */
function probeOf(load, { slots, requestMs, slo, seconds }) {
  const freeAtMs = new Array(slots).fill(0);
  const watch = new ProbeWatch({ over: 'rate', load, durationSeconds: seconds, slo, sloAttainment: 0.99 });
  const waveSize = Math.ceil((load * requestMs) / 1000);
  let [measuredFromMs, measured, met] = [Number.POSITIVE_INFINITY, 0, 0];
  for (let index = 0; (index * 1000) / load < measuredFromMs + seconds * 1000; index++) {
    const dueMs = (index * 1000) / load;
    const servedMs = Math.max(dueMs, freeAtMs[index % slots]);
    const endMs = servedMs + requestMs;
    freeAtMs[index % slots] = endMs;
    if (index === waveSize - 1) measuredFromMs = endMs;
    const phase = dueMs >= measuredFromMs ? 'measured' : 'warm-up';
    const times = { dueMs, sentMs: dueMs, firstOutputMs: servedMs + 100, lastOutputMs: endMs, finishMs: endMs, endMs };
    const record = { ...times, phase, outcome: { kind: 'ok' }, decodeTokens: 19 };
    if (phase === 'measured') [measured, met] = [measured + 1, met + Number(meetsSlo(record, slo))];
    if (watch.add(record)) break;
  }
  const peakInFlight = Math.min(2, waveSize);
  return watch.read({ verdict: { findings: [] }, slo: { met: met >= 0.99 * measured }, load: { peakInFlight } });
}

function search(probe, range = RATE, first = 2) {
  const probes = [];
  for (let load = first; load !== undefined && probes.length < 40; load = nextLoad(probes, range))
    probes.push(probe(load, probes));
  const { met, missed, isConfirmed } = bracketOf(probes);
  return { met: met?.load, missed: missed?.load, isConfirmed, probes };
}

const reading = (load, isMet, more = {}) => ({
  load,
  verdict: isMet ? 'met' : 'slo-missed',
  pressure: {},
  ceiling: null,
  ...more,
});

test.each([[{ ttft: 500 }], [{ e2e: 600_000 }]])(
  '20 slots of 2 s hold 10 requests/s, on 4 s probes, under %j',
  (slo) => {
    const { met, missed, isConfirmed, probes } = search((load) =>
      probeOf(load, { slots: 20, requestMs: 2000, slo, seconds: 4 }),
    );
    expect(met).toBeGreaterThan(9.5);
    expect(met).toBeLessThan(10.5);
    expect(missed).toBeGreaterThan(10);
    expect(isConfirmed).toBe(true);
    expect(probes.length).toBeLessThanOrEqual(8);
  },
);

test('any capacity from 0.5 to 500 requests/s is found within 5% in eight probes', async () => {
  const servers = fc.record({
    slots: fc.integer({ min: 2, max: 256 }),
    requestMs: fc.integer({ min: 500, max: 4000 }),
  });
  await fc.assert(
    fc.property(servers, (server) => {
      const { met, probes } = search((load) => probeOf(load, { ...server, slo: { ttft: 500 }, seconds: 30 }));
      expect(Math.abs((met * server.requestMs) / 1000 / server.slots - 1)).toBeLessThanOrEqual(0.05);
      expect(probes.length).toBeLessThanOrEqual(8);
    }),
    { seed: 6, numRuns: 25 },
  );
});

test('a hopeless probe stops early, and says what the server can take', () => {
  const probe = probeOf(80, { slots: 20, requestMs: 2000, slo: { ttft: 500 }, seconds: 600 });
  expect(probe).toMatchObject({ verdict: 'queue-grew', stoppedEarly: true });
  expect(probe.ceiling).toBeCloseTo(10, 0);
});

test('an SLO that buffered replies leave unproven is not met, and not blamed on the client', () => {
  const watch = new ProbeWatch({ over: 'rate', load: 9, durationSeconds: 30, slo: { tpot: 10 }, sloAttainment: 0.99 });
  const findings = [{ code: 'slo-unproven', invalidates: true }];
  const reading = watch.read({ verdict: { findings }, slo: { met: true }, load: {} });
  expect(reading).toMatchObject({ verdict: 'slo-unproven', ceiling: null });
});

test.each([
  [80, 'client-limited'],
  [20, 'slo-missed'],
])('a miss by 50 ms, with the client %d ms late in the tail, is %s', (p99, verdict) => {
  const watch = new ProbeWatch({
    over: 'concurrency',
    load: 9,
    durationSeconds: 30,
    slo: { ttft: 500 },
    sloAttainment: 0.99,
  });
  for (let at = 0; at < 100; at++) {
    const times = { dueMs: 0, sentMs: 0, firstOutputMs: at < 5 ? 550 : 400, endMs: 600 };
    watch.add({ ...times, phase: 'measured', outcome: { kind: 'ok' } });
  }
  const findings = [{ code: 'client-tail-delay' }];
  const summary = {
    verdict: { findings },
    client: { firstFrameDelayMs: { p99 } },
    slo: { met: false },
    tokens: {},
    load: {},
  };
  expect(watch.read(summary).verdict).toBe(verdict);
});

test.each([
  [20, 'queue-grew'],
  [5000, 'client-limited'],
])('a wait that grows by 10 s, in an invalid run whose client was %d ms late, is %s', (p99, verdict) => {
  const watch = new ProbeWatch({
    over: 'rate',
    load: 10,
    durationSeconds: 10,
    slo: { ttft: 60_000 },
    sloAttainment: 0.99,
  });
  for (let dueMs = 0; dueMs < 10_000; dueMs += 100) {
    const times = { dueMs, sentMs: dueMs, firstOutputMs: 2 * dueMs + 50, endMs: 2 * dueMs + 100 };
    watch.add({ ...times, phase: 'measured', outcome: { kind: 'ok' } });
  }
  const findings = [{ code: 'rate-not-delivered', invalidates: true }];
  expect(watch.read({ verdict: { findings }, client: { scheduleLagMs: { p99 } }, load: {} }).verdict).toBe(verdict);
});

test('a wait that is noisy but level is no growing queue', () => {
  const samples = Array.from({ length: 200 }, (_, at) => ({
    dueMs: at * 50,
    firstMs: (at * 7919) % 900,
    wholeMs: 1000 + ((at * 7919) % 900),
  }));
  expect(growthOf(samples)).toBe(0);
  expect(growthOf(samples.map((sample) => ({ ...sample, firstMs: sample.dueMs * 0.1 })))).toBeCloseTo(0.1);
});

test('a latency that grows with the users is followed to its limit', () => {
  const probe = (load) => reading(load, load <= 150, { pressure: { tpot: (50 + load) / 200 } });
  const { met, missed, probes } = search(probe, { ...RATE, over: 'concurrency' }, 4);
  expect(met).toBeGreaterThan(143);
  expect(missed).toBeGreaterThan(150);
  expect(probes.length).toBeLessThanOrEqual(6);
});

test('misleading estimates cost probes, and never the answer', async () => {
  const guess = fc.option(fc.double({ min: 0.01, max: 5000, noNaN: true }));
  await fc.assert(
    fc.property(
      fc.integer({ min: 1, max: 3000 }),
      guess,
      fc.constantFrom('rate', 'concurrency'),
      (capacity, ceiling, over) => {
        const probe = (load) =>
          reading(load, load <= capacity, { ceiling: load > capacity ? ceiling : null, isClearMiss: true });
        const { met, missed, isConfirmed, probes } = search(probe, { ...RATE, over });
        expect([met <= capacity, missed > capacity, isConfirmed]).toEqual([true, true, true]);
        expect(missed).toBeLessThanOrEqual(Math.max(met * 1.0501, met + 1));
        expect(probes.length).toBeLessThanOrEqual(20);
      },
    ),
    { seed: 6, numRuns: 500 },
  );
});

test('one hiccup does not become the answer', () => {
  const { met, probes } = search((load, earlier) => reading(load, load <= 100 && earlier.length !== 1));
  expect(probes.slice(0, 3).map(({ load }) => load)).toEqual([2, 16, 16]);
  expect(met).toBeGreaterThan(95);
});

test('an answer that fails its confirmation is dropped', () => {
  const isLucky = (load, earlier) => load <= 110 && !earlier.some((probe) => probe.load === load);
  expect(search((load, earlier) => reading(load, load <= 100 || isLucky(load, earlier))).met).toBeLessThanOrEqual(100);
});

test('the search ends at the highest load allowed, and at an idle server that misses', () => {
  expect(search((load) => reading(load, true), { ...RATE, maxLoad: 50 }).probes.map(({ load }) => load)).toEqual([
    2, 16, 50, 50,
  ]);
  const { met, probes } = search((load) => reading(load, false, { wasIdle: load < 1, isClearMiss: true }));
  expect([met, probes.length]).toEqual([undefined, 2]);
});

test('after a failed confirmation the next load is one step down, however bad that miss looked', () => {
  const at = (load, tpot) => reading(load, tpot <= 1, { pressure: { tpot } });
  const probes = [at(4, 0.53), at(32, 0.8), at(51, 0.99), at(53, 1.02), at(51, 1.5)];
  expect(nextLoad(probes, { ...RATE, over: 'concurrency' })).toBe(49);
});
