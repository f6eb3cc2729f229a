import { describe, expect, test } from 'vitest';
import { socketRun } from '../support/socket-run.js';
import { APIS, conversationOf } from './support.js';

const workload = { isl: 40, osl: 20 };
const load = { concurrency: 2, numSessions: 2 };
const oneConversation = { concurrency: 1, numSessions: 1 };
const promptOf = ({ body }) => body.messages?.map(({ content }) => content).join('|') ?? body.prompt ?? body.text;

describe.each(APIS)('%s', (api) => {
  const endpoint = { api };

  test.each(['vllm', 'sglang', 'llamacpp'] as const)('only text frames are output, in the %s shape', async (shape) => {
    const server = { frameShape: shape, earlyRoleFrame: true };
    const { summary, records } = await socketRun({ endpoint, workload, load }, server);
    expect(records).toMatchObject([{ frames: 20 }, { frames: 20, finishReason: 'length', estimated: false }]);
    expect(summary.tokens).toMatchObject({ input: 80, output: 40 });
    expect(summary.latencyMs.chunkGap?.count).toBe(2 * 19);
  });

  test('frames of several tokens give one gap a frame, and one itl a token', async () => {
    const { summary } = await socketRun({ endpoint, workload: { isl: 40, osl: 21 }, load }, { tokensPerFrame: 4 });
    const { chunkGap, itl } = summary.latencyMs;
    expect([chunkGap?.count, itl?.count]).toEqual([2 * 5, 2 * 20]);
    expect(itl?.mean).toBeCloseTo((chunkGap?.mean ?? 0) / 4, 2);
  });

  test('without usage, counts are estimates and say so', async () => {
    const { summary, codes } = await socketRun({ endpoint, workload, load }, { usage: false });
    expect(summary.tokens).toMatchObject({ output: 40, estimated: true });
    expect(codes).toContain('estimated-tokens');
  });

  test('a reply that stops early counts what came', async () => {
    const plan = { endpoint, workload: { isl: 40, osl: 256 }, load };
    const { summary, codes } = await socketRun(plan, { stopAfterTokens: 20 });
    expect(summary.tokens.meanOutput).toBe(20);
    expect(codes).toContain('short-replies');
  });

  test.each([false, true])(
    'text sent a byte at a time reaches history whole (incremental: %s)',
    async (incremental) => {
      const faults = [{ kind: 'byte-at-a-time' as const }, { kind: 'large-frame' as const }];
      const { summary, received } = await socketRun(
        { endpoint, workload: conversationOf('one', 'two'), load: oneConversation },
        { replyText: '你好 🙂 a b', stopAfterTokens: 4, incremental, faults },
      );
      expect(summary.requests).toMatchObject({ succeeded: 2, failed: 0 });
      expect(promptOf(received[1])).toBe(api === 'chat' ? 'one|你好 🙂 a b|two' : 'one你好 🙂 a b\ntwo');
    },
  );

  test('a reply that is not streamed has only an E2E time', async () => {
    const { summary } = await socketRun({ endpoint: { api, stream: false }, workload, load });
    expect(summary.tokens.output).toBe(40);
    expect(summary.latencyMs).toMatchObject({ ttft: null, itl: null, e2e: { count: 2 } });
  });

  test('a reply in one lump gets a finding', async () => {
    const { summary, codes } = await socketRun(
      { endpoint, workload: { isl: 40, osl: 100 }, load: { concurrency: 1, numSessions: 4 } },
      { itlMs: 0, incremental: true, faults: [{ kind: 'one-lump' }] },
    );
    expect(summary.requests.succeeded).toBe(4);
    expect(codes).toContain('buffered-replies');
  });

  test('a body that stays open after [DONE] holds nothing up', async () => {
    const plan = { endpoint, workload, load: { concurrency: 1, numSessions: 3 } };
    const { summary } = await socketRun(plan, { faults: [{ kind: 'open-after-done' }] });
    expect(summary.requests).toMatchObject({ succeeded: 3, sent: 3, resends: 0 });
  });

  const refusable = api === 'generate' ? [] : ['stream_options', 'max_tokens'];
  test.each(['ignore_eos', 'temperature', ...refusable])('a refusal of %s is met before the load', async (field) => {
    const { summary, received } = await socketRun({ endpoint, workload, load }, { rejectFields: [field] });
    expect(summary.requests).toMatchObject({ succeeded: 2, sent: 2 });
    expect(JSON.stringify(received.map(({ body }) => body))).not.toContain(`"${field}"`);
    expect(summary.verdict.findings).toContainEqual({ code: 'adapted', message: expect.stringContaining(field) });
  });
});

test('replies of one frame are not taken for batched reads', async () => {
  const conversations = [1, 5].map((maxTokens) => ({ turns: [{ text: 'hi', maxTokens }] }));
  const { summary, codes } = await socketRun({ workload: { kind: 'conversations', conversations }, load });
  expect([summary.tokens.output, codes.includes('batched-reads')]).toEqual([6, false]);
});

test.each([false, true])('/generate keeps a reply that repeats one token (incremental: %s)', async (incremental) => {
  const { records, received } = await socketRun(
    { endpoint: { api: 'generate' }, workload: conversationOf('one', 'two'), load: oneConversation },
    { replyText: ' ha', incremental },
  );
  expect(records[0]).toMatchObject({ frames: 20, outputTokens: 20 });
  expect(promptOf(received[1])).toBe(`one${' ha'.repeat(20)}\ntwo`);
});

describe.each(['reasoning', 'reasoning_content'] as const)('%s', (reasoningKey) => {
  test('is output, and the answer is timed apart', async () => {
    const plan = { workload: { isl: 40, osl: 60 }, load: oneConversation };
    const { records } = await socketRun(plan, { reasoningKey, reasoningTokens: 50 });
    expect(records).toMatchObject([{ frames: 60, outputTokens: 60, reasoningTokens: 50 }]);
    expect(records[0].firstAnswerMs).toBeGreaterThanOrEqual(records[0].firstChunkMs ?? Number.NaN);
  });

  test('may be the whole reply, and stays out of history', async () => {
    const plan = { workload: conversationOf('one', 'two'), load: oneConversation };
    const { summary, received } = await socketRun(plan, { reasoningKey, reasoningTokens: 50 });
    expect(summary.latencyMs).toMatchObject({ ttft: { count: 2 }, firstAnswer: null });
    expect(promptOf(received[1])).toBe('one||two');
  });
});
