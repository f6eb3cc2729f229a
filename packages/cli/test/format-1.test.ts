import { cpSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { readSummary, summarizeRun } from '../../core/src/public.js';
import { tempDir } from '../../core/test/support/resources.js';
import { readSweep } from '../../experiments/src/public.js';
import { runCli } from './support.js';

// The fixtures are what a user has saved. If a test here fails, mend the readers and never the fixtures.
const fixtures = fileURLToPath(new URL('fixtures/format-1', import.meta.url));
const savedSummary = (run: string) => JSON.parse(readFileSync(join(fixtures, run, 'summary.json'), 'utf8'));
const sweepRuns = [1, 2].flatMap((point) => [1, 2, 3].map((repeat) => `sweep/runs/point-${point}-repeat-${repeat}`));

function copyOfFixtures() {
  const cwd = tempDir();
  cpSync(fixtures, cwd, { recursive: true });
  return cwd;
}

test.each(['run', ...sweepRuns])('readSummary gives all that %s saved', async (run) => {
  expect(await readSummary(join(fixtures, run))).toMatchObject({ ...savedSummary(run), formatVersion: 1 });
});

test.each(['run', sweepRuns[0]])('summarize rebuilds every figure of %s from its records', async (run) => {
  const cwd = copyOfFixtures();
  rmSync(join(cwd, run, 'summary.json'));
  const { code, stdout } = await runCli(['summarize', run, '--json'], { cwd });
  // A later release may word its findings differently.
  const { verdict, ...figures } = savedSummary(run);
  expect(code).toBe(0);
  expect(JSON.parse(stdout)).toMatchObject({ ...figures, verdict: { valid: verdict.valid } });
});

test('readSweep gives each point with all its repeats', async () => {
  const { status, points } = await readSweep(join(fixtures, 'sweep'));
  const meanOf = (runs: string[]) => runs.reduce((sum, run) => sum + savedSummary(run).latencyMs.ttft.p50, 0) / 3;
  expect(status).toBe('complete');
  expect(points.map(({ figures }) => figures['ttft.p50'].mean)).toEqual(
    [sweepRuns.slice(0, 3), sweepRuns.slice(3)].map((runs) => expect.closeTo(meanOf(runs), 6)),
  );
});

test.each([
  ['run', 14],
  ['sweep', 12],
])('report draws the %s, and exports its %i requests', async (folder, requests) => {
  const cwd = copyOfFixtures();
  expect(await runCli(['report', folder], { cwd })).toMatchObject({ code: 0, stderr: '' });
  expect(readFileSync(join(cwd, folder, 'report.html'), 'utf8')).toContain('simulated-model');
  const { stdout } = await runCli(['report', folder, '--format', 'requests-csv', '-o', '-'], { cwd });
  expect(stdout.trim().split('\n')).toHaveLength(1 + requests);
});

test.each([
  ['run', 1],
  ['sweep', 2],
])('compare finds the %s as good as itself, at %i point(s)', async (folder, points) => {
  const { code, stdout } = await runCli(['compare', folder, folder, '--json'], { cwd: fixtures });
  expect([code, JSON.parse(stdout).points.length]).toEqual([0, points]);
});

test('the sweep resumes', async () => {
  const cwd = copyOfFixtures();
  const path = join(cwd, 'sweep/experiment.json');
  const saved = JSON.parse(readFileSync(path, 'utf8'));
  writeFileSync(path, JSON.stringify({ ...saved, status: 'running', jobs: saved.jobs.slice(0, -1) }));
  const plan = '--simulate --isl 200 --osl 5 --num-turns 1 --concurrency 1,2 --num-sessions 2 --warm-up 0';
  const { stderr } = await runCli(`sweep ${plan} --output-dir sweep --resume`.split(' '), { cwd });
  expect(stderr.match(/kept from before/g), stderr).toHaveLength(5);
  expect(JSON.parse(readFileSync(path, 'utf8'))).toMatchObject({ status: 'complete', jobs: { length: 6 } });
});

test('the saved plan can be run again', async () => {
  const { stdout } = await runCli(['direct', '--config', 'run/summary.json', '--dry-run', '--json'], { cwd: fixtures });
  expect(JSON.parse(stdout)).toMatchObject({ requests: 8, inputTokens: savedSummary('run').tokens.input });
});

test.each(['\r\n', '\r'])('records saved again with %j between lines give the same figures', async (lineEnd) => {
  const cwd = copyOfFixtures();
  const path = join(cwd, 'run/records.jsonl');
  writeFileSync(path, readFileSync(path, 'utf8').replaceAll('\n', lineEnd));
  const { requests, latencyMs } = savedSummary('run');
  expect(await summarizeRun(join(cwd, 'run'))).toMatchObject({ requests, latencyMs });
});

test.each([
  ['a CRLF across two reads', `${' '.repeat(256 * 1024 - 1)}\r\n{\r\n`, 'line 2: '],
  ['a last line that ends in CR', '\r{\r', 'line 2: '],
  ['a line over the limit', `\n${' '.repeat(2 ** 26 + 1)}`, 'line 2: .*over the limit of 64'],
])('damaged records are refused by their line, with %s', async (_, text, message) => {
  const run = join(copyOfFixtures(), 'run');
  writeFileSync(join(run, 'records.jsonl'), text);
  await expect(summarizeRun(run)).rejects.toThrow(new RegExp(`records.jsonl, ${message}`));
});

test.each([
  ['records.jsonl', /"sentMs":[\d.]+,/, '', 'sentMs'],
  ['records.jsonl', '"outputTokens":5', '"outputTokens":"5"', 'outputTokens'],
  ['records.jsonl', '"kind":"ok"', '"kind":"OK"', 'outcome.kind'],
  ['records.jsonl', /^.+/, 'null', 'the line'],
  ['timeline.jsonl', /"sent":(\d+)/, '"sent":"$1"', 'sent'],
])('summarize refuses %s with %s changed to %j, and keeps the saved summary', async (file, from, to, field) => {
  const cwd = copyOfFixtures();
  const path = join(cwd, 'run', file);
  writeFileSync(path, readFileSync(path, 'utf8').replace(from, to));
  const { code, stderr } = await runCli(['summarize', 'run'], { cwd });
  expect([code, stderr]).toEqual([2, expect.stringMatching(`${file}, line \\d+: ${field} is damaged`)]);
  expect(await readSummary(join(cwd, 'run'))).toMatchObject(savedSummary('run'));
});

test.each([
  [[], 'figures describe'],
  [[{ code: 'buffered-replies', message: 'Lumps.' }], 'replies were buffered, so TTFT, ITL and TPOT do not describe'],
])('the verdict of a valid run with the findings %j is that the %s its subject', async (findings, claim) => {
  const cwd = copyOfFixtures();
  writeFileSync(join(cwd, 'run/timeline.jsonl'), `${JSON.stringify({ milestones: { findings } })}\n`, { flag: 'a' });
  rmSync(join(cwd, 'run/summary.json'));
  const printed = await runCli(['summarize', 'run'], { cwd });
  await runCli(['report', 'run', '--output', 'page.html'], { cwd });
  expect(printed.stdout).toContain(`Verdict: valid. The ${claim} the simulator.`);
  expect(readFileSync(join(cwd, 'page.html'), 'utf8')).toContain(`Valid: the ${claim} the simulator.`);
});
