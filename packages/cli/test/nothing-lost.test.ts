import { execFile } from 'node:child_process';
import { appendFileSync, existsSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { tempDir } from '../../core/test/support/resources.js';
import { simulated } from '../../core/test/support/socket-run.js';
import { BIN, runCli, startCli } from './support.js';

const until = (check: () => unknown) => vi.waitUntil(check, { timeout: 60_000, interval: 20 });
const linesOf = (path: string) => (existsSync(path) ? readFileSync(path, 'utf8').split('\n').slice(0, -1) : []);
const direct = (url: string, folder: string, flags: string) => [
  ...['direct', '-u', url, '--output-dir', folder],
  ...`--isl 40 --osl 5 --warm-up 0 ${flags}`.split(' '),
];

/** Runs the command line under a limit of the shell's `ulimit`. */
const runLimited = (limit: string, args: string[]) =>
  new Promise<{ code: unknown; stdout: string; stderr: string }>((resolve) =>
    execFile(
      'sh',
      ['-c', `ulimit ${limit} && exec "$@"`, 'sh', process.execPath, BIN, ...args],
      (error, stdout, stderr) => resolve({ code: error?.code ?? 0, stdout, stderr }),
    ),
  );

test.each([
  ['SIGINT', 1],
  ['SIGTERM', 2],
] as const)('%s stops dispatch, waits for replies and saves, on %i thread(s)', async (signal, workers) => {
  const { simulator, received } = await simulated({ ttftMs: 400 });
  const folder = tempDir();
  const run = startCli(direct(simulator.url, folder, `--concurrency 4 --duration 600 --grace 60 --workers ${workers}`));
  await until(() => received.length >= 4);
  run.child.kill(signal);
  const { code, stdout } = await run.ended;
  expect([code, stdout]).toEqual([130, expect.stringContaining('The run was interrupted.')]);
  expect(JSON.parse(readFileSync(join(folder, 'summary.json'), 'utf8'))).toMatchObject({
    outcome: 'interrupted',
    partial: false,
    requests: { succeeded: received.length, sent: received.length },
  });
  expect(linesOf(join(folder, 'records.jsonl'))).toHaveLength(received.length);
});

test.each(['SIGINT', 'SIGTERM'] as const)('a second %s cancels the rest, and still saves', async (signal) => {
  const { simulator, received } = await simulated({ faults: [{ kind: 'stall' }] });
  const folder = tempDir();
  const run = startCli(direct(simulator.url, folder, '--concurrency 3 --duration 600 --grace 600 --json'));
  await until(() => received.length === 3);
  run.child.kill(signal);
  await until(() => run.output.stderr.includes('Stopping'));
  await sleep(100);
  run.child.kill(signal);
  const { code, stdout } = await run.ended;
  expect([code, JSON.parse(stdout).requests.unfinished]).toEqual([130, 3]);
  expect(readFileSync(join(folder, 'summary.json'), 'utf8')).toBe(stdout);
});

test('Ctrl-C ends checks that get no answer', async () => {
  const { simulator, checks } = await simulated({ faults: [{ kind: 'never-answer', duringChecks: true }] });
  const run = startCli(direct(simulator.url, tempDir(), '--concurrency 1 --duration 600'));
  await until(() => checks.length > 0);
  run.child.kill('SIGINT');
  expect((await run.ended).code).toBe(130);
});

test('after kill -9, summarize rebuilds a partial summary from what was saved', async () => {
  const { simulator } = await simulated({ ttftMs: 20 });
  const folder = tempDir();
  const records = join(folder, 'records.jsonl');
  const run = startCli(direct(simulator.url, folder, '--concurrency 2 --duration 600'));
  await until(() => linesOf(records).length >= 10);
  run.child.kill('SIGKILL');
  await run.ended;
  const saved = linesOf(records).length;
  for (const name of ['records', 'timeline']) appendFileSync(join(folder, `${name}.jsonl`), '{"cut":"sho');

  const { code, stdout } = await runCli(['summarize', folder, '--json']);
  const summary = JSON.parse(stdout);
  expect([code, summary.partial, summary.outcome]).toEqual([0, true, 'interrupted']);
  expect([summary.requests.succeeded, summary.latencyMs.ttft.count]).toEqual([saved, saved]);
  expect(summary.verdict.findings.map(({ code }) => code)).toContain('partial');
  expect(readFileSync(join(folder, 'summary.json'), 'utf8')).toBe(stdout);
});

test('a folder that cannot be written, or that holds a run, is refused before any request', async () => {
  const onRequest = vi.fn();
  const { simulator } = await simulated({ onRequest });
  const [folder, full] = [tempDir(), tempDir()];
  writeFileSync(join(folder, 'records.jsonl'), 'mine');
  const argsFor = (path: string) => direct(simulator.url, path, '--concurrency 1 --num-sessions 1');
  expect(await runCli(argsFor(join(folder, 'records.jsonl', 'run')))).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/Cannot write to .*--output-dir/),
  });
  expect(await runCli(argsFor(folder))).toMatchObject({ code: 2, stderr: expect.stringContaining('already holds') });
  expect(await runLimited('-f 0', argsFor(join(full, 'a', 'b')))).toMatchObject({ code: 2 });
  expect([readFileSync(join(folder, 'records.jsonl'), 'utf8'), readdirSync(full)]).toEqual(['mine', []]);
  expect(onRequest).not.toHaveBeenCalled();
});

test('a disk that fills in mid-run still gives the whole report, and exit 1', async () => {
  const { simulator } = await simulated();
  const folder = tempDir();
  const { code, stdout } = await runLimited(
    '-f 40',
    direct(simulator.url, folder, '--concurrency 8 --num-sessions 200'),
  );
  expect([code, stdout]).toEqual([1, expect.stringMatching(/200 succeeded.*not-saved: .*EFBIG/s)]);
  const rebuilt = await runCli(['summarize', folder, '--json']);
  expect(JSON.parse(rebuilt.stdout).partial).toBe(true);
});

test.each([
  ['localhost', 1],
  ['127.0.0.1', 2],
])('running out of descriptors is named as our fault (%s, %i thread(s))', async (host, workers) => {
  const { simulator } = await simulated({ ttftMs: 500, maxBatch: 200 });
  const flags = `--concurrency 200 --num-sessions 200 --workers ${workers} --json`;
  const { stdout } = await runLimited('-n 150', direct(simulator.url.replace('127.0.0.1', host), tempDir(), flags));
  const { failures, verdict } = JSON.parse(stdout);
  expect(Object.keys(failures)).toEqual(['client-out-of-files']);
  expect(verdict.findings).toContainEqual(expect.objectContaining({ code: 'client-limit', invalidates: true }));
});
