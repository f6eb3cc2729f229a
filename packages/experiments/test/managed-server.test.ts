import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { createServer } from 'node:net';
import { join } from 'node:path';
import { expect, onTestFinished, test, vi } from 'vitest';
import { callServer, endpointSchema, PlanError, targetOf } from '../../core/src/index.js';
import { tempDir } from '../../core/test/support/resources.js';
import { freePort, withManagedServer } from '../src/managed-server.js';
import { commandText } from '../src/server-log.js';

const LISTEN = `require('node:http').createServer((request, response) => {
  if (request.url === '/die') process.exit(7);
  response.end(JSON.stringify(process.argv.slice(2)));
}).listen(Number(process.argv[1]), '127.0.0.1'); setTimeout(process.exit, 60000);`;
const STUBBORN = `process.on('SIGTERM', () => {}); ${LISTEN}`;
/** The process that listens is a child of the one that we start, as with a launcher script. */
const launcherOf = (script: string) =>
  `require('node:child_process').spawn(process.execPath, ['-e', ${JSON.stringify(script)}, process.argv[1]])`;

async function serverOf(script: string, ...args: string[]) {
  const port = await freePort();
  const target = targetOf(endpointSchema.parse({ baseUrl: `http://127.0.0.1:${port}` }));
  const isUp = () =>
    callServer(target, '/').then(
      () => true,
      () => false,
    );
  return { port, isUp, target, command: [process.execPath, '-e', script, '--', String(port), ...args] };
}

test('arguments arrive as given, and the server is gone afterwards', async () => {
  const server = await serverOf(LISTEN, 'two words', '$HOME;*');
  const { body } = await withManagedServer(server, () => callServer(server.target, '/'));
  expect(JSON.parse(body)).toEqual(['two words', '$HOME;*']);
  expect(await server.isUp()).toBe(false);
});

test('ends a child that ignores SIGTERM, also when the work fails', async () => {
  const server = await serverOf(launcherOf(STUBBORN));
  const failing = withManagedServer({ ...server, stopTimeoutSeconds: 0.2 }, () => Promise.reject(new Error('mine')));
  await expect(failing).rejects.toThrow('mine');
  expect(await server.isUp()).toBe(false);
});

test('an early exit is reported with the end of the log, without keys or colours', async () => {
  const script = `for (let i = 0; i < 50; i++) console.error('line', i);
    process.stderr.write('\\x1b[31mno memory\\x1b[0m ' + process.argv[3] + ' ' + process.env.HF_TOKEN); process.exitCode = 3`;
  const logFile = join(tempDir(), 'logs', 'server.log');
  const server = { ...(await serverOf(script, '--api-key', 'sk-abcdef')), env: { HF_TOKEN: 'hf_abcdef' }, logFile };
  const error = await withManagedServer(server, async () => {}).catch((thrown) => thrown);
  expect(error.message).toMatch(/code 3 before it was ready.*\n {2}line 31\n[\s\S]*no memory REDACTED REDACTED$/);
  expect(readFileSync(logFile, 'utf8')).toMatch(/^line 0\n[\s\S]*no memory REDACTED REDACTED\n$/);
});

test('a death under load is the error, whatever the work made of it', async () => {
  const server = await serverOf(LISTEN);
  const run = withManagedServer(server, (died) =>
    Promise.allSettled([once(died, 'abort'), callServer(server.target, '/die')]),
  );
  await expect(run).rejects.toThrow('exited with code 7 under load');
});

test('the wait for health has a deadline, and can be interrupted', async () => {
  const server = await serverOf('setTimeout(() => {}, 60000)');
  const work = vi.fn();
  await expect(withManagedServer({ ...server, startTimeoutSeconds: 0.3 }, work)).rejects.toThrow(/not ready within/);
  const stop = new AbortController();
  setTimeout(() => stop.abort(), 200);
  await expect(withManagedServer({ ...server, signal: stop.signal }, work)).rejects.toMatchObject({
    name: 'AbortError',
  });
  expect(work).not.toHaveBeenCalled();
});

test('refuses a port that is taken, and a program that is missing', async () => {
  const server = await serverOf(LISTEN);
  await expect(withManagedServer({ ...server, command: ['node server.js'] }, vi.fn())).rejects.toThrow(/no shell/);
  const other = createServer((socket) => socket.destroy()).listen(server.port, '127.0.0.1');
  onTestFinished(() => void other.close());
  await once(other, 'listening');
  await expect(withManagedServer({ ...server, startTimeoutSeconds: 0.2 }, vi.fn())).rejects.toThrow(PlanError);
  expect(await freePort(server.port)).toBeGreaterThan(server.port);
});

test('the server does not outlive a SIGKILL of the process that started it', { timeout: 40_000 }, async () => {
  const server = await serverOf(launcherOf(STUBBORN));
  const built = new URL('../../../dist/experiments/src/managed-server.js', import.meta.url);
  const script = `const { withManagedServer } = await import(${JSON.stringify(built)});
    await withManagedServer(${JSON.stringify(server)}, () => new Promise(() => console.log('up')));`;
  const owner = spawn(process.execPath, ['--input-type=module', '-e', script]);
  await once(owner.stdout, 'data');
  expect(await server.isUp()).toBe(true);
  owner.kill('SIGKILL');
  await vi.waitFor(async () => expect(await server.isUp()).toBe(false), { timeout: 30_000, interval: 200 });
});

test('a command is shown quoted and without keys', () => {
  expect(commandText(['serve', '--api-key', 'k1', '--hf-token=k2', '--max-total-tokens', '9', "it's"])).toBe(
    "serve --api-key REDACTED --hf-token=REDACTED --max-total-tokens 9 'it'\\''s'",
  );
});
