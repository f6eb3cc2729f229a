import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { connect } from 'node:net';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { expect, test, vi } from 'vitest';
import { listening, tempDir } from '../../core/test/support/resources.js';
import { runCli, startCli } from './support.js';

vi.setConfig({ testTimeout: 120_000 });

function folderWithPrompts() {
  const cwd = tempDir();
  writeFileSync(join(cwd, 'prompts.jsonl'), '{"prompt": "one"}\n{"prompt": "two"}\n');
  return cwd;
}

const sweep = (flags: string) => `spec-sweep --workloads prompts.jsonl ${flags}`.split(' ');

const isListening = (port: number) =>
  new Promise((resolve) => {
    const socket = connect(port, '127.0.0.1', () => resolve(Boolean(socket.destroy())));
    socket.on('error', () => resolve(false));
  });

test('a simulated sweep survives Ctrl-C, resumes, and finds the acceptance length', async () => {
  const cwd = folderWithPrompts();
  const args = sweep(
    '--simulate --concurrencies 2 --num-samples 2 --min-warmup-generation-turns 0 --max-new-tokens 128 --output-dir out',
  );
  const first = startCli(args, { cwd });
  first.child.stderr.on('data', () => {
    if (!first.child.killed && /\[2\/2\][\s\S]*Warming/.test(first.output.stderr)) first.child.kill('SIGINT');
  });
  const stopped = await first.ended;
  expect(stopped.code).toBe(130);
  expect(stopped.stdout).toContain('Baseline: output tok/s');
  const ports = [...stopped.stderr.matchAll(/--port (\d+)/g)].map(([, port]) => Number(port));
  expect(await Promise.all(ports.map(isListening))).toEqual([false, false]);

  const { code, stdout, stderr } = await runCli([...args, '--resume', '--csv-output', 'new/table.csv'], { cwd });
  expect([0, 3]).toContain(code);
  expect(stderr.match(/^Starting/gm)).toHaveLength(1);
  expect(stdout).toMatch(/MTP steps=3: speed-up\ntp\\conc +2\n-+\n8 +\d\.\d{3}/);
  expect(stdout).toContain('The server was the simulator');
  const csv = readFileSync(join(cwd, 'new/table.csv'), 'utf8');
  expect(stdout).toContain(csv);
  const [, mtp] = parse<Record<string, string>>(csv, { columns: true });
  expect(Math.abs(Number(mtp?.accept_length_mean_this_conc) / 2.952 - 1)).toBeLessThan(0.02);
  expect((await runCli(['spec-sweep', '--aggregate', 'out'], { cwd })).stdout).toContain(csv);
});

test('a simulated sweep with no dataset makes up its prompts, says so, and downloads nothing', async () => {
  const { url } = await listening(createServer((_request, response) => response.writeHead(404).end()));
  const env = { HF_ENDPOINT: url, TURNPACE_GITHUB_ENDPOINT: url, XDG_CACHE_HOME: tempDir() };
  const flags = '--simulate --skip-baseline --concurrencies 2 --num-samples 2';
  const { code, stdout, stderr } = await runCli(['spec-sweep', ...flags.split(' ')], { env });
  expect([0, 3], stderr).toContain(code);
  expect(stdout).toContain('maxNewTokens=128');
  expect(stdout).toContain('== made-up-prompts ==');
  expect(stdout).toContain('The prompts were made up. Give --workloads');
});

test('failed jobs are reported, exit 1, and leave no key behind', async () => {
  const command = JSON.stringify(['/bin/sh', '-c', 'echo "$@"; exit 1']);
  const args = [...sweep('--tokenizer cl100k_base --concurrencies 1 --output-dir out'), '--launch-command', command];
  const { code, stdout, stderr, cwd } = await runCli([...args, '--', '--api-key', 'sk-hidden'], {
    cwd: folderWithPrompts(),
  });
  expect(code).toBe(1);
  expect(stdout).toMatch(/failed: mtp_s3 .*exited with code 1[\s\S]*N\/A/);
  const files = ['experiment.json', 'results.csv', 'logs/baseline-tp8-prompts.jsonl-c1-r1.log'];
  for (const text of [stdout, stderr, ...files.map((file) => readFileSync(join(cwd, 'out', file), 'utf8'))]) {
    expect(text).toContain('REDACTED');
    expect(text).not.toContain('sk-hidden');
  }
});

test('a dry run prints a command for each job', async () => {
  const flags =
    '--dry-run --top-k -1 --spec-modes MTP --mtp-num-steps 2,4 --skip-baseline --trust-remote-code --model-args=';
  const { code, stdout } = await runCli(sweep(`${flags} -- --page-size 64`), { cwd: folderWithPrompts() });
  expect(code).toBe(0);
  expect(stdout.match(/^SGLANG.* --trust-remote-code .*--page-size 64 --host/gm)).toHaveLength(4);
  expect(stdout).not.toContain('--dtype');
});

test.each([
  ['--mtp-num-steps three', '--mtp-num-steps: expected a number'],
  ['--enable-thinking --disable-thinking', 'not both'],
  ['--server-args --page-size', 'write --server-args=VALUE'],
  ['--launch-command "python3"', 'no shell reads them'],
])('%s is a usage error', async (flags, message) => {
  expect(await runCli(sweep(flags))).toMatchObject({ code: 2, stderr: expect.stringContaining(message) });
});
