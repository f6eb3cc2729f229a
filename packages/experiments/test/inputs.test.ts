import { readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempDir } from '../../core/test/support/resources.js';
import { readExperiment, runSearch, runSweep } from '../src/index.js';
import { simulate } from './series-support.js';

const ROWS = {
  dataset: (mark) => ({ prompt: `question ${mark}`, output_tokens: 2 }),
  trace: (mark) => ({ timestamp: 0, input_length: 20 + mark, output_length: 2 }),
};

async function setUp(kind = 'dataset') {
  const { endpoint, loadSent } = await simulate();
  const [file, outputDir] = [join(tempDir(), 'rows.jsonl'), tempDir()];
  const write = (mark) => writeFileSync(file, JSON.stringify(ROWS[kind](mark)));
  write(1);
  const load = kind === 'trace' ? {} : { concurrency: 1, warmUp: 0 };
  return { file, write, loadSent, plan: { endpoint, workload: { [kind]: file }, load, outputDir } };
}

test.each(['dataset', 'trace'])('a sweep resumes only on the %s that it began with', async (kind) => {
  const { file, write, loadSent, plan } = await setUp(kind);
  const stop = new AbortController();
  await runSweep({ ...plan, repeats: 2, signal: stop.signal, onRunEnd: () => stop.abort() });
  const resume = () => runSweep({ ...plan, repeats: 2, resume: true });
  write(2);
  await expect(resume()).rejects.toThrow(`${file} changed after the experiment began`);
  expect(loadSent()).toHaveLength(1);
  write(1);
  expect((await resume()).status).toBe('complete');
  expect(loadSent()).toHaveLength(2);
});

test('so does a search', async () => {
  const { file, write, plan } = await setUp();
  const stop = new AbortController();
  const search = { ...plan, slo: { ttft: 1000 } };
  await runSearch({ ...search, signal: stop.signal, onRunStart: () => stop.abort() });
  write(2);
  await expect(runSearch({ ...search, resume: true })).rejects.toThrow(`${file} changed`);
});

test("and a sweep of the caller's conversations", async () => {
  const { plan } = await setUp();
  const saying = (text) => ({
    ...plan,
    repeats: 1,
    workload: { conversations: [{ turns: [{ text, maxTokens: 2 }] }] },
  });
  await runSweep(saying('one'));
  await expect(runSweep({ ...saying('two'), resume: true })).rejects.toThrow('`workload.conversations` changed');
});

test('a file that changes between two runs stops the sweep', async () => {
  const { write, loadSent, plan } = await setUp();
  expect((await runSweep({ ...plan, repeats: 3, onRunEnd: () => write(20) })).status).toBe('stopped');
  expect((await readExperiment(plan.outputDir)).jobs[1].error).toContain('rows.jsonl changed');
  expect(loadSent()).toHaveLength(1);
});

test('a folder saved without digests resumes, and is guarded from then on', async () => {
  const { write, plan } = await setUp();
  await runSweep({ ...plan, repeats: 1 });
  const path = join(plan.outputDir, 'experiment.json');
  writeFileSync(path, JSON.stringify({ ...JSON.parse(readFileSync(path, 'utf8')), inputDigests: undefined }));
  const resume = () => runSweep({ ...plan, repeats: 1, resume: true });
  expect((await resume()).status).toBe('complete');
  write(2);
  await expect(resume()).rejects.toThrow('rows.jsonl changed');
});
