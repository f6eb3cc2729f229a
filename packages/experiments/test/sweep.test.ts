import { existsSync, readFileSync, renameSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { PlanError, readSummary, ServerError } from '../../core/src/index.js';
import { tempDir } from '../../core/test/support/resources.js';
import { readExperiment, readSweep, runSweep } from '../src/index.js';
import { freePort } from '../src/managed-server.js';
import { estimateOf } from '../src/statistics.js';
import { analyzeSweep } from '../src/sweep/results.js';
import { SMALL, simulate } from './series-support.js';

const BIN = fileURLToPath(new URL('../../../dist/cli/src/bin.js', import.meta.url));
const over = (concurrency, more = {}) => ({ ...SMALL, load: { ...SMALL.load, concurrency, ...more }, repeats: 1 });
const hitRates = ({ points }) => points.map(({ figures }) => figures.hitRate.mean);
const codes = ({ points }) => points.map(({ findings }) => findings.map(({ code }) => code));

test('no point feeds on the cache of another or of an earlier sweep, and a fixed seed is found out', async () => {
  const { endpoint } = await simulate();
  const plan = { ...over([1, 4, 16], { numSessions: 16 }), endpoint, workload: { isl: 400, osl: 3, hitRate: 0 } };
  const first = await runSweep(plan);
  expect([...hitRates(first), ...hitRates(await runSweep(plan))]).toEqual([0, 0, 0, 0, 0, 0]);
  for (const found of codes(await runSweep({ ...plan, seed: first.seed }))) expect(found).toContain('cache-above-plan');
  expect(hitRates(await runSweep({ ...plan, seed: first.seed, flushCache: true }))).toEqual([0, 0, 0]);
});

test('repeats, options that do not shape the text, and dataset rows are not cached either', async () => {
  const { endpoint } = await simulate();
  const cold = { isl: 400, osl: 3, hitRate: 0 };
  expect(
    hitRates(await runSweep({ ...over(2, { graceSeconds: [5, 6] }), endpoint, workload: cold, repeats: 2 })),
  ).toEqual([0, 0]);
  const dataset = join(tempDir(), 'rows.jsonl');
  writeFileSync(dataset, [1, 2, 3, 4].map((row) => JSON.stringify({ prompt: `row${row} `.repeat(100) })).join('\n'));
  expect(hitRates(await runSweep({ ...over([1, 2]), endpoint, workload: { dataset, osl: 3 } }))).toEqual([0, 0]);
});

test('every combination runs, round by round, and the saved sweep opens from another folder without its key', async () => {
  const { endpoint, loadSent } = await simulate();
  const [outputDir, moved] = [join(tempDir(), 'sweep'), join(tempDir(), 'moved.json')];
  const sweep = await runSweep({
    ...over([1, 2]),
    endpoint: { ...endpoint, apiKey: 'sk-very-secret' },
    workload: { isl: 50, osl: [2, 3] },
    repeats: 2,
    outputDir,
  });
  expect(sweep.points.map(({ label }) => label)).toEqual(
    [2, 3].flatMap((osl) => [1, 2].map((users) => `osl=${osl} concurrency=${users}`)),
  );
  const lengths = loadSent().map(({ body }) => body.max_tokens ?? body.max_completion_tokens);
  expect(lengths).toEqual([2, 3, 2, 3].flatMap((osl) => new Array(8).fill(osl)));
  renameSync(outputDir, moved);
  expect(await readSweep(moved)).toEqual(JSON.parse(JSON.stringify(sweep)));
  const [run] = sweep.points[3].runs;
  expect((await readSummary(join(moved, run.folder))).plan.load.concurrency).toBe(2);
  const saved = readFileSync(join(moved, 'experiment.json'), 'utf8');
  expect([saved.includes('very-secret'), saved.includes(outputDir)]).toEqual([false, false]);
});

test('a resumed sweep keeps its seed and its finished runs, and sends new text for the run that was cut', async () => {
  const { endpoint, loadSent } = await simulate();
  const plan = { ...over([1, 2, 3]), endpoint, outputDir: tempDir(), workload: { isl: 400, osl: 3, hitRate: 0 } };
  const stop = new AbortController();
  let ended = 0;
  const first = await runSweep({ ...plan, signal: stop.signal, onRecord: () => ++ended === 6 && stop.abort() });
  expect([first.outcome, ...first.points.map(({ runs }) => runs.length)]).toEqual(['interrupted', 1, 0, 0]);
  await expect(runSweep({ ...plan, repeats: 2, resume: true })).rejects.toThrow('different settings (repeats)');
  const sentBefore = loadSent().length;
  const second = await runSweep({ ...plan, resume: true });
  expect([second.status, second.seed, loadSent().length - sentBefore]).toEqual(['complete', first.seed, 8]);
  expect(hitRates(second)).toEqual([0, 0, 0]);
});

test('a point that the server cannot take fails alone', async () => {
  const { endpoint } = await simulate({ maxContextTokens: 500 });
  const sweep = await runSweep({ ...over(1), endpoint, workload: { isl: [1000, 100], osl: 3 } });
  expect(sweep).toMatchObject({ status: 'complete', outcome: 'failed' });
  expect(sweep.points.map(({ runs, errors }) => [runs.length, errors.length])).toEqual([
    [0, 1],
    [1, 0],
  ]);
});

test('a run in which nothing succeeded is made again by a resume', async () => {
  const { endpoint } = await simulate({ faults: [{ kind: 'http-status', limit: 2 }] });
  const plan = { ...over(2, { numSessions: 2 }), endpoint, outputDir: tempDir() };
  expect((await runSweep(plan)).points[0].errors).toEqual([expect.stringMatching(/succeeded.*http-500/s)]);
  expect((await runSweep({ ...plan, resume: true })).points[0]).toMatchObject({ errors: [], runs: [{}] });
});

test('an unreachable server is an error, and leaves the folder free', async () => {
  const outputDir = join(tempDir(), 'sweep');
  const endpoint = { baseUrl: `http://127.0.0.1:${await freePort()}` };
  await expect(runSweep({ ...over([1, 2]), endpoint, outputDir })).rejects.toThrow(ServerError);
  expect(existsSync(outputDir)).toBe(false);
});

test.each([
  [over([1, 0]), /At concurrency=0: `load.concurrency`/],
  [over([2, 2]), /none twice/],
  [over([]), /at least one value/],
  [{ ...over([1, 2]), repeats: 1001 }, /2002 runs, over the limit/],
  [{ ...over(1), workload: [{ turns: [{ text: 'a', maxTokens: 1 }] }].values() }, /as an array/],
  [{ ...over(1), server: { command: 'serve --port 1' } }, /not one string/],
  [{ ...over(1), server: { command: ['serve', '{slots}'] } }, /no values for it/],
  [{ ...over(1), server: { command: ['serve'], settings: { slots: [1] } } }, /has no \{slots\}/],
  [{ ...over(1), server: { command: ['serve', '--api-key', '{k}'], settings: { k: ['abc'] } } }, /holds a key/],
])('bad options send nothing: %#', async (options, message) => {
  const { endpoint, received } = await simulate();
  const error = await runSweep({ ...options, endpoint }).catch((caught) => caught);
  expect(error).toBeInstanceOf(PlanError);
  expect(error.message).toMatch(message);
  expect(received).toEqual([]);
});

test('the knee is the valid point with the most throughput for its latency', async () => {
  const { endpoint } = await simulate();
  const outputDir = tempDir();
  await runSweep({ ...over([8, 1, 64, 16]), endpoint, outputDir });
  const experiment = await readExperiment(outputDir);
  const kneeWith = (slots, invalid) => {
    for (const { result } of experiment.jobs) {
      const users = result.summary.plan.load.concurrency;
      result.summary.throughput.requestsPerSecond = Math.min(users, slots);
      result.summary.latencyMs.e2e.mean = 1000 * Math.max(1, users / slots);
      result.summary.verdict.valid = users !== invalid;
    }
    const { points, curves } = analyzeSweep(experiment);
    return points.find(({ isKnee }) => isKnee)?.label ?? curves[0].knee;
  };
  expect([kneeWith(8), kneeWith(8, 8), kneeWith(1), kneeWith(100)]).toEqual([
    'concurrency=8',
    'concurrency=16',
    'below',
    'above',
  ]);
  experiment.jobs[0].result.folder = '../elsewhere';
  expect(() => analyzeSweep(experiment)).toThrow('damaged at jobs.0.result.folder');
});

test("intervals are Student's", () => {
  const { low, high } = estimateOf([9, 10, 11]);
  expect([low, high].map((bound) => bound.toFixed(3))).toEqual(['7.516', '12.484']);
  expect(estimateOf([9])).toMatchObject({ mean: 9, low: null, high: null });
});

test('a server is started for each setting and ended, and one that dies is reported with its log', async () => {
  const outputDir = tempDir();
  const command = [process.execPath, BIN, 'simulate', '--port', '{port}', '{more}', '--api-key', 'sk-very-secret'];
  const settings = { more: [['--model', 'first'], ['--no-such-flag'], []] };
  const endpoint = { apiKey: 'sk-very-secret' };
  const { points } = await runSweep({ ...over([1, 2]), endpoint, outputDir, server: { command, settings } });
  const endpoints = points.map(({ runs }) => runs[0]?.summary.plan.endpoint);
  expect(endpoints.map((used) => used?.model)).toEqual([
    'first',
    'first',
    undefined,
    undefined,
    'simulated-model',
    'simulated-model',
  ]);
  expect(endpoints[1].baseUrl).toBe(endpoints[0].baseUrl);
  expect(points[3].errors[0]).toMatch(/exited with code 2 before it was ready.*Unknown argument/s);
  for (const at of [0, 4]) await expect(fetch(`${endpoints[at].baseUrl}/health`)).rejects.toThrow('fetch failed');
  expect(readFileSync(join(outputDir, 'experiment.json'), 'utf8')).not.toContain('very-secret');
});

test('a server that dies under load fails that run, and is started again for the next', async () => {
  const marker = join(tempDir(), 'died');
  const script = `
    import { existsSync, writeFileSync, writeSync } from 'node:fs';
    const { startSimulator } = await import(process.argv[1]);
    const onRequest = ({ path, isCheck }) => {
      if (isCheck || !path.includes('completions') || existsSync(process.argv[3])) return;
      writeFileSync(process.argv[3], '');
      writeSync(2, 'out of memory\\n');
      process.exit(7);
    };
    await startSimulator({ port: Number(process.argv[2]), onRequest });`;
  const simulator = new URL('../../../dist/simulator/src/index.js', import.meta.url).href;
  const command = [process.execPath, '--input-type=module', '-e', script, simulator, '{port}', marker];
  const { points } = await runSweep({ ...over([1, 2]), server: { command } });
  expect(points[0].errors[0]).toMatch(/exited with code 7 under load.*out of memory/s);
  expect(points[1].runs[0].summary.requests.succeeded).toBe(4);
});
