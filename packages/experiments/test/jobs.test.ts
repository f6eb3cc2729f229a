import { readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { beforeEach, expect, test } from 'vitest';
import { tempDir } from '../../core/test/support/resources.js';
import { FatalJobError, readExperiment, runJobs } from '../src/jobs.js';

let outputDir: string;
let ran: string[];
beforeEach(() => {
  outputDir = tempDir();
  ran = [];
});

const job = (id, work = () => id.toUpperCase()) => ({
  id,
  run: async () => {
    ran.push(id);
    return work();
  },
});
const failing = (id, error = new Error('broke')) => job(id, () => Promise.reject(error));
const run = (jobs, more = {}) => runJobs({ kind: 'sweep', settings: { load: { rate: 1 } }, outputDir, jobs, ...more });
const statuses = (experiment) => experiment.jobs.map(({ id, status }) => `${id} ${status}`);

test('saves after each job and goes on past a failure', async () => {
  const events = [];
  const experiment = await run(
    [job('a'), failing('b'), job('c', async () => statuses(await readExperiment(outputDir)))],
    {
      onProgress: ({ type, index }) => events.push(`${type} ${index}`),
    },
  );
  expect(experiment).toMatchObject({
    status: 'complete',
    jobs: [{ result: 'A' }, { error: 'broke' }, { result: ['a finished', 'b failed'] }],
  });
  expect(await readExperiment(outputDir)).toEqual(experiment);
  expect(await readdir(outputDir)).toEqual(['experiment.json']);
  expect(events).toEqual([0, 1, 2].flatMap((index) => [`job-started ${index}`, `job-ended ${index}`]));
});

test('an error from a hook loses no finished job of a large experiment', async () => {
  const onProgress = ({ type, index }) => {
    if (type === 'job-ended' && index === 1) throw new Error('hook');
  };
  await expect(run([job('a', () => 'x'.repeat(5e6)), job('b'), job('c')], { onProgress })).rejects.toThrow('hook');
  expect(statuses(await readExperiment(outputDir))).toEqual(['a finished', 'b finished']);
});

test('a fatal failure stops the rest', async () => {
  const experiment = await run([failing('a', new FatalJobError('no server')), job('b')]);
  expect(experiment).toMatchObject({ status: 'stopped', jobs: [{ error: 'no server', fatal: true }] });
  expect(ran).toEqual(['a']);
});

test('resuming repeats failed and interrupted jobs, and no finished one', async () => {
  const abort = new AbortController();
  const first = await run([failing('a'), job('b'), job('c', () => abort.abort()), job('d')], { signal: abort.signal });
  expect([first.status, ...statuses(first)]).toEqual(['interrupted', 'a failed', 'b finished', 'c interrupted']);
  ran = [];
  const second = await run([job('a'), job('b'), job('c'), job('d')], { resume: true });
  expect(ran).toEqual(['a', 'c', 'd']);
  expect(second.jobs.map(({ result }) => result)).toEqual(['A', 'B', 'C', 'D']);
});

test('a resumed search is shown its saved results in order', async () => {
  const doubleUpTo = (limit) => (earlier) => {
    const rate = (earlier.at(-1)?.result ?? 1) * 2;
    return rate <= limit ? job(`rate-${rate}`, () => rate) : undefined;
  };
  await run(doubleUpTo(4));
  await run(doubleUpTo(16), { resume: true });
  expect(ran).toEqual(['rate-2', 'rate-4', 'rate-8', 'rate-16']);
});

test.each([
  [{}, /already holds an experiment/],
  [{ resume: true, settings: { load: { rate: 2 } } }, /different settings \(load\.rate\)/],
  [{ resume: true, kind: 'search' }, /holds a "sweep" experiment/],
  [{ resume: true, outputDir: undefined }, /give the output folder/],
])('leaves an earlier experiment alone given %j', async (options, message) => {
  await run([job('a')]);
  const before = await readFile(join(outputDir, 'experiment.json'), 'utf8');
  await expect(run([job('b')], options)).rejects.toThrow(message);
  expect(await readFile(join(outputDir, 'experiment.json'), 'utf8')).toBe(before);
  expect(ran).toEqual(['a']);
});

test('two jobs cannot share an id', async () => {
  await expect(run([job('a'), job('a')])).rejects.toThrow('Two jobs have the id "a"');
});

test.each([
  ['{"formatVersion":2}', /format 2.*Upgrade turnpace/],
  ['{"formatVersion":1}', /not an experiment file/],
  ['{"format', /Cannot read the experiment/],
])('the reader refuses %s', async (text, message) => {
  await writeFile(join(outputDir, 'experiment.json'), text);
  await expect(readExperiment(outputDir)).rejects.toThrow(message);
});
