import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { Distribution } from '../../src/metrics/distribution.js';
import { Series } from '../../src/metrics/series.js';
import { fakeRun } from '../support/fake-run.js';
import { finished, reply, tokenFrames } from '../support/scripted-server.js';

const microseconds = fc.oneof(fc.nat(3000), fc.nat(3e6), fc.integer({ min: 0, max: 4e9 }));
const samples = fc.array(microseconds, { minLength: 1, maxLength: 300, size: 'max' });
function distributionOf(values: number[]) {
  const distribution = new Distribution();
  for (const us of values) distribution.add(us / 1000);
  return distribution;
}

test('percentiles are those of the sorted values by nearest rank, to three digits', async () => {
  const property = fc.property(samples, (values) => {
    const sorted = values.map((us) => us / 1000).sort((a, b) => a - b);
    const statistics = distributionOf(values).statistics();
    expect(statistics).toMatchObject({ count: values.length, min: sorted[0], max: sorted.at(-1) });
    expect(statistics.mean).toBeCloseTo(sorted.reduce((sum, ms) => sum + ms) / values.length, 2);
    for (const percentile of [50, 90, 95, 99]) {
      const exact = sorted[Math.ceil((percentile * sorted.length) / 100) - 1];
      expect(statistics[`p${percentile}`]).toBeGreaterThanOrEqual(exact);
      expect(statistics[`p${percentile}`]).toBeLessThanOrEqual(exact * 1.001);
    }
  });
  const many = await fc.sample(microseconds, { seed: 1, numRuns: 20_000 });
  await fc.assert(property, { seed: 1, numRuns: 200, examples: [[many]] });
});

test('the rank is right at every count', () => {
  for (let count = 1; count <= 400; count++) {
    const percentiles = distributionOf(Array.from({ length: count }, (_, at) => at + 1)).percentiles([50, 90, 95, 99]);
    expect(percentiles).toEqual([50, 90, 95, 99].map((percentile) => Math.ceil((percentile * count) / 100) / 1000));
  }
});

test('distributions that were saved apart merge into that of all their values', async () => {
  const property = fc.property(fc.array(samples, { minLength: 1, maxLength: 4 }), (parts) => {
    const merged = new Distribution();
    for (const part of [[], ...parts]) merged.merge(JSON.parse(JSON.stringify(distributionOf(part).save())));
    const whole = distributionOf(parts.flat()).statistics();
    expect(merged.statistics()).toEqual({ ...whole, mean: expect.closeTo(whole.mean, 2) });
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
});

test('a series of a day keeps its total, and its rate in any window', () => {
  const series = new Series();
  for (let second = 1; second <= 86_400; second++) series.add(second * 1000, 2);
  expect(series.between(0, 86_400_000)).toBe(172_800);
  expect(Math.abs(series.between(7_000_500, 7_600_500) - 1200)).toBeLessThanOrEqual(2);
});

const FATES = {
  ok: reply,
  slow: (request) => reply(request, { ttftMs: 900 }),
  uncounted: ({ maxTokens }) => finished(tokenFrames(maxTokens)),
  refused: () => ({ status: 429, headers: { 'retry-after': '0.05' } }),
  truncated: () => tokenFrames(1),
  errorFrame: () => [...tokenFrames(1), [150, { error: { message: 'no memory' } }]],
  empty: () => finished([]),
  stuck: () => ({ hangsAfter: tokenFrames(1) }),
};

test('every request that is sent is counted exactly once, whatever fails', async () => {
  const optional = (arbitrary) => fc.option(arbitrary, { nil: undefined });
  const upTo = (max: number) => fc.integer({ min: 1, max });
  const scenarios = fc.record({
    pace: fc.oneof(
      fc.record({ concurrency: upTo(6) }),
      fc.record({
        requestRate: upTo(30),
        arrival: fc.constantFrom('constant', 'poisson'),
        maxInFlight: optional(upTo(5)),
        burst: optional(upTo(3)),
      }),
    ),
    limits: fc.record({
      warmUp: fc.constantFrom(0, 0.5, 'auto'),
      numSessions: optional(upTo(12)),
      thinkTimeSeconds: fc.constantFrom(0, 0.3),
      graceSeconds: fc.constantFrom(0, 0.2, 2),
      maxTotalTokens: optional(upTo(3000)),
    }),
    numTurns: upTo(4),
    workers: upTo(3),
    interruptAtMs: fc.oneof(upTo(3000), fc.constant(20_000)),
    fates: fc.array(fc.constantFrom('ok', 'ok', 'ok', ...Object.keys(FATES)), { minLength: 1, maxLength: 12 }),
  });
  const property = fc.property(scenarios, async ({ pace, limits, numTurns, workers, interruptAtMs, fates }) => {
    const plan = { load: { ...pace, ...limits, durationSeconds: 2 }, workload: { isl: 30, osl: 3, numTurns }, workers };
    const fateOf = ({ number }) => fates[number % fates.length];
    const server = (request) => FATES[fateOf(request)](request);
    const { summary, records, requests } = await fakeRun(plan, server, { interruptAtMs });
    const names = (turns) => turns.map(({ sessionId, turn }) => `${sessionId}/${turn}`).sort();
    expect(names(records)).toEqual(names(requests));
    expect(new Set(names(records)).size).toBe(records.length);

    const count = (kind, phase?) =>
      records.filter((record) => record.outcome.kind === kind && (!phase || record.phase === phase)).length;
    const { succeeded, failed, unfinished, warmup, sent } = summary.requests;
    expect([succeeded, failed, unfinished]).toEqual([
      count('ok', 'measured'),
      count('failed'),
      count('unfinished', 'measured'),
    ]);
    expect([sent, succeeded + failed + unfinished + warmup]).toEqual([requests.length, requests.length]);
    expect(Object.values(summary.failures).reduce((sum, some) => sum + some, 0)).toBe(failed);
    expect(summary.tokens.output).toBe(3 * succeeded);
    expect(count('ok')).toBeLessThanOrEqual(requests.filter((sent) => /ok|slow|uncounted/.test(fateOf(sent))).length);
    expect(summary.tokens.spent).toBeLessThanOrEqual(limits.maxTotalTokens ?? Infinity);
    expect(Math.max(0, ...requests.map(({ inFlight }) => inFlight))).toBeLessThanOrEqual(
      pace.concurrency ?? pace.maxInFlight ?? Infinity,
    );
    JSON.stringify(summary, (key, value) => {
      if (typeof value === 'number' && !(Number.isFinite(value) && value >= 0)) expect.fail(`${key} is ${value}`);
      return value;
    });
  });
  await fc.assert(property, { seed: 1, numRuns: 150 });
});
