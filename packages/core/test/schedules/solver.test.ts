import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { PlanError } from '../../src/errors.js';
import { promptAt, solve } from '../../src/workloads/solver.js';
import { openSynthetic, syntheticSchema } from '../../src/workloads/synthetic.js';

const inputOf = ([isl, hitRate, numTurns, historyTokens, sharedSystemPromptRatio]: number[]) => ({
  isl,
  hitRate,
  numTurns,
  historyTokens,
  sharedSystemPromptRatio,
});
const open = (options) =>
  openSynthetic(syntheticSchema.parse({ kind: 'synthetic', ...options }), { seedKey: '', load: {} });

/** The changes that a refusal offers, each as options; undefined if the plan is feasible. */
function fixesFor(options) {
  try {
    open(options);
  } catch (error) {
    expect(error).toBeInstanceOf(PlanError);
    return [...error.message.matchAll(/^ +`workload\.(\w+)` (?:from )?([\d.]+)(?: to ([\d.]+))?$/gm)].flatMap(
      ([, name, ...values]) => values.filter(Boolean).map((value) => ({ [name]: Number(value) })),
    );
  }
}

// biome-ignore format: a table
test.each([
  // isl, hit rate, turns, osl, shared ratio; then user, shared, own, mean input, hit rate; then total/cached
  [[1000, 0.5, 1, 100, 1], [500, 500, 0, 1000, 0.5], '1000/500'],
  [[1001, 0.5, 1, 100, 1], [500, 500, 0, 1000, 0.5], '1000/500'],
  [[1000, 0, 1, 100, 0], [1000, 0, 0, 1000, 0], '1000/0'],
  [[1000, 0.3, 1, 100, 0.5], [400, 300, 300, 1000, 0.3], '1000/300'],
  [[5600, 0.8, 5, 140, 1], [1120, 1960, 0, 5600, 0.8], '3080/1960 4340/3220 5600/4480'],
  [[3000, 0.6, 3, 100, 0.5], [1075, 375, 375, 3000, 0.6], '1825/375 3000/1925 4175/3100'],
  [[5000, 0.8, 5, 140, 0.5], [754, 1228, 1229, 4999, 0.8], '3211/1228 4105/3351 4999/4245'],
  [[4000, 0.7, 4, 100, 0], [633, 0, 2267, 3999.5, 0.7], '2900/0 3633/3000 4366/3733'],
  [[500, 0.99, 5, 200, 0.9], [3, 81, 9, 499, 0.9904], '93/81 296/293 499/496'],
])('solves %j', (values, [userTokens, sharedTokens, uniqueTokens, effectiveIsl, hitRate], prompts) => {
  const solution = solve(inputOf(values));
  const effectiveHitRate = expect.closeTo(hitRate, 3);
  expect(solution).toEqual({ userTokens, sharedTokens, uniqueTokens, effectiveIsl, effectiveHitRate });
  const found = prompts.split(' ').map((_, turn) => promptAt(solution, values[3], turn));
  expect(found.map(({ total, cached }) => `${total}/${cached}`).join(' ')).toBe(prompts);
});

// biome-ignore format: a table
test.each([
  [[2000, 0.7, 5, 200, 1], [{ hitRate: 0.74 }, { hitRate: 0.99 }, { isl: 3996 }, { osl: 100 }, { numTurns: 4 }]],
  [[1000, 1, 5, 100, 1], [{ hitRate: 0.74 }, { hitRate: 0.99 }]],
  [[4000, 0.9, 4, 100, 0], [{ hitRate: 0.62 }, { hitRate: 0.75 }, { sharedSystemPromptRatio: 0.59 }]],
  [[500, 0.99, 8, 200, 0.9], [{ isl: 733 }, { osl: 136 }, { numTurns: 5 }]],
  [[442, 0.39, 15, 216, 0.04], []],
  [[1000, 0.5, 1, 100, 0], [{ hitRate: 0 }, { sharedSystemPromptRatio: 0.51 }]],
])('refuses %j, and offers the nearest changes', (values, fixes) => {
  const { historyTokens: osl, ...options } = inputOf(values);
  expect(fixesFor({ ...options, osl })).toEqual(fixes);
});

test.each([
  [{}, 0.5],
  [{ isl: 2000, osl: 200, numTurns: 5 }, 0.74],
  [{ sharedSystemPromptRatio: 0 }, 0],
  [{ isl: 20_000, osl: 10, numTurns: 300 }, 0.994],
])('the default hit rate of %j is %f', (options, hitRate) => {
  expect(open(options).resolved.hitRate).toBe(hitRate);
});

test('without a hit rate, the changes on offer do not assume one', () => {
  expect(fixesFor({ numTurns: 30 })).toEqual([{ isl: 1458 }, { osl: 68 }, { numTurns: 20 }]);
});

test("a saved plan's history follows a new reply length", () => {
  expect(open({ ...open({ numTurns: 2 }).resolved, osl: 50 }).facts).toEqual(open({ numTurns: 2, osl: 50 }).facts);
});

const plans = fc.record({
  isl: fc.integer({ min: 1, max: 8000 }),
  osl: fc.integer({ min: 1, max: 500 }),
  numTurns: fc.integer({ min: 1, max: 12 }),
  hitRate: fc.option(
    fc.nat(100).map((percent) => percent / 100),
    { nil: undefined },
  ),
  sharedSystemPromptRatio: fc.nat(20).map((twentieths) => twentieths / 20),
});

test('a solution meets its equations but for rounding, and every change that a refusal offers works', async () => {
  const property = fc.property(plans, (plan) => {
    const fixes = fixesFor(plan);
    for (const fix of fixes ?? [{}]) {
      const { facts, resolved } = open({ ...plan, ...fix });
      const mean = (key) => facts.perTurn.reduce((sum, prompt) => sum + prompt[key], 0) / resolved.numTurns;
      expect(mean('total')).toBeCloseTo(facts.effectiveIsl, 6);
      expect(Math.abs(mean('total') - resolved.isl)).toBeLessThanOrEqual((resolved.numTurns + 3) / 4 + 1e-9);
      expect(Math.abs(mean('total') - mean('cached') - (1 - resolved.hitRate) * resolved.isl)).toBeLessThanOrEqual(1.5);
    }
  });
  await fc.assert(property, { seed: 1, numRuns: 150 });
});
