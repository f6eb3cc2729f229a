import { afterEach, describe, expect, onTestFinished, test, vi } from 'vitest';
import type { InThreadSimulatorOptions } from '../../../simulator/src/index.js';
import { BodyReader } from '../../src/endpoints/body-reader.js';
import { askOnce } from '../../src/endpoints/preflight.js';
import { ReadBatcher } from '../../src/endpoints/read-batcher.js';
import { Reply } from '../../src/endpoints/reply.js';
import { targetOf } from '../../src/endpoints/target.js';
import { httpTransport } from '../../src/endpoints/transport.js';
import { parsePlan } from '../../src/plan/plan.js';
import { SystemClock } from '../../src/runners/clock.js';
import { simulated } from '../support/socket-run.js';
import { proxyTo } from './proxy.js';
import { APIS, CA_FILE, TLS } from './support.js';

const TOKENS = 120;
const WORDS = [' 你好', ' "🙂"', ' a\\b'];
const textOf = (tokens: number) => Array.from({ length: tokens }, (_, at) => WORDS[at % WORDS.length]).join('');

/** Pauses every stream after its first token, whatever the load, until half of its tokens have come. */
function eagerBatcher() {
  const batcher = new ReadBatcher(() => 1, 1);
  batcher.isActive = true;
  batcher.observe = () => {};
  batcher.pauseMsFor = ({ frames, finishMs }) => (frames > 0 && frames < TOKENS / 2 && finishMs === null ? 30 : 0);
  return batcher;
}

afterEach(() => void vi.unstubAllEnvs());

async function batched(api: (typeof APIS)[number], way: string, options: InThreadSimulatorOptions = {}) {
  const tls = way === 'plain' ? undefined : TLS;
  const { simulator } = await simulated({ replyText: textOf(3), tls, ...options });
  if (way === 'tunnel') {
    vi.stubEnv('https_proxy', (await proxyTo(simulator.url)).url);
    for (const name of ['no_proxy', 'NO_PROXY']) vi.stubEnv(name, undefined);
  }
  const baseUrl = way === 'tunnel' ? 'https://llm.test' : simulator.url;
  const target = targetOf(parsePlan({ endpoint: { baseUrl, api, caFile: CA_FILE } }).endpoint);
  const batcher = eagerBatcher();
  const arrived = { tokens: 0, stallMs: 0 };
  const onTokens = (tokens: number) => {
    arrived.tokens += tokens;
    Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, arrived.stallMs);
  };
  const transport = httpTransport(target, { clock: new SystemClock(), batcher, onTokens });
  onTestFinished(() => transport.close());
  function call(maxTokens = TOKENS) {
    const reply = new Reply(maxTokens, 1, true);
    const body = {
      chat: { messages: [{ role: 'user', content: 'hi' }], max_tokens: maxTokens },
      completions: { prompt: 'hi', max_tokens: maxTokens },
      generate: { text: 'hi', sampling_params: { max_new_tokens: maxTokens } },
    }[api];
    const fields = { ...body, stream: true, stream_options: { include_usage: true } };
    const reader = new BodyReader(reply, { api, stream: true }, true);
    return { body: Buffer.from(JSON.stringify(fields)), sessionId: '', reply, reader };
  }
  return { simulator, transport, batcher, arrived, call };
}

describe.each(['plain', 'tls', 'tunnel'])('batched reads, %s', (way) => {
  test.each(APIS)('keep text and counts exact on %s, also when sockets are used again', async (api) => {
    const { transport, arrived, call } = await batched(api, way);
    const waves = [0, 1].map(() => [call(), call(), call()]);
    for (const wave of waves) await Promise.all(wave.map((each) => askOnce(transport, each)));
    for (const { reply, reader } of waves.flat()) {
      expect(reply).toMatchObject({ failure: undefined, frames: TOKENS, outputTokens: TOKENS, resends: 0 });
      expect(reader.frames.text()).toBe(textOf(TOKENS));
      if (reply.reading !== 'stamped') expect(reply.gapsMs).toBeUndefined();
    }
    expect(arrived.tokens).toBe(6 * TOKENS);
  });

  test.each([0, 2])('mark a stream that ended unread, with %d ms between reads, and then stop', async (stallMs) => {
    const { transport, batcher, arrived, call } = await batched('chat', way, { itlMs: 20, stopAfterTokens: 6 });
    const ended = call();
    arrived.stallMs = stallMs;
    // The pause outlasts the stream: both run on this thread's timers.
    batcher.pauseMsFor = ({ frames, finishMs }) => (frames > 0 && finishMs === null ? 400 : 0);
    await askOnce(transport, ended);
    expect(ended.reply).toMatchObject({ failure: undefined, frames: 6, outputTokens: 6, finishReason: 'stop' });
    expect([ended.reader.frames.text(), arrived.tokens]).toEqual([textOf(6), 6]);
    if (ended.reply.lastOutputMs === ended.reply.firstOutputMs) return;
    expect([ended.reply.reading, batcher.isActive]).toEqual(['batched-to-end', false]);
  });

  test.each([
    ['error-frame', 'error-frame'],
    ['close-without-finish', 'truncated'],
  ] as const)('still find %s', async (kind, reason) => {
    const { transport, call } = await batched('chat', way, { faults: [{ kind, afterTokens: 9 }] });
    const broken = call();
    await askOnce(transport, broken);
    expect(broken.reply).toMatchObject({ failure: { reason }, frames: 9 });
  });

  test('let a paused stream be cancelled', async () => {
    const { simulator, transport, batcher, arrived, call } = await batched('chat', way, { itlMs: 5 });
    batcher.pauseMsFor = ({ frames }) => (frames > 0 ? 60_000 : 0);
    const [paused, onEnd] = [call(100_000), vi.fn()];
    const exchange = transport.send({ ...paused, onEnd });
    await vi.waitFor(() => expect(paused.reply.reading).toBe('batched'), 60_000);
    exchange.cancel();
    await vi.waitFor(async () => expect(await simulator.stats()).toMatchObject({ disconnected: 1 }), 60_000);
    expect([paused.reader.frames.text(), arrived.tokens]).toEqual([textOf(paused.reply.frames), paused.reply.frames]);
    expect(onEnd).not.toHaveBeenCalled();
  });
});
