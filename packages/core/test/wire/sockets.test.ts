import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { once } from 'node:events';
import { createServer } from 'node:http';
import { setTimeout as sleep } from 'node:timers/promises';
import { expect, onTestFinished, test, vi } from 'vitest';
import { networkFailure } from '../../src/endpoints/failures.js';
import { listening } from '../support/resources.js';
import { type Answer, conversationOf, DONE, delta, finish, handWritten, runOn, SOUND_REPLY } from './support.js';

const TOKEN = delta({ content: 'a' });
const chunk = (text: string) => `${text.length.toString(16)}\r\n${text}\r\n`;
const raw =
  (bytes: string): Answer =>
  (response) =>
    response.socket?.end(bytes);
const OK = 'HTTP/1.1 200 OK\r\n';
const CHUNKED = 'transfer-encoding: chunked\r\n\r\n';

const pingForever =
  (start: string): Answer =>
  async (response) => {
    for (response.write(start); !response.destroyed; await sleep(50)) response.write(': ping\n\n');
  };

test.each([
  ['a close in mid-chunk', raw(`${OK}${CHUNKED}${chunk(TOKEN)}40\r\ndata`), 'connection-closed', /closed/],
  [
    'the same with Connection: close',
    raw(`${OK}connection: close\r\n${CHUNKED}${chunk(TOKEN)}`),
    'connection-closed',
    /closed/,
  ],
  ['a body under its length', raw(`${OK}content-length: 999\r\n\r\n${TOKEN}`), 'connection-closed', /closed/],
  ['an unframed body that just stops', raw(`HTTP/1.0 200 OK\r\n\r\n${TOKEN}`), 'truncated', /no finish reason/],
  ['another protocol', raw('SSH-2.0-server\r\n'), 'bad-http', /HTTP\/1.1/],
  ['a bad chunk size', raw(`${OK}${CHUNKED}${chunk(TOKEN)}zz\r\n`), 'bad-http', /HTTP\/1.1/],
  ['endless headers', raw(`${OK}x: ${'y'.repeat(100_000)}\r\n\r\n`), 'bad-http', /Overflow/],
  [
    'an error whose body breaks off',
    raw('HTTP/1.1 502 X\r\ncontent-length: 99\r\n\r\nupstream'),
    'http-502',
    /upstream/,
  ],
  ['plain text', (response) => response.end('no healthy upstream'), 'truncated', /no healthy upstream/],
  ['an empty body', (response) => response.end(), 'truncated', /empty/],
  [
    'deeply nested JSON',
    (response) => response.writeHead(500).end('['.repeat(30_000) + ']'.repeat(30_000)),
    'http-500',
    /HTTP 500/,
  ],
  [
    'a cause beside a title',
    (response) => response.writeHead(400).end('{"error":"Bad Request","message":"too long"}'),
    'http-400',
    /Bad Request: too long/,
  ],
  [
    'a cause in param',
    (response) => response.writeHead(400).end('{"error":{"message":"Unsupported","param":"temperature"}}'),
    'http-400',
    /Unsupported.*temperature/,
  ],
] as [string, Answer, string, RegExp][])('%s', async (_name, answer, reason, sample) => {
  const server = await handWritten(answer);
  const { summary } = await runOn(server.url);
  expect(summary.failureSamples).toEqual({ [reason]: expect.stringMatching(sample) });
  expect(server.bodies).toHaveLength(1);
});

test.each([
  ['a body that ends with its connection', raw(`HTTP/1.0 200 OK\r\n\r\n${SOUND_REPLY}`)],
  ['Connection: close', raw(`${OK}connection: close\r\n${CHUNKED}${chunk(SOUND_REPLY)}0\r\n\r\n`)],
  ['early hints', raw(`HTTP/1.1 103 Early Hints\r\n\r\nHTTP/1.0 200 OK\r\n\r\n${SOUND_REPLY}`)],
  ['a close after the finish reason', raw(`${OK}${CHUNKED}${chunk(SOUND_REPLY.replace(DONE, ''))}`)],
] as [string, Answer][])('%s is a success', async (_name, answer) => {
  const server = await handWritten(answer);
  const { summary } = await runOn(server.url, { workload: conversationOf('one', 'two') });
  expect(summary.requests).toMatchObject({ succeeded: 2, failed: 0 });
  expect(JSON.parse(server.bodies[1]).messages[1].content).toBe('a b');
});

test('a reset in mid-stream stays a failure, on a reused socket too', async () => {
  const server = await handWritten(async (response) => {
    if (server.bodies.length === 1) return response.end(SOUND_REPLY);
    response.write(TOKEN);
    await sleep(50);
    response.socket?.resetAndDestroy();
  });
  const { summary } = await runOn(server.url, { workload: conversationOf('one', 'two') });
  expect(summary.requests).toMatchObject({ succeeded: 1, failed: 1, resends: 0 });
  expect(Object.keys(summary.failures)).toEqual([expect.stringMatching(/^connection-(reset|closed)$/)]);
});

/** Drops the request whose last message is "drop", the first time that it comes. */
function droppingOnce(answer: Answer = (response) => response.end(SOUND_REPLY)) {
  let hasDropped = false;
  return handWritten((response, request, body) => {
    if (hasDropped || JSON.parse(body).messages.at(-1).content !== 'drop') return answer(response, request, body);
    hasDropped = true;
    response.socket?.resetAndDestroy();
  });
}
const after = (delayMs: number, text: string) => ({ text, delayMs, maxTokens: 20 });

test('a request dropped sooner than the server is known to keep a socket is a failure', async () => {
  const server = await droppingOnce();
  const workload = [{ turns: [after(0, 'one'), after(1000, 'kept'), after(0, 'drop')] }];
  const { summary } = await runOn(server.url, { workload });
  expect(summary).toMatchObject({ outcome: 'failed', requests: { succeeded: 2, resends: 0 } });
  expect([summary.failures, server.bodies.length]).toEqual([{ 'connection-reset': 1 }, 3]);
});

test('a request dropped after a longer pause than any before is sent again', async () => {
  const server = await droppingOnce();
  const workload = [{ turns: [after(0, 'one'), after(0, 'kept'), after(1000, 'drop')] }];
  const { summary } = await runOn(server.url, { workload });
  expect([summary.requests, server.bodies.length]).toMatchObject([{ succeeded: 3, resends: 1 }, 4]);
});

test("the client's own stall before a write counts as idle time, so the close is no failure", async () => {
  const server = await droppingOnce();
  const stallBeforeWrite = ({ request }) => {
    if (server.bodies.length !== 2 || request.origin !== server.url) return;
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, 1000);
  };
  subscribe('undici:request:create', stallBeforeWrite);
  onTestFinished(() => void unsubscribe('undici:request:create', stallBeforeWrite));
  const workload = [{ turns: [after(0, 'one'), after(0, 'kept'), after(0, 'drop')] }];
  const { summary } = await runOn(server.url, { workload });
  expect([summary.requests, server.bodies.length]).toMatchObject([{ succeeded: 3, resends: 1 }, 4]);
});

test('a socket kept after a refusal says nothing of sockets after a stream', async () => {
  const server = await droppingOnce((response, _request, body) =>
    response.writeHead(body.includes('refuse') ? 400 : 200).end(SOUND_REPLY),
  );
  const workload = [{ turns: [after(0, 'refuse')] }, { turns: [after(0, 'one'), after(0, 'drop')] }];
  const { summary } = await runOn(server.url, { workload, load: { numSessions: 2 } });
  expect([summary.failures, summary.requests.resends]).toEqual([{ 'http-400': 1 }, 1]);
});

test('a resend keeps its first due time', async () => {
  const server = await handWritten(async (response) => {
    if (server.bodies.length !== 2) return response.end(SOUND_REPLY);
    await sleep(30);
    response.socket?.destroy();
  });
  const { records } = await runOn(server.url, { workload: conversationOf('one', 'two') });
  expect(records[1]).toMatchObject({ outcome: { kind: 'ok' }, resends: 1, dueMs: records[0].endMs });
  expect(records[1].sentMs).toBeGreaterThan(records[1].dueMs + 25);
  expect(server.bodies[2]).toBe(server.bodies[1]);
});

test.each([
  ['silence', () => {}],
  ['comments', pingForever(TOKEN)],
] as [string, Answer][])('%s cannot outlast the timeout', async (_name, answer) => {
  const { summary } = await runOn((await handWritten(answer)).url, { endpoint: { timeoutSeconds: 1 } });
  expect(summary.failureSamples).toEqual({ timeout: 'no complete reply within 1 s' });
});

test('comments after the finish reason hold neither the request nor its socket', async () => {
  const closed: boolean[] = [];
  const server = await handWritten(async (...given) => {
    await pingForever(server.bodies.length === 1 ? SOUND_REPLY : TOKEN + finish())(...given);
    closed.push(true);
  });
  const { summary } = await runOn(server.url, { load: { numSessions: 2 }, endpoint: { timeoutSeconds: 20 } });
  expect(summary.requests.succeeded).toBe(2);
  await vi.waitFor(() => expect(closed).toHaveLength(2), 60_000);
});

test('a reply in several lumps gets a finding', async () => {
  const server = await handWritten(async (response) => {
    for (let lump = 0; lump < 3; lump++, await sleep(30)) response.write(TOKEN.repeat(30));
    response.end(DONE);
  });
  expect((await runOn(server.url)).codes.filter((code) => code === 'buffered-replies')).toHaveLength(1);
});

test('a server that goes away refuses the rest', async () => {
  const server = createServer((request, response) => {
    if (request.method === 'POST' && !String(request.headers['x-session-id']).startsWith('check-')) server.close();
    response.setHeader('connection', 'close').end(SOUND_REPLY);
  });
  const { url } = await listening(server);
  const closed = once(server, 'close');
  const { summary } = await runOn(url, { endpoint: { model: 'm' }, load: { numSessions: 3 } });
  expect(summary.failures).toEqual({ 'connection-refused': 2 });
  await closed;
  await expect(runOn(url)).rejects.toThrow(/nothing accepted the connection.*\nCheck that the server is running/);
});

const errorWith = (code: string, address?: string) => Object.assign(new Error(code), { code, address });
const ofBothFamilies = (v6: string, v4: string) =>
  new AggregateError([errorWith(v6, '::1'), errorWith(v4, '127.0.0.1')]);

test.each([
  [errorWith('EADDRNOTAVAIL', '127.0.0.1'), 'client-out-of-ports'],
  [errorWith('ENFILE'), 'client-out-of-files'],
  [errorWith('ENOTFOUND'), 'dns'],
  [errorWith('EHOSTUNREACH'), 'unreachable'],
  [errorWith('UND_ERR_CONNECT_TIMEOUT'), 'connect-timeout'],
  [errorWith('EOTHER'), 'network'],
  // A host without IPv6, and a server that listens on IPv4 alone.
  [ofBothFamilies('EADDRNOTAVAIL', 'ECONNREFUSED'), 'connection-refused'],
  [ofBothFamilies('ECONNREFUSED', 'EADDRNOTAVAIL'), 'client-out-of-ports'],
  [
    Object.assign(errorWith('UND_ERR_CONNECT_TIMEOUT'), { cause: ofBothFamilies('ETIMEDOUT', 'ECONNREFUSED') }),
    'connection-refused',
  ],
])('%s is %s', (error, reason) => {
  expect(networkFailure(error).reason).toBe(reason);
});
