import { describe, expect, test } from 'vitest';
import { fakeRun } from '../support/fake-run.js';
import { delta, type Frame, finished, reply, tokenFrames } from '../support/scripted-server.js';

const once = { concurrency: 1, numSessions: 1 };
const usage = (tokens: number, more = {}) => ({ prompt_tokens: 40, completion_tokens: tokens, ...more });
const asking = (osl: number) => ({ load: once, workload: { isl: 40, osl } });
const exactly = (ms: number, count = 1) => ({ count, mean: ms, min: ms, p50: ms, p90: ms, p95: ms, p99: ms, max: ms });

describe('the latencies of one reply', () => {
  test('role-only and finish frames are not output', async () => {
    const { summary } = await fakeRun({ load: once }, () =>
      finished([[5, delta({ role: 'assistant' })], ...tokenFrames(20), [300, delta({ content: '' })]], usage(20)),
    );
    expect(summary.latencyMs).toEqual({
      ttft: exactly(100),
      ttftFromDue: exactly(100),
      firstAnswer: exactly(100),
      firstChunk: exactly(250),
      chunkGap: exactly(10, 19),
      itl: exactly(10, 19),
      tpot: exactly(10),
      e2e: exactly(300),
    });
  });

  test.each(['reasoning', 'reasoning_content'])('%s counts as output, but not as answer', async (key) => {
    const frames = [...tokenFrames(50, 100, 10, key), ...tokenFrames(10, 600)];
    const { summary } = await fakeRun(asking(60), () => finished(frames, usage(60)));
    expect(summary.latencyMs).toMatchObject({ ttft: exactly(100), firstAnswer: exactly(600), tpot: exactly(10) });
    expect(summary.tokens.output).toBe(60);
  });

  test('a reply that is all reasoning succeeds', async () => {
    const { summary } = await fakeRun({ load: once }, () => finished(tokenFrames(20, 100, 10, 'reasoning'), usage(20)));
    expect(summary.requests.succeeded).toBe(1);
    expect(summary.latencyMs.firstAnswer).toBeNull();
  });

  test.each([false, true])('frames of four tokens give an ITL per token (running counts: %s)', async (isCounted) => {
    const frames = [0, 1, 2, 3, 4, 5].map((at): Frame => {
      const counts = isCounted && { usage: usage(1 + 4 * at) };
      return [100 + 40 * at, { ...delta({ content: at === 0 ? 'a' : ' a b c d' }), ...counts }];
    });
    const { summary } = await fakeRun(asking(21), () => finished(frames, usage(21)));
    expect(summary.latencyMs).toMatchObject({ itl: exactly(10, 20), chunkGap: exactly(40, 5), tpot: exactly(10) });
    expect(summary.latencyMs.firstChunk).toBeNull();
  });

  test('without usage, counts are ours and are labelled', async () => {
    const settings = { setup: { reportsUsage: false } };
    const { summary, codes } = await fakeRun(asking(256), () => finished(tokenFrames(20)), settings);
    expect(summary.tokens).toMatchObject({ input: 40, output: 20, estimated: true });
    expect(codes).toContain('estimated-tokens');
  });

  test('a reply that stops early counts what came', async () => {
    const { summary, codes } = await fakeRun(asking(256), (request) => reply(request, { tokens: 20 }));
    expect(summary.tokens).toMatchObject({ output: 20, meanPlannedOutput: 256, estimated: false });
    expect(codes).toContain('short-replies');
  });

  test('reasoning that was never streamed is output, but not decode time', async () => {
    const hidden = { completion_tokens_details: { reasoning_tokens: 3800 } };
    const { summary } = await fakeRun(asking(4000), () => finished(tokenFrames(200, 100, 15), usage(4000, hidden)));
    expect(summary.latencyMs).toMatchObject({ tpot: exactly(15), itl: exactly(15, 199) });
    expect(summary.tokens).toMatchObject({ output: 4000, reasoning: 3800 });
  });

  test('a reply of one token has no gaps, and they are null and not 0', async () => {
    const { summary } = await fakeRun(asking(1));
    expect(summary.latencyMs).toMatchObject({ ttft: exactly(100), itl: null, chunkGap: null, tpot: null });
  });
});

test('expected and observed cache hits, overall and by turn', async () => {
  const workload = { isl: 250, osl: 50, numTurns: 3, hitRate: 0.6 };
  const { summary, requests } = await fakeRun({ load: once, workload }, (request) =>
    reply(request, { cachedTokens: 144 * request.turn }),
  );
  expect(requests.map(({ inputTokens }) => inputTokens)).toEqual([100, 250, 400]);
  expect(summary.cache).toEqual({ expectedHitRate: 0.6, observedHitRate: 0.576 });
  expect(summary.perTurn.map(({ cache }) => cache.expectedHitRate)).toEqual([0, 0.6, 0.75]);
});

test('the next user message makes up for a short answer', async () => {
  const workload = { isl: 250, osl: 50, numTurns: 3, hitRate: 0.6 };
  const { summary, requests, codes } = await fakeRun({ load: once, workload }, (request) =>
    reply(request, { tokens: 20 }),
  );
  expect(requests.map(({ inputTokens }) => inputTokens)).toEqual([100, 250, 400]);
  expect(summary.tokens.topUp).toBe(60);
  expect(summary.cache.expectedHitRate).toBe((120 + 270) / 750);
  expect(codes).toContain('history-topped-up');
});
