import { describe, expect, test } from 'vitest';
import { APIS, countWords, PATIENT, readUntil, start } from './client.js';

const withFault = (kind, fields, options) => start({ faults: [{ kind, ...fields }], ...options });

describe.each(APIS)('%s', (api) => {
  test.each([
    ['http-status', { status: 429, retryAfterSeconds: 2 }, { status: 429, headers: { 'retry-after': '2' } }],
    ['redirect', {}, { status: 307, headers: { location: '/redirected' } }],
    ['json-body', {}, { status: 200, headers: { 'content-type': 'application/json' }, text: '' }],
    ['html-body', {}, { status: 200, raw: expect.stringContaining('<html>') }],
    ['error-frame', {}, { status: 200, raw: expect.stringContaining('data: {"error":{'), finish: undefined }],
    ['abort-finish', {}, { status: 200, finish: 'abort', isDone: true, usage: { output: 3 } }],
    [
      'close-without-finish',
      { afterTokens: 2 },
      { finish: undefined, isDone: false, text: expect.stringMatching(/^( \w+){2}$/) },
    ],
    ['no-output', {}, { finish: 'stop', isDone: true, text: '', usage: { output: 0 } }],
    ['bad-json-frame', {}, { raw: expect.stringContaining('"index":\n\n'), isDone: true, usage: { output: 6 } }],
  ])('%s', async (kind, fields, expected) => {
    const { ask, stats } = await withFault(kind, fields);
    const reply = await ask(api);
    expect(reply).toMatchObject(expected);
    expect(await stats()).toMatchObject({ faults: { [kind]: 1 }, completed: 0, disconnected: 0, inFlight: 0 });
  });

  test('content-filter, where the API has one', async () => {
    const { finish } = await (await withFault('content-filter')).ask(api);
    expect(finish).toBe(api === 'generate' ? 'length' : 'content_filter');
  });

  test('resets, before the response and in mid-stream', async () => {
    await expect((await withFault('reset-before-response')).open(api)).rejects.toThrow('ECONNRESET');
    const { open, stats } = await withFault('reset-mid-stream', { delayMs: 100 });
    await expect((await open(api)).body.text()).rejects.toThrow(/ECONNRESET|other side closed/);
    expect(await stats()).toMatchObject({ completed: 0, disconnected: 0, inFlight: 0 });
  });

  test.each([
    ['stall', (text) => text.endsWith(': keep-alive\n\n: keep-alive\n\n')],
    ['endless-frame', (text) => text.length > 2e6 && text.endsWith('x')],
    ['endless-body', (text) => text.length > 2e6 && text.startsWith('{')],
    ['endless-stream', (text) => text.length > 2e5 && text.split('\n\n').length > 8],
  ])('%s goes on until the client hangs up', async (kind, isEnough) => {
    const { open, stats } = await withFault(kind);
    expect(await readUntil(await open(api), isEnough)).not.toContain('[DONE]');
    await expect.poll(stats, PATIENT).toMatchObject({ disconnected: 1, inFlight: 0 });
  });

  test('delivery quirks combine, and leave the reply sound', async () => {
    const faults = [{ kind: 'byte-at-a-time' }, { kind: 'large-frame' }, { kind: 'slow-first-token', delayMs: 50 }];
    const { ask, stats } = await start({ faults, replyText: '你好 🙂 a b' });
    const startMs = performance.now();
    const reply = await ask(api, { tokens: 4 });
    expect(performance.now() - startMs).toBeGreaterThanOrEqual(50);
    expect(reply).toMatchObject({ text: '你好 🙂 a b', isDone: true });
    expect(reply.raw.includes('\r\n\r\n: keep-alive\r\n')).toBe(true);
    expect(reply.frames[0].padding).toHaveLength(1_000_000);
    expect((await stats()).completed).toBe(1);
  });

  test('faults strike replies that are not streamed', async () => {
    const whole = async (kind) => (await withFault(kind)).open(api, { stream: false });
    expect((await whole('error-frame')).statusCode).toBe(500);
    await expect((await whole('close-without-finish')).body.json()).rejects.toThrow(SyntaxError);
    expect(await (await whole('abort-finish')).body.text()).toContain('"abort"');
  });
});

test.each([
  ['vllm', /"code":503\}\}\n\ndata: \[DONE\]\n\n$/],
  ['vllm-flat', /data: \{"object":"error".*\n\ndata: \[DONE\]\n\n$/],
  ['sglang', /"error".*\n\n.*"usage".*\n\ndata: \[DONE\]\n\n$/],
  ['llamacpp', /data: \{"error".*\n\n$/],
  ['llamacpp-line', /\nerror: \{.*\n\n$/],
  ['ollama', /"delta":\{\},"finish_reason":null\}\]\}\n\n$/],
  ['tgi', /"error":".*","error_type"/],
  ['openrouter', /"error":.*"finish_reason":"error"/],
])('an error frame in the shape of %s', async (shape, pattern) => {
  expect((await (await withFault('error-frame', { shape, status: 503 })).ask('chat')).raw).toMatch(pattern);
});

test('never-answer sends not even headers', async () => {
  const { open, stats } = await withFault('never-answer');
  const hangUp = new AbortController();
  const response = open('chat', { signal: hangUp.signal });
  await expect.poll(stats, PATIENT).toMatchObject({ inFlight: 1 });
  hangUp.abort(new Error('gave up'));
  await expect(response).rejects.toThrow('gave up');
});

test('open-after-done leaves the body open', async () => {
  const { open, close } = await withFault('open-after-done');
  const { body } = await open('chat');
  let text = '';
  const ending = new Promise((resolve) => body.on('end', () => resolve('end')).on('error', () => resolve('cut')));
  body.on('data', (chunk) => {
    text += chunk;
  });
  await expect.poll(() => text, PATIENT).toContain('[DONE]');
  await close();
  expect(await ending).toBe('cut');
});

test('one-lump holds the reply until its end', async () => {
  const { open } = await withFault('one-lump', {}, { itlMs: 5 });
  expect(await readUntil(await open('chat'), () => true)).toContain('[DONE]');
});

test('echo-headers repeats the key among control characters', async () => {
  const { frames } = await (await withFault('echo-headers')).ask('chat', { headers: { authorization: 'Bearer k' } });
  expect(frames[0].error.message).toContain('Bearer k');
  expect(frames[0].error.message).toContain('\u001b[31m');
});

describe('selection', () => {
  /** One mark a request: x where it was refused. */
  async function marks({ ask }, sessionIds) {
    let result = '';
    for (const id of sessionIds) {
      result += (await ask('chat', { tokens: 1, headers: { 'x-session-id': id } })).status === 200 ? '.' : 'x';
    }
    return result;
  }

  test('by every, turn and limit', async () => {
    expect(await marks(await withFault('http-status', { every: 3 }), 'aaaaaaa')).toBe('..x..x.');
    expect(await marks(await withFault('http-status', { turn: 2, limit: 2 }), 'abaacbc')).toBe('..x..x.');
  });

  test('by a seeded rate', async () => {
    const run = async (seed) => marks(await withFault('http-status', { rate: 0.25 }, { seed }), 'a'.repeat(200));
    const struck = await run(1);
    expect(Math.abs(struck.replaceAll('.', '').length - 50)).toBeLessThan(20);
    expect(await run(1)).toBe(struck);
    expect(await run(2)).not.toBe(struck);
  });

  test('the first listed failure wins, and the next keeps its limit', async () => {
    const { ask } = await start({ faults: ['http-status', 'abort-finish'].map((kind) => ({ kind, limit: 1 })) });
    expect((await ask('chat')).status).toBe(500);
    expect((await ask('chat')).finish).toBe('abort');
    expect(countWords((await ask('chat')).text)).toBe(6);
  });

  test('checks are spared unless asked, and counted apart', async () => {
    const simulator = await withFault('http-status');
    expect(await marks(simulator, ['check-1', 'a'])).toBe('.x');
    expect(await simulator.stats()).toMatchObject({ checks: 1, requests: 1, completed: 0, outputTokens: 0 });
    expect(await marks(await withFault('http-status', { duringChecks: true }), ['check-1'])).toBe('x');
  });
});
