import { readFileSync, writeFileSync } from 'node:fs';
import { createSecureServer } from 'node:http2';
import { networkInterfaces } from 'node:os';
import { join } from 'node:path';
import { afterEach, beforeEach, describe, expect, test, vi } from 'vitest';
import { routeTo } from '../../src/endpoints/route.js';
import { listening, tempDir } from '../support/resources.js';
import { simulated, socketRun } from '../support/socket-run.js';
import { proxyTo } from './proxy.js';
import { APIS, CA_FILE, runOn, SOUND_REPLY, TLS, TLS_FILES } from './support.js';

beforeEach(() => {
  for (const name of Object.keys(process.env)) if (/_proxy$/i.test(name)) vi.stubEnv(name, undefined);
});
afterEach(() => void vi.unstubAllEnvs());

const twoChats = { workload: { isl: 100, osl: 5, numTurns: 2 }, load: { concurrency: 2, numSessions: 2 } };

describe('TLS', () => {
  test.each(APIS)('a private authority is trusted through caFile, on %s', async (api) => {
    const { summary, codes } = await socketRun({ ...twoChats, endpoint: { api, caFile: CA_FILE } }, { tls: TLS });
    expect(summary.tokens.output).toBe(20);
    expect(codes).not.toContain('insecure');
  });

  test('an unknown authority is refused before a key is sent, whatever the environment says', async () => {
    vi.stubEnv('NODE_TLS_REJECT_UNAUTHORIZED', '0');
    const onRequest = vi.fn();
    const { simulator } = await simulated({ tls: TLS, onRequest });
    await expect(runOn(simulator.url)).rejects.toThrow(/\[tls\]\n.*`endpoint.caFile`/);
    expect(onRequest).not.toHaveBeenCalled();
  });

  test('a trusted certificate for another name is refused', async () => {
    const { simulator } = await simulated({ tls: TLS });
    const run = runOn(simulator.url.replace('127.0.0.1', 'localhost'), { endpoint: { caFile: CA_FILE } });
    await expect(run).rejects.toThrow(/does not match.*\[tls\]/);
  });

  test('a CA file may have a byte order mark and CRLF', async () => {
    const caFile = join(tempDir(), 'ca.pem');
    writeFileSync(caFile, `\ufeff${readFileSync(CA_FILE, 'utf8').replaceAll('\n', '\r\n')}`);
    const { summary } = await socketRun({ ...twoChats, endpoint: { caFile } }, { tls: TLS });
    expect(summary.requests.succeeded).toBe(4);
  });

  test('a server that prefers HTTP/2 is asked in HTTP/1.1', async () => {
    const versions = new Set();
    const server = createSecureServer({ ...TLS, allowHTTP1: true }, (request, response) => {
      versions.add(request.httpVersion);
      request.resume().on('end', () => response.end(SOUND_REPLY));
    });
    const { url } = await listening(server);
    const { summary } = await runOn(url.replace('http', 'https'), { endpoint: { caFile: CA_FILE, model: 'model' } });
    expect(versions).toEqual(new Set(['1.1']));
    expect(summary.requests.succeeded).toBe(1);
  });

  test('insecure skips the checks, and is reported', async () => {
    const { summary, codes } = await socketRun({ ...twoChats, endpoint: { insecure: true } }, { tls: TLS });
    expect(summary.requests.succeeded).toBe(4);
    expect(codes).toContain('insecure');
  });

  test('the wrong scheme, or a file that is no certificate, is named', async () => {
    const [plain, secure] = [(await simulated()).simulator, (await simulated({ tls: TLS })).simulator];
    await expect(runOn(plain.url.replace('http', 'https'))).rejects.toThrow(/Try http:\/\//);
    await expect(runOn(secure.url.replace('https', 'http'))).rejects.toThrow(/has its scheme/);
    await expect(runOn(secure.url, { endpoint: { caFile: TLS_FILES.key } })).rejects.toThrow(/no PEM certificate/);
  });
});

const hasIpv6 = Object.values(networkInterfaces()).some((all) => all?.some(({ address }) => address === '::1'));

test.skipIf(!hasIpv6).each([undefined, TLS])('IPv6 works, plain and with TLS (%#)', async (tls) => {
  const { summary, received } = await socketRun({ ...twoChats, endpoint: { caFile: CA_FILE } }, { host: '::1', tls });
  expect(summary.requests.succeeded).toBe(4);
  expect(received[0].headers.host).toMatch(/^\[::1\]:\d+$/);
});

test.each([
  ['chat', '', '/v1/chat/completions'],
  ['chat', '/v1/', '/v1/chat/completions'],
  ['chat', '/v1/chat/completions', '/v1/chat/completions'],
  ['completions', '/v1', '/v1/completions'],
  ['generate', '/v1', '/generate'],
  ['generate', '/generate', '/generate'],
] as const)('%s keeps a path prefix that ends in "%s"', async (api, ending, route) => {
  const { simulator, received } = await simulated({ pathPrefix: '/team/llm' });
  await runOn(simulator.url + ending, { endpoint: { api } });
  expect(received.map(({ path }) => path)).toEqual([`/team/llm${route}`]);
});

describe.each([
  ['http', undefined, 'POST http://llm.test/v1/chat/completions', 'http-407'],
  ['https', TLS, 'CONNECT llm.test:443', 'proxy-refused'],
])('a proxy for %s', (scheme, tls, line, refusal) => {
  const variable = `${scheme.toUpperCase()}_PROXY`;
  const options = { ...twoChats, endpoint: { caFile: CA_FILE } };

  test('is used and named, without its password', async () => {
    const { simulator, received } = await simulated({ tls });
    const proxy = await proxyTo(simulator.url, 'p@ss-word');
    vi.stubEnv(variable, proxy.url.replace('//', '//me:p%40ss-word@'));
    const { summary } = await runOn(`${scheme}://llm.test`, options);
    expect(summary.tokens.output).toBe(20);
    expect(proxy.seen).toContain(line);
    expect(received[0].headers.host).toBe('llm.test');
    if (tls) expect(received[0].headers).not.toHaveProperty('proxy-authorization');
    expect(summary.verdict.findings).toContainEqual({ code: 'proxy', message: expect.stringContaining(proxy.url) });
    expect(JSON.stringify(summary)).not.toContain('ss-word');
    await vi.waitFor(() => expect(proxy.sockets.size).toBe(0), 60_000);
  });

  test('may be a bare host and port, and its refusal is named', async () => {
    const proxy = await proxyTo((await simulated({ tls })).simulator.url, 'secret');
    vi.stubEnv(variable, `127.0.0.1:${proxy.port}`);
    await expect(runOn(`${scheme}://llm.test`, options)).rejects.toMatchObject({
      reason: refusal,
      message: expect.stringMatching(/through the proxy.*\n.*NO_PROXY/),
    });
  });

  test('is never used for loopback', async () => {
    const { simulator } = await simulated({ tls });
    const proxy = await proxyTo(simulator.url);
    vi.stubEnv(variable, proxy.url);
    const { summary, codes } = await runOn(simulator.url, options);
    expect([summary.requests.succeeded, proxy.seen, codes.includes('proxy')]).toEqual([4, [], false]);
  });
});

test.each([
  ['llm.test', 'http://llm.test', false],
  ['other.test, llm.test', 'http://a.llm.test', false],
  ['.llm.test', 'http://llm.test', false],
  ['llm.test', 'http://myllm.test', true],
  ['llm.test:81', 'http://llm.test:82', true],
  ['*', 'http://llm.test', false],
  ['10.0.0.0/8', 'http://10.1.2.3', false],
  ['10.0.0.0/16,bad/99,10.0.0.0/99', 'http://10.1.2.3', true],
  ['fd00::/8', 'http://[fd12::1]', false],
])('with NO_PROXY=%s, the route to %s has a proxy: %s', (exempt, url, hasProxy) => {
  vi.stubEnv('HTTP_PROXY', 'http://127.0.0.1:9');
  vi.stubEnv('NO_PROXY', exempt);
  expect(routeTo(new URL(url), {}).proxy !== undefined).toBe(hasProxy);
});
