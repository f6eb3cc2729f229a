import { expect, test } from 'vitest';
import { tempDir } from '../../core/test/support/resources.js';
import { readExperiment, readSearch, runSearch } from '../src/index.js';
import { ProbeWatch } from '../src/search/probe-watch.js';
import { analyzeSearch } from '../src/search/results.js';
import { simulate } from './series-support.js';

const QUICK = { workload: { isl: 20, osl: 2 }, slo: { ttft: 30_000 }, load: { concurrency: 2, durationSeconds: 0.2 } };

test('an overloaded probe is cut short, long before its duration', async () => {
  const { endpoint } = await simulate({ maxBatch: 2, ttftMs: 100 });
  const load = { requestRate: 100, durationSeconds: 600 };
  const { probes } = await runSearch({ ...QUICK, endpoint, load, slo: { ttft: 150 }, maxProbes: 1 });
  expect(probes).toMatchObject([{ load: 100, stoppedEarly: true }]);
  expect(probes[0].verdict).not.toBe('met');
});

test('a search resumes after its last probe, is read back, and says when the client was the limit', async () => {
  const { endpoint, loadSent } = await simulate({ ttftMs: 50 });
  const plan = { ...QUICK, endpoint, outputDir: tempDir(), maxLoad: 2 };
  const first = await runSearch({ ...plan, maxProbes: 1 });
  const second = await runSearch({ ...plan, maxProbes: 2, resume: true });
  expect([first.outcome, second.over, second.probes.length]).toEqual(['invalid', 'concurrency', 2]);
  expect(second.probes[0].summary.startedAt).toBe(first.probes[0].summary.startedAt);
  expect(new Set(loadSent().map(({ body }) => JSON.stringify(body))).size).toBe(loadSent().length);
  expect(await readSearch(plan.outputDir)).toEqual(JSON.parse(JSON.stringify(second)));

  const experiment = await readExperiment(plan.outputDir);
  const answerTo = (...probes) => {
    for (const [at, [load, verdict]] of probes.entries()) Object.assign(experiment.jobs[at].result, { load, verdict });
    const { outcome, limitedBy, bracket } = analyzeSearch(experiment);
    return [outcome, limitedBy, bracket.met];
  };
  expect(answerTo([2, 'met'], [2, 'met'])).toEqual(['passed', 'max-load', 2]);
  expect(answerTo([1, 'met'], [2, 'client-limited'])).toEqual(['invalid', 'client-limited', 1]);
  expect(answerTo([2, 'slo-missed'], [1, 'slo-missed'])).toEqual(['slo-missed', 'slo-missed', null]);
  expect(answerTo([2, 'slo-unproven'], [1, 'slo-unproven'])).toEqual(['invalid', 'slo-unproven', null]);
  const watch = new ProbeWatch({ over: 'rate', load: 9, durationSeconds: 1, slo: QUICK.slo, sloAttainment: 0.99 });
  const findings = [{ code: 'rate-not-delivered', invalidates: true }];
  expect(watch.read({ ...first.probes[0].summary, verdict: { findings } }).verdict).toBe('client-limited');
});

test('a server that refuses everything has no capacity', async () => {
  const { endpoint } = await simulate({ faults: [{ kind: 'http-status' }] });
  const search = await runSearch({ ...QUICK, endpoint, load: { concurrency: 1, durationSeconds: 0.2, warmUp: 0 } });
  expect(search.bracket).toEqual({ met: null, missed: 1 });
  expect(search.probes[0].summary.failures).toHaveProperty('http-500');
});

test.each([
  [{ slo: undefined }, /needs `slo`/],
  [{ over: 'rate' }, /cannot take `load.concurrency`/],
  [{ load: { numSessions: 5 } }, /Probes run for a time/],
  [{ load: { maxInFlight: 5 } }, /hold back/],
  [{ precision: 5 }, /`precision`/],
])('%j is refused before any request', async (options, message) => {
  const { endpoint, received } = await simulate();
  await expect(runSearch({ ...QUICK, endpoint, ...options })).rejects.toThrow(message);
  expect(received).toEqual([]);
});
