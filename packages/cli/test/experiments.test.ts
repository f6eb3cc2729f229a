import { copyFileSync, existsSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test, vi } from 'vitest';
import { tempDir } from '../../core/test/support/resources.js';
import { BIN, runCli, startCli } from './support.js';

const configOf = (name) => fileURLToPath(new URL(`../../../bench-configs/experiments/${name}.yaml`, import.meta.url));
const words = (text) => text.split(' ');
const SMALL = words('--isl 20 --osl 2 --num-sessions 4 --warm-up 0');

test('a sweep prints intervals, and compares with itself', async () => {
  const { code, stdout, cwd } = await runCli([
    'sweep',
    '--config',
    configOf('concurrency-sweep'),
    ...SMALL,
    '--output-dir',
    'a',
  ]);
  expect([0, 3]).toContain(code);
  for (const users of [4, 16, 64]) expect(stdout).toMatch(new RegExp(`^concurrency=${users} +[\\d.,]+ ±`, 'm'));
  copyFileSync(join(cwd, 'a/experiment.json'), join(cwd, 'kept.json'));
  const same = await runCli(words('compare kept.json a --tolerance 2%'), { cwd });
  expect(same.code).toBe(code);
  expect(same.stdout).toMatch(/concurrency=16 +Baseline \(3\) +Candidate \(3\)/);
  const other = await runCli(words('compare a/runs/point-1-repeat-1 a/runs/point-2-repeat-1'), { cwd });
  expect([other.code, other.stderr]).toEqual([2, expect.stringMatching(/load.concurrency \(4 against 16\).*--force/)]);
});

test('a dry run shows the command of each server', async () => {
  const { stdout } = await runCli(['sweep', '--config', configOf('llama-server-slots'), '--dry-run', '--json']);
  expect(JSON.parse(stdout)).toMatchObject({
    runs: 18,
    commands: [expect.stringMatching(/-np 1$/), expect.stringMatching(/-np 4$/)],
  });
});

test('a managed sweep that is killed leaves no server, and resumes where it was', async () => {
  const cwd = tempDir();
  const args = (more) => [
    ...words(`sweep --concurrency 1 --repeats 1 --output-dir out --json --server-setting ttft=1,400${more}`),
    ...SMALL,
    ...['--', process.execPath, BIN, ...words('simulate --port {port} --ttft-ms {ttft}')],
  ];
  const { child, ended } = startCli(args(''), { cwd });
  const manifest = join(cwd, 'out/runs/point-2-repeat-1/run.json');
  const { plan } = await vi.waitFor(() => JSON.parse(readFileSync(manifest, 'utf8')), { timeout: 60_000 });
  child.kill('SIGKILL');
  await ended;
  await vi.waitFor(() => expect(fetch(`${plan.endpoint.baseUrl}/health`)).rejects.toThrow(), { timeout: 30_000 });
  const { stdout, stderr } = await runCli(args(' --resume'), { cwd });
  expect(stderr).toContain('[1/2] ttft=1: kept from before');
  expect(JSON.parse(stdout).points.map(({ runs }) => runs[0].summary.requests.succeeded)).toEqual([4, 4]);
  expect(existsSync(join(cwd, 'out/runs/point-1-repeat-1-attempt-2'))).toBe(false);
}, 120_000);

test('a search that nothing can meet says so', async () => {
  const { code, stdout } = await runCli(words('search --simulate --slo ttft=1 --concurrency 1 --osl 2 --duration 0.2'));
  expect([3, 4]).toContain(code);
  expect(stdout).toContain('No load that was tried met ttft ≤ 1 ms for 99.0% of requests.');
});

test.each([
  ['sweep --simulate --concurrency 1,x --duration 1', '--concurrency: expected a number, not "x"'],
  ['sweep --simulate --concurrency 1 --isl 2,000 --duration 1', 'commas separate values'],
  ['sweep --simulate --concurrency 1 --duration 1 --resume', 'as --output-dir'],
  ['sweep --concurrency 1 --duration 1 --server-setting a=1,2', 'command after --'],
  ['search --simulate', 'A search needs --slo'],
  ['compare a b --tolerance 5', 'such as 5% or 0.05'],
])('%s is a usage error', async (line, message) => {
  const { code, stderr } = await runCli(words(line));
  expect([code, stderr]).toEqual([2, expect.stringContaining(message)]);
});
