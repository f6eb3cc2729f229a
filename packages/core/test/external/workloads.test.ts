import { afterAll, beforeAll, expect, it } from 'vitest';
import { runBenchmark } from '../../src/public.js';
import { startLlamaServer } from '../support/llama-server.js';
import { SMALL_MIX } from '../workloads/support.js';

let server: Awaited<ReturnType<typeof startLlamaServer>>;
beforeAll(async () => {
  server = await startLlamaServer();
}, 100_000);
afterAll(() => server?.close());

const size = { kvCacheVolume: 1, tokensPerGbKvcache: 2000 };

it.each([
  { ...SMALL_MIX, numClients: 1, meanInterRoundInterval: [0, 0, 0] },
  { kind: 'long-doc-qa', ...size, documentLength: 600, maxOutputLength: 4, numInflightRequests: 1 },
  {
    kind: 'multi-round-chat',
    ...size,
    sharedPromptLength: 200,
    chatHistoryLength: 700,
    outputLength: 4,
    qps: 3,
    duration: 2,
  },
  { kind: 'long-doc-permutator', numContexts: 3, contextLength: 200, systemPromptLength: 200, maxOutputLength: 4 },
  { kind: 'prefix-suffix-tuner', ...size, thrash: 1, contextLength: 700, restSeconds: 0 },
  { kind: 'random-prefill', requestLength: 500, numRequests: 6 },
])(
  'runs $kind on llama-server, at the planned lengths and hits',
  async (workload) => {
    const api = workload.kind === 'mix' ? 'completions' : 'chat';
    const plan = { endpoint: { baseUrl: server.url, api }, tokenizer: 'gpt2', workload, load: { numSessions: 8 } };
    const { requests, tokens, cache } = await runBenchmark(plan);
    expect(requests).toMatchObject({ failed: 0, unfinished: 0 });
    expect(tokens.meanInput / (tokens.meanPlannedInput + tokens.meanTemplate)).toBeCloseTo(1, 1);
    expect(cache.observedHitRate).toBeGreaterThan(cache.expectedHitRate - 0.1);
  },
  100_000,
);
