import { existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { parse, stringify } from 'yaml';
import { tempDir } from '../../core/test/support/resources.js';
import { shardIn } from '../src/auto-shard.js';
import { asIsoTime } from '../src/flag-values.js';
import { clusterFile, expectServersCounts, podCommand, quickSimulator, readJson } from './cluster-support.js';
import { runCli } from './support.js';

const readYaml = (name: string) => parse(readFileSync(clusterFile(name), 'utf8'));
const SMALL = ['--isl', '40', '--osl', '5', '--warm-up', '0', '--concurrency', '2', '--num-sessions', '4'];

test.each([
  [{ JOB_COMPLETION_INDEX: '2', JOB_COMPLETIONS: '4' }, 2, 4],
  [{ SLURM_PROCID: '3', SLURM_NTASKS: '8' }, 3, 8],
  [{ SLURM_PROCID: '1', SLURM_NTASKS: '8', SLURM_STEP_NUM_TASKS: '2' }, 1, 2],
  [{ SLURM_PROCID: '1', SLURM_NTASKS: '2', JOB_COMPLETION_INDEX: '5', JOB_COMPLETIONS: '9' }, 1, 2],
  [
    {
      SLURM_PROCID: '0',
      SLURM_ARRAY_TASK_ID: '4',
      SLURM_ARRAY_TASK_MIN: '1',
      SLURM_ARRAY_TASK_MAX: '4',
      SLURM_ARRAY_TASK_COUNT: '4',
    },
    3,
    4,
  ],
  [
    { SLURM_ARRAY_TASK_ID: '4', SLURM_ARRAY_TASK_STEP: '2', SLURM_ARRAY_TASK_MAX: '6', SLURM_ARRAY_TASK_COUNT: '4' },
    2,
    4,
  ],
])('--shard auto reads %j', (env, index, count) => {
  expect(shardIn(env)).toEqual({ index, count });
});

test.each([
  [{}, 'found none of'],
  [{ JOB_COMPLETION_INDEX: '0' }, 'JOB_COMPLETIONS'],
  [{ JOB_COMPLETION_INDEX: 'x', JOB_COMPLETIONS: '2' }, 'not a whole number'],
  [{ SLURM_ARRAY_TASK_ID: '1', SLURM_ARRAY_TASK_MAX: '7', SLURM_ARRAY_TASK_COUNT: '3' }, 'one range'],
])('--shard auto refuses %j', (env, message) => {
  expect(() => shardIn(env)).toThrow(message);
});

test.each([
  ['2030-01-31T12:00Z', '2030-01-31T12:00:00Z'],
  ['2030-01-31 12:00:05+01:00', '2030-01-31T12:00:05+01:00'],
  ['2030-01-31t12:00:05,250-0500', '2030-01-31T12:00:05.250-05:00'],
])('--start-at takes %s', (text, time) => {
  expect(asIsoTime(text)).toBe(time);
});

test.each([
  [['direct', '--shard', '0/2'], '--shard needs --seed'],
  [['direct', '--shard', '2/2', '--seed', '1'], 'counts from 0'],
  [['direct', '--shard', '1', '--seed', '1'], 'expected I/N'],
  [['direct', '--shard', '0/3', '--seed', '1'], '--concurrency is 2'],
  [['direct', '--shard', '0/5', '--seed', '1', '--concurrency', '9'], 'only 4 conversation'],
  [['direct', '--start-at', '2030-01-31T12:00:00'], 'with a zone'],
  [['sweep', '--shard', '0/2'], 'Only a single run'],
])('%j is refused before any request', async ([command, ...flags], message) => {
  const simulator = await quickSimulator();
  const { code, stderr } = await runCli([command, '-u', simulator.url, ...SMALL, ...flags]);
  expect(stderr).toContain(message);
  expect([code, (await simulator.stats()).connections]).toEqual([2, 0]);
});

test('shards with one command line keep their files apart, side by side', async () => {
  const [{ url }, cwd] = [await quickSimulator(), tempDir()];
  const args = ['direct', '-u', url, ...SMALL, '--shard', 'auto', '--seed', '7', '--start-at', '2020-01-31T12:00:00Z'];
  const files = ['--log-prompts', 'sent.jsonl', '--save-result', 'ray.json'];
  await Promise.all(
    ['0', '1'].map((SLURM_PROCID) => runCli([...args, ...files], { cwd, env: { SLURM_PROCID, SLURM_NTASKS: '2' } })),
  );
  expect(readdirSync(cwd).sort()).toEqual([
    'bench-results',
    'ray.shard-0.json',
    'ray.shard-1.json',
    'sent.shard-0.jsonl',
    'sent.shard-1.jsonl',
  ]);
  const parent = join(cwd, 'bench-results', '2020-01-31T120000-shards-7');
  expect(readdirSync(parent).sort()).toEqual(['shard-0', 'shard-1']);

  const missing = await runCli(['merge', join(parent, 'shard-0')]);
  expect(missing).toMatchObject({ code: 2, stdout: '', stderr: expect.stringContaining('Shard 1 of 2 is missing') });
  expect(existsSync(join(missing.cwd, 'bench-results'))).toBe(false);
  const merged = await runCli(['merge', parent]);
  expect(merged.stdout).toMatch(/merged from 2 shard/);
  expect(merged.stdout).toMatch(/late-start: Shards 0-1 began/);
});

test("the Indexed Job's command and the merge Job's give the server's counts", async () => {
  const arrivals: number[] = [];
  const simulator = await quickSimulator({
    apiKey: 'from-the-secret',
    onRequest: ({ method, isCheck }) => void (method === 'POST' && !isCheck && arrivals.push(Date.now())),
  });
  const root = tempDir();
  const plan = readYaml('plan.yaml');
  mkdirSync(join(root, 'plan'));
  const load = { ...plan.load, requestRate: 20, warmUp: 0, durationSeconds: 1 };
  writeFileSync(join(root, 'plan/plan.yaml'), stringify({ ...plan, endpoint: { baseUrl: simulator.url }, load }));

  const { completions, parallelism, template } = readYaml('job.yaml').spec;
  expect(parallelism).toBe(completions);
  const startMs = Date.now() + 3000;
  const given = { SEED: '11', START_AT: new Date(startMs).toISOString(), API_KEY: 'from-the-secret' };
  const pod = (_: unknown, index: number) =>
    runCli(...podCommand(template.spec.containers[0], { ...given, JOB_COMPLETION_INDEX: `${index}` }, root));
  await Promise.all(Array.from({ length: completions }, pod));
  const { code } = await runCli(
    ...podCommand(readYaml('merge-job.yaml').spec.template.spec.containers[0], given, root),
  );

  expect([0, 3]).toContain(code);
  const folder = join(root, 'results/seed-11/merged');
  const summary = readJson(join(folder, 'summary.json'));
  expect(summary.shards).toBe(completions);
  expectServersCounts(summary, await simulator.stats());
  expect(Math.min(...arrivals)).toBeGreaterThanOrEqual(startMs - 5);
  expect(JSON.parse((await runCli(['summarize', folder, '--json'])).stdout)).toEqual(summary);
});
