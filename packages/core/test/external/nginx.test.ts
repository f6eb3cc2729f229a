import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { chmodSync, existsSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { freePort } from '../../../experiments/src/managed-server.js';
import { tempDir } from '../support/resources.js';
import { simulated } from '../support/socket-run.js';
import { APIS, CA_FILE, runOn, TLS_FILES } from '../wire/support.js';

/** Starts nginx from PATH, with TLS and a path prefix, in front of a server. */
async function nginxBefore(upstream: string, directives: string) {
  const [folder, port] = [tempDir(), await freePort()];
  chmodSync(folder, 0o755);
  const temps = ['client_body', 'proxy', 'fastcgi', 'uwsgi', 'scgi'].map((name) => `${name}_temp_path ${name};`);
  const config = `daemon off; master_process off; pid nginx.pid; events {}
    http {
      access_log off; ${temps.join(' ')}
      server {
        listen 127.0.0.1:${port} ssl; ssl_certificate ${TLS_FILES.cert}; ssl_certificate_key ${TLS_FILES.key};
        location /llm/ { proxy_pass ${upstream}/; ${directives} }
      }
    }`;
  writeFileSync(join(folder, 'nginx.conf'), config);
  const child = spawn('nginx', ['-p', folder, '-c', 'nginx.conf', '-e', 'error.log'], { stdio: 'inherit' });
  await once(child, 'spawn');
  const closed = once(child, 'close');
  onTestFinished(async () => {
    child.kill('SIGKILL');
    await closed;
  });
  await vi.waitUntil(() => existsSync(join(folder, 'nginx.pid')), 30_000);
  return `https://127.0.0.1:${port}/llm`;
}

const load = { concurrency: 2, numSessions: 4 };

describe.each(APIS)('%s', (api) => {
  const endpoint = { api, caFile: CA_FILE };

  test.each([
    ['off', 'proxy_buffering off;', 20, false],
    ['on, and short replies', 'proxy_buffering on;', 12, true],
    ['on, and replies of several buffers', 'proxy_buffering on;', 100, true],
  ])('with buffering %s', async (_name, directives, osl, isBuffered) => {
    const { simulator } = await simulated({ itlMs: 10, incremental: true });
    const url = await nginxBefore(simulator.url, directives);
    const { summary, codes } = await runOn(url, { endpoint, load, workload: { isl: 400, osl, numTurns: 2 } });
    const { inputTokens, outputTokens } = await simulator.stats();
    expect(summary).toMatchObject({ requests: { succeeded: 8 }, tokens: { input: inputTokens, output: outputTokens } });
    expect(codes.includes('buffered-replies')).toBe(isBuffered);
  });
});

const endpoint = { caFile: CA_FILE };

test.each([
  ['reset-before-response', '', 'http-502'],
  ['never-answer', 'proxy_read_timeout 1s;', 'http-504'],
  ['reset-mid-stream', 'proxy_buffering off; proxy_http_version 1.1;', 'connection-closed'],
  ['close-without-finish', '', 'truncated'],
] as const)('%s behind nginx (%s) is %s', async (kind, directives, reason) => {
  const { simulator, received } = await simulated({ faults: [{ kind }] });
  const { summary } = await runOn(await nginxBefore(simulator.url, directives), { endpoint });
  expect([summary.failures, received.length]).toEqual([{ [reason]: 1 }, 1]);
});

test('a prompt over the body limit is 413', async () => {
  const url = await nginxBefore((await simulated()).simulator.url, '');
  const { summary } = await runOn(url, { endpoint, workload: { isl: 900_000, osl: 1 } });
  expect(summary.failureSamples).toEqual({ 'http-413': expect.stringContaining('Too Large') });
});
