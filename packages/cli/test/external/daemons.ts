import { execFile, spawn } from 'node:child_process';
import { once } from 'node:events';
import { promisify } from 'node:util';
import { onTestFinished } from 'vitest';
import { freePort } from '../../../experiments/src/managed-server.js';

export async function freePorts(count: number) {
  const ports = new Set<number>();
  while (ports.size < count) ports.add(await freePort());
  return [...ports];
}

/** Starts a program that stays in the foreground, and ends it with the test. Its output is shown if the test fails. */
export async function startDaemon(program: string, args: string[], env = process.env) {
  const child = spawn(program, args, { env, stdio: ['ignore', 'pipe', 'pipe'] });
  let output = '';
  for (const stream of [child.stdout, child.stderr])
    stream.on('data', (text) => (output = (output + text).slice(-3000)));
  await once(child, 'spawn');
  const closed = once(child, 'close');
  const stop = async () => {
    child.kill('SIGTERM');
    await closed;
    return output;
  };
  onTestFinished(async ({ task }) => {
    await stop();
    if (task.result?.state === 'fail') process.stderr.write(`${program}:\n${output}\n`);
  });
  return { pid: child.pid, stop, output: () => output };
}

/** Resolves with the program's output, and rejects if it fails. */
export function output(
  program: string,
  args: string[],
  { input = '', ...options }: { input?: string; env?: NodeJS.ProcessEnv; cwd?: string } = {},
) {
  const running = promisify(execFile)(program, args, { timeout: 90_000, ...options });
  running.child.stdin?.end(input || undefined);
  return running.then(({ stdout }) => stdout);
}
