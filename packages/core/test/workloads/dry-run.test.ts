import { describe, expect, it } from 'vitest';
import { dryRun } from '../../src/public.js';
import { socketRun } from '../support/socket-run.js';
import { firstOf, opened, SMALL_MIX } from './support.js';

const size = { kvCacheVolume: 1, tokensPerGbKvcache: 2000 };
const WORKLOADS = [
  { isl: 'uniform:200:400', osl: 'uniform:2:6', numTurns: 'list:1:3', hitRate: 0.8, numPrefixes: 3, prefixSkew: 1 },
  SMALL_MIX,
  { kind: 'long-doc-qa', ...size, documentLength: 300, maxOutputLength: 2, warmup: false },
  {
    kind: 'multi-round-chat',
    ...size,
    sharedPromptLength: 50,
    chatHistoryLength: 200,
    outputLength: 2,
    qps: 200,
    duration: 0.1,
  },
  { kind: 'long-doc-permutator', contextLength: 50, maxOutputLength: 2 },
  { kind: 'prefix-suffix-tuner', ...size, contextLength: 300, prefixRatio: 0.5, thrash: 1, restSeconds: 0 },
  { kind: 'random-prefill', requestLength: 50, numRequests: 7 },
];

describe.each(WORKLOADS)('workload $kind', (workload) => {
  it('gives each shard its share of the unsplit conversations', async () => {
    const source = await opened(workload, { warmUp: 0 });
    for (const stage of [source, source.prelude].filter(Boolean)) {
      const all = firstOf(stage, 30);
      for (const index of [0, 1, 2]) {
        expect(firstOf(stage, 10, { index, count: 3 })).toEqual(all.filter((_, at) => at % 3 === index));
      }
    }
  });

  it('sends what its dry run said, and the same from its saved plan', async () => {
    const prompts = [];
    const { summary, received } = await socketRun({ workload, load: { concurrency: 1, numSessions: 7 } });
    const run = await dryRun({ ...summary.plan, onPrompt: (prompt) => prompts.push(prompt) });
    expect(run).toMatchObject({
      requests: summary.requests.succeeded,
      inputTokens: Math.round(summary.tokens.meanPlannedInput * summary.requests.succeeded),
      outputTokens: summary.tokens.output,
      expectedHitRate: summary.cache.expectedHitRate,
      warmUp: { requests: summary.requests.warmup },
    });
    expect(prompts).toHaveLength(received.length);
    for (const { sessionId, body } of prompts.filter(({ turn }) => turn === 0)) {
      expect(JSON.parse(body)).toEqual(received.find((request) => request.sessionId === sessionId).body);
    }
  });
});

describe('a dry run', () => {
  const workload = { isl: 250, osl: 50, numTurns: 3, hitRate: 0.6 };
  it.each([
    [{ numSessions: 10 }, 30, 'exact'],
    [{ requestRate: 5, durationSeconds: 6 }, 30, 'exact'],
    [{ concurrency: 4, durationSeconds: 60 }, 3000, 'sample'],
    [{}, 3000, 'sample'],
  ])('of the load %o covers %i requests', async (load, requests, extent) => {
    const totals = {
      inputTokens: 250 * requests,
      outputTokens: 50 * requests,
      expectedHitRate: 0.6,
      longestTokens: 450,
    };
    expect(await dryRun({ workload, load })).toMatchObject({ requests, extent, ...totals });
  });

  it('scales a run that is too long to walk', async () => {
    const run = await dryRun({ workload: { isl: 10_000, osl: 1, numTurns: 1000 }, load: { numSessions: 1e9 } });
    expect(run).toMatchObject({ requests: 1e12, outputTokens: 1e12, extent: 'scaled' });
  });

  it("counts the caller's text, and leaves out turns that are due after the end", async () => {
    const conversations = [0, 900, 1000].map((dueMs) => ({ turns: [{ text: 'one two three', maxTokens: 5, dueMs }] }));
    expect(await dryRun({ workload: conversations, load: { durationSeconds: 1 } })).toMatchObject({
      requests: 2,
      inputTokens: 6,
      firstRequest: { messages: [{ role: 'user', tokens: 3, start: 'one two three' }], maxTokens: 5 },
    });
  });
});
