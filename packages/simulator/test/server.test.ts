import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { networkInterfaces } from 'node:os';
import { promisify } from 'node:util';
import { describe, expect, test } from 'vitest';
import { startSimulatorThread } from '../../../dist/simulator/src/index.js';
import { optionsFromSglangArguments, simulatorOptionsSchema, startSimulator } from '../src/index.js';
import { readUntil, start } from './client.js';

const fixture = (name) => readFileSync(new URL(`./fixtures/${name}`, import.meta.url), 'utf8');
const tls = { key: fixture('loopback-key.pem'), cert: fixture('loopback-cert.pem') };
const hasIpv6 = Object.values(networkInterfaces()).some((list) => list.some(({ address }) => address === '::1'));

describe.each([
  ['startSimulator', startSimulator],
  ['startSimulatorThread', startSimulatorThread],
])('%s', (name, starter) => {
  test('serves, and keeps its counts after closing', async () => {
    const { ask, stats, close } = await start({}, starter);
    await ask('chat');
    const [first, second] = await Promise.all([stats(), stats()]);
    expect(first).toMatchObject({ requests: 1, completed: 1, connections: 1, peakInFlight: 1, outputTokens: 6 });
    await close();
    expect(await stats()).toEqual(second);
  });

  test('names each bad option, a taken port and a bad certificate', async () => {
    const bad = { host: 'elsewhere', itlMs: -1, ttft: 5, faults: [{ kind: 'fire' }] };
    await expect(starter(bad)).rejects.toThrow(/host: .*itlMs: .*faults\.0\.kind: .*"ttft"/);
    const port = Number(new URL((await start()).url).port);
    await expect(starter({ port })).rejects.toThrow(`port ${port}: listen EADDRINUSE`);
    await expect(starter({ port })).rejects.toMatchObject({ name: 'PlanError' });
    await expect(starter({ tls: { key: 'no', cert: 'no' } })).rejects.toThrow('tls key and cert');
  });

  test('lets the process exit when closed in mid-reply', async () => {
    const script = `
      import { ${name} } from '${new URL('../../../dist/simulator/src/index.js', import.meta.url)}';
      const simulator = await ${name}({ itlMs: 3_600_000, faults: [{ kind: 'stall', every: 2 }] });
      const send = () => fetch(simulator.url + '/generate', { method: 'POST', body: '{"text":"a","stream":true}' });
      for (const response of [await send(), await send()]) await response.body.getReader().read();
      await simulator.close();
      console.log((await simulator.stats()).inFlight);`;
    const args = ['--input-type=module', '-e', script];
    expect((await promisify(execFile)(process.execPath, args, { timeout: 50_000 })).stdout).toContain('2');
  });
});

test('a full queue refuses, and a client that hangs up frees its slot', async () => {
  const { open, ask, call, get, stats } = await start({ maxBatch: 1, maxQueue: 1, itlMs: 3_600_000 });
  const running = await open('chat');
  const queued = await open('chat', { tokens: 1 });
  expect((await ask('chat')).status).toBe(503);
  expect((await call('/flush_cache')).statusCode).toBe(400);
  expect(await get('/metrics')).toMatch(/waiting\{.*\} 1\n.*\n.*running\{.*\} 1\n/);
  await readUntil(running, () => true);
  expect(await queued.body.text()).toContain('[DONE]');
  expect(await stats()).toMatchObject({ completed: 1, rejected: 1, disconnected: 1, peakInFlight: 2, peakQueue: 1 });
});

test('earlyRoleFrame comes before any token', async () => {
  const { open } = await start({ earlyRoleFrame: true, ttftMs: 3_600_000, frameShape: 'sglang' });
  expect(await readUntil(await open('chat'), () => true)).toContain('"role":"assistant"');
});

test('serves HTTPS under a prefix, behind a key, and shows what arrived', async () => {
  const seen = [];
  const onRequest = (request) => seen.push(request);
  const { url, ask, call } = await start({ tls, pathPrefix: '/llm/', apiKey: 'k', onRequest });
  expect(url).toMatch(/^https:\/\/127\.0\.0\.1:\d+\/llm$/);
  const headers = { authorization: 'Bearer k' };
  expect((await ask('completions', { headers })).isDone).toBe(true);
  expect(seen).toMatchObject([{ path: '/llm/v1/completions', headers, body: { prompt: 'one two three' } }]);
  expect((await ask('chat')).status).toBe(401);
  const status = async (path, init) => (await call(path, init)).statusCode;
  expect([await status('/v1/models'), await status('/health'), await status('/health_generate')]).toEqual([
    401, 200, 200,
  ]);
  expect([await status('/model_info', { headers }), await status('/other', { headers })]).toEqual([200, 404]);
});

test('refuses a body that is not JSON, and an unknown model', async () => {
  const { ask, call } = await start();
  expect((await call('/generate', { method: 'POST', body: '{' })).statusCode).toBe(400);
  expect((await ask('chat', { extra: { model: 'other' } })).status).toBe(404);
});

test.runIf(hasIpv6)('listens on ::1', async () => {
  expect((await (await start({ host: '::1' })).ask('chat')).isDone).toBe(true);
});

test('closes an idle connection unannounced, but not a busy one', async () => {
  const { url } = await start({ keepAliveMs: 10, ttftMs: 50 });
  const socket = connect(Number(new URL(url).port), '127.0.0.1');
  socket.write('POST /generate HTTP/1.1\r\nhost: a\r\ncontent-length: 12\r\n\r\n{"text":"a"}');
  const chunks = [];
  await once(
    socket.on('data', (chunk) => chunks.push(chunk)),
    'close',
  );
  expect(chunks.join('')).toContain('"type":"length"');
  expect(chunks.join('')).not.toContain('timeout=');
});

test('every option is described, and documented', () => {
  const manual = readFileSync(new URL('../../../docs/simulator.md', import.meta.url), 'utf8');
  for (const [name, field] of Object.entries(simulatorOptionsSchema.shape)) {
    expect(field.description, name).toBeTruthy();
    expect(manual.includes(`\`${name}\``), name).toBe(true);
  }
});

test('reads an SGLang command line', () => {
  const common = '-m sglang.launch_server --model-path a/b --trust-remote-code --tp-size 8 --max-running-requests 32';
  const read = (rest) => optionsFromSglangArguments(`${common} ${rest}`.split(' '));
  expect(read('--host 127.0.0.1 --port=20000')).toEqual({
    frameShape: 'sglang',
    model: 'a/b',
    host: '127.0.0.1',
    port: 20_000,
    maxBatch: 32,
    draftTokens: 0,
    acceptLength: 1,
  });
  expect(read('--speculative-algorithm EAGLE --speculative-num-steps 3').acceptLength).toBe(2.952);
  expect(read('--speculative-algorithm DFLASH --speculative-dflash-block-size 3').acceptLength).toBe(2.44);
  expect(read('--speculative-algorithm DFLASH').acceptLength).toBeCloseTo(4.859, 3);
  expect(() => read('--port many')).toThrow('port: expected a whole number');
});
