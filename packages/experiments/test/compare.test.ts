import { mkdirSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { randomNormal } from 'd3-random';
import { beforeAll, expect, test } from 'vitest';
import { randomFor, runBenchmark, type Summary } from '../../core/src/index.js';
import { tempDir } from '../../core/test/support/resources.js';
import { startSimulator } from '../../simulator/src/index.js';
import { compare } from '../src/index.js';
import { SMALL } from './series-support.js';

let real: Summary;
let seed = 0;
beforeAll(async () => {
  const simulator = await startSimulator({ ttftMs: 1, itlMs: 1 });
  real = await runBenchmark({ ...SMALL, endpoint: { baseUrl: simulator.url } }).finally(() => simulator.close());
});

/** A run whose latencies are `factor()` times 100 ms, drawn anew for each figure. */
function run(factor, more = {}) {
  const draw = typeof factor === 'number' ? () => factor : factor;
  const statistics = () => ({ count: 1000, mean: 100, p50: 100 * draw(), p99: 200 * draw() });
  return {
    ...real,
    seed: seed++,
    outcome: 'passed',
    verdict: { valid: true, findings: [] },
    requests: { measured: 1000 },
    latencyMs: { ttft: statistics(), tpot: statistics(), itl: statistics(), e2e: statistics() },
    throughput: { requestsPerSecond: 10 / draw(), outputTokensPerSecond: 1000 / draw() },
    ...more,
  };
}
const runs = (factors, more) => factors.map((factor) => run(factor, more));
const BASE = [0.99, 1, 1.01];
const times = (factor) => BASE.map((value) => value * factor);
const withPlan = (section, change) => ({ plan: { ...real.plan, [section]: { ...real.plan[section], ...change } } });
const rowOf = ({ points }, name) => points[0].rows.find(({ figure }) => figure === name);

test.each([
  ['10% slower', BASE, times(1.1), {}, 'regressed', 'regressed'],
  ['4% slower', BASE, times(1.04), {}, 'passed', 'same'],
  ['10% slower, with 15% allowed', BASE, times(1.1), { tolerance: 0.15 }, 'passed', 'same'],
  ['10% faster', BASE, times(0.9), {}, 'passed', 'improved'],
  ['10% slower in 20% noise', [0.8, 1, 1.2], [0.9, 1.1, 1.3], {}, 'passed', 'noise'],
  ['twice as slow in two runs', BASE, [2, 2], {}, 'cannot-tell', 'unproven'],
  ['one run each, alike', [1], [1.02], {}, 'passed', 'same'],
  ['one run each, faster', [1], [0.5], {}, 'passed', 'unproven'],
])('%s', async (_name, before, after, options, outcome, verdict) => {
  const comparison = await compare(runs(before), runs(after), options);
  expect([
    comparison.outcome,
    rowOf(comparison, 'ttft.p50').verdict,
    rowOf(comparison, 'requestsPerSecond').verdict,
  ]).toEqual([outcome, verdict, verdict]);
});

test('in 2% noise, equal servers raise at most 5 alarms in 100 with no tolerance, and 10% is caught at least 95 times', async () => {
  const noise = randomNormal.source(randomFor('compare', 'noise'))(1, 0.02);
  const side = (factor) => runs(new Array(3).fill(() => factor * noise()));
  const alarms = async (factor, tolerance) => {
    const all = await Promise.all(Array.from({ length: 100 }, () => compare(side(1), side(factor), { tolerance })));
    return all.filter(({ outcome }) => outcome === 'regressed').length;
  };
  expect(await alarms(1, 0)).toBeLessThanOrEqual(5);
  expect(await alarms(1.1, 0.05)).toBeGreaterThanOrEqual(95);
});

test('a steady rise in failures is a regression, and a stray failure is not', async () => {
  const failing = (rates) => rates.map((errorRate) => run(1, { errorRate }));
  expect(rowOf(await compare(failing([0, 0, 0]), failing([0.02, 0.02, 0.02])), 'errorRate').verdict).toBe('regressed');
  expect(rowOf(await compare(failing([0, 0, 0]), failing([0.001, 0.001, 0.001])), 'errorRate').verdict).toBe('noise');
});

test.each([
  [
    { verdict: { valid: false, findings: [{ code: 'client-delay', message: 'Late.', invalidates: true }] } },
    'Candidate: A run is invalid. Late.',
  ],
  [{ outcome: 'interrupted' }, 'Candidate: A run was interrupted.'],
])('an unsound run is not judged: %#', async (fault, problem) => {
  const { outcome, points } = await compare(runs(BASE), [...runs([2, 2]), run(2, fault)]);
  expect([outcome, points[0].problems]).toEqual(['cannot-tell', [problem]]);
});

test('a p99 of a few requests is not judged', async () => {
  const few = (p99) => ({ latencyMs: { ttft: { count: 71, mean: 1, p50: 1, p99 } } });
  expect(rowOf(await compare(runs(BASE, few(1)), runs(BASE, few(9))), 'ttft.p99').verdict).toBe('not-judged');
});

test('another workload is refused unless forced; another address or length of run is not', async () => {
  const longer = runs(BASE, withPlan('workload', { isl: 999 }));
  await expect(compare(runs(BASE), longer)).rejects.toThrow('workload.isl (200 against 999)');
  expect((await compare(runs(BASE), longer, { force: true })).notes[0]).toMatch('workload.isl');
  await expect(compare(runs(BASE), [...runs(BASE), ...longer])).rejects.toThrow('Only one side has');
  for (const other of [withPlan('endpoint', { baseUrl: 'http://127.0.0.1:1' }), withPlan('load', { numSessions: 9 })]) {
    expect((await compare(runs(BASE), runs(BASE, other))).outcome).toBe('passed');
  }
});

test('a folder of runs is a side, and a run named twice counts once', async () => {
  const folder = tempDir();
  for (const [at, summary] of runs(times(1.2)).entries()) {
    mkdirSync(join(folder, `run-${at}`));
    writeFileSync(join(folder, `run-${at}`, 'summary.json'), JSON.stringify(summary));
  }
  expect((await compare(runs(BASE), folder)).outcome).toBe('regressed');
  expect((await compare(runs(BASE), new Array(3).fill(join(folder, 'run-0')))).outcome).toBe('cannot-tell');
  await expect(compare(folder, join(folder, 'absent'))).rejects.toThrow('does not exist');
});

test('other template variables are another workload', async () => {
  const thinking = runs(BASE, withPlan('endpoint', { templateVariables: { enable_thinking: true } }));
  await expect(compare(runs(BASE), thinking)).rejects.toThrow('templateVariables.enable_thinking (unset against true)');
});
