import { execFileSync } from 'node:child_process';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempDir } from '../../core/test/support/resources.js';
import { HOSTILE, savedRun } from '../../report/test/saved.js';
import { runCli } from './support.js';

async function commandOf(folder: string) {
  const { stdout } = await runCli(['report', folder, '--format', 'markdown', '-o', '-']);
  const [, command] = /^`{3,}sh\nbench-cli (.*?)\n`{3,}$/ms.exec(stdout);
  return execFileSync('sh', ['-c', `printf '%s\\0' ${command}`], { encoding: 'utf8' })
    .split('\0')
    .slice(0, -1);
}

test('the printed command, through a shell, runs the same plan', async () => {
  const folder = join(tempDir(), 'first');
  const flags =
    'direct --simulate --request-rate 50 --arrival gamma --num-sessions 3 --osl 2 --no-ignore-eos --slo ttft=900,e2e=2000';
  const texts = ['--model', HOSTILE, '--header', 'x-a: 1, 2', '--header', 'x-b: =', '--extra-body', '{"top_p":0.5}'];
  const first = await runCli([...flags.split(' '), ...texts, '--server-metrics', '--json', '--output-dir', folder]);
  const args = await commandOf(folder);
  expect(args).not.toContain('--config');
  const again = await runCli([...args, '--json']);
  const planOf = ({ stdout }) => JSON.parse(stdout.replace(/127\.0\.0\.1:\d+/g, '')).plan;
  expect(planOf(again)).toEqual(planOf(first));
});

test('a plan that flags cannot say is repeated from its file', async () => {
  const { folder } = await savedRun({ repeat: 2 });
  expect(await commandOf(folder)).toEqual(['direct', '--config', join(folder, 'run.json')]);
});

test('prints the path of the page, and exits 2 for bad input', async () => {
  const { folder } = await savedRun();
  const path = join(folder, 'report.html');
  expect(await runCli(['report', folder])).toMatchObject({ code: 0, stdout: `${path}\n` });
  expect(existsSync(path)).toBe(true);
  expect(await runCli(['report', tempDir()])).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('has no summary.json'),
  });
  expect(await runCli(['report', folder, '--format', 'pdf'])).toMatchObject({
    code: 2,
    stderr: expect.stringMatching(/--format.*html/),
  });
});
