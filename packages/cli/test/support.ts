import { spawn } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { onTestFinished, vi } from 'vitest';
import { tempDir } from '../../core/test/support/resources.js';

export const BIN = fileURLToPath(new URL('../../../dist/cli/src/bin.js', import.meta.url));

/** Starts the built command line, in a folder of its own and with no key or proxy from the environment. */
export function startCli(args: string[], { cwd = tempDir(), env = {} } = {}) {
  const inherited = Object.entries(process.env).filter(([name]) => !/^(OPENAI_API_KEY|\w+_proxy)$/i.test(name));
  const child = spawn(process.execPath, [BIN, ...args], { cwd, env: { ...Object.fromEntries(inherited), ...env } });
  onTestFinished(() => void child.kill('SIGKILL'));
  const output = { stdout: '', stderr: '' };
  for (const name of ['stdout', 'stderr'] as const) {
    child[name].setEncoding('utf8').on('data', (text) => {
      output[name] += text;
    });
  }
  const ended = new Promise<{ code: number | null; stdout: string; stderr: string; cwd: string }>((resolve) =>
    child.on('close', (code) => resolve({ code, ...output, cwd })),
  );
  return { child, output, ended };
}

export const runCli = (...args: Parameters<typeof startCli>) => startCli(...args).ended;

/** Catches what this process writes to a stream until the test ends, and gives a way to read it. */
export function capture(name: 'stdout' | 'stderr') {
  const write = vi.spyOn(process[name], 'write').mockReturnValue(true);
  onTestFinished(() => write.mockRestore());
  return () => write.mock.calls.map(([text]) => text).join('');
}
