import { execFileSync } from 'node:child_process';
import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { requiredVariable } from '../../../core/test/support/llama-server.js';
import { tempDir } from '../../../core/test/support/resources.js';
import { runCli, startCli } from '../support.js';

test('a sweep over two llama-server settings is killed halfway, resumes, and leaves no process', async () => {
  const cwd = tempDir();
  const alias = `sweep-${process.pid}-${Date.now()}`;
  const servers = () =>
    execFileSync('ps', ['-eo', 'args'], { encoding: 'utf8' })
      .split('\n')
      .filter((line) => line.startsWith('llama-server') && line.includes(alias));
  const args = (more) => [
    ...`sweep --concurrency 1,2 --repeats 1 --isl 50 --osl 8 --num-sessions 4 --warm-up 0 --json${more}`.split(' '),
    ...'--output-dir out --server-setting slots=1,2 -- llama-server'.split(' '),
    ...`--alias ${alias} --host 127.0.0.1 --port {port} -c 2048 -np {slots} -t 1 --offline -m`.split(' '),
    requiredVariable('TURNPACE_TEST_MODEL'),
  ];

  const { child, output, ended } = startCli(args(''), { cwd });
  await vi.waitFor(
    () =>
      expect([output.stderr, servers()]).toEqual([
        expect.stringContaining('[3/4]'),
        [expect.stringContaining('-np 2')],
      ]),
    { timeout: 180_000, interval: 20 },
  );
  child.kill('SIGKILL');
  await ended;
  await vi.waitFor(() => expect(servers()).toEqual([]), { timeout: 30_000 });

  const { stdout, stderr } = await runCli(args(' --resume'), { cwd });
  expect(stderr).toMatch(/\[1\/4\].*kept from before\n\[2\/4\].*kept from before/);
  expect(JSON.parse(stdout).points.map(({ runs }) => runs[0].summary.requests.succeeded)).toEqual([4, 4, 4, 4]);
  expect(readdirSync(join(cwd, 'out/runs')).filter((name) => /^point-[12]-/.test(name))).toHaveLength(2);
  expect(servers()).toEqual([]);
}, 400_000);
