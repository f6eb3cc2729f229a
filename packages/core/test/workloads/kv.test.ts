import { createServer } from 'node:http';
import { describe, expect, it } from 'vitest';
import { dryRun } from '../../src/public.js';
import { fakeRun } from '../support/fake-run.js';
import { listening } from '../support/resources.js';
import { reply } from '../support/scripted-server.js';
import { simulated, socketRun } from '../support/socket-run.js';
import { firstOf, opened } from './support.js';

const sized = (kind: string, options: object = {}) => ({ kind, tokensPerGbKvcache: 6553, ...options });

describe('sizing at 6,553 tokens a GB', () => {
  it.each([
    ['long-doc-qa', 130, 65, { documents: 65 }],
    ['multi-round-chat', 60, 54, { users: 54 }],
    ['long-doc-permutator', 10, 1, { permutations: 10 }],
    ['prefix-suffix-tuner', 17, 18, { prefixes: 17, prefixTokens: 6400, breakerTokens: 32, suffixTokens: 1568 }],
    ['random-prefill', 50, 0, {}],
  ])('%s sends %i requests after %i', async (kind, requests, warmUp, facts) => {
    const run = await dryRun({ workload: sized(kind) });
    expect(run).toMatchObject({ requests, warmUp: { requests: warmUp }, workload: { facts }, extent: 'exact' });
    const { shape } = await opened(sized(kind));
    expect(shape.meanInputTokens).toBeCloseTo(run.inputTokens / requests, 6);
    expect(shape.longestTokens).toBe(run.longestTokens);
  });

  it('needs the tokens in a GB only where they size the workload', async () => {
    await expect(opened({ kind: 'long-doc-qa' })).rejects.toThrow(
      '`workload.tokensPerGbKvcache` or `workload.lmcacheUrl`',
    );
    expect((await opened({ kind: 'random-prefill' })).count).toBe(50);
  });

  it('refuses a short suffix, and counts past the limit', async () => {
    await expect(opened(sized('prefix-suffix-tuner', { contextLength: 600 }))).rejects.toThrow(
      'leave 88 for the suffix',
    );
    await expect(opened(sized('long-doc-qa', { documentLength: 1, kvCacheVolume: 1e5 }))).rejects.toThrow(
      'over the limit',
    );
  });
});

describe('orders', () => {
  const idsOf = async (options: object, seed = 1) => {
    const workload = sized('long-doc-qa', { kvCacheVolume: 5, ...options });
    return firstOf(await opened(workload, {}, seed), 100).map(({ id }) => id);
  };
  const ordersOf = async (numContexts: number) =>
    firstOf(await opened({ kind: 'long-doc-permutator', numContexts }), 100).map(({ turns }) =>
      turns[0].text.map((part) => part.key?.at(-1) ?? '').join(''),
    );

  it('tiles or shuffles the questions', async () => {
    const tiled = await idsOf({ shufflePolicy: 'tile' });
    expect(tiled).toEqual(['doc0_q0', 'doc1_q0', 'doc2_q0', 'doc0_q1', 'doc1_q1', 'doc2_q1']);
    expect((await idsOf({})).sort()).toEqual(tiled.toSorted());
    expect(await idsOf({}, 2)).not.toEqual(await idsOf({}));
  });

  it('takes all, the first or random permutations, in lexicographic order', async () => {
    expect(await ordersOf(3)).toEqual(['012', '021', '102', '120', '201', '210']);
    expect((await ordersOf(4)).slice(6)).toEqual(['1023', '1032', '1203', '1230']);
    const random = await ordersOf(5);
    expect([...new Set(random)].sort()).toEqual(random);
    expect(random.map((order) => [...order].sort().join(''))).toEqual(Array(10).fill('01234'));
    expect(random.at(-1)).not.toMatch(/^0/);
  });
});

it('does not let one busy chat user hold up the others', async () => {
  const options = { sharedPromptLength: 10, chatHistoryLength: 20, outputLength: 2, qps: 2, duration: 3 };
  const workload = { kind: 'multi-round-chat', kvCacheVolume: 1, tokensPerGbKvcache: 90, ...options } as const;
  const { requests } = await fakeRun({ workload }, (request) =>
    reply(request, { ttftMs: request.number === 0 ? 2190 : 100 }),
  );
  expect(requests.map(({ sessionId, atMs }) => `${sessionId}@${atMs}`)).toEqual([
    's0@0',
    's1@500',
    's2@1000',
    's1@2000',
    's0@2200',
    's2@2500',
  ]);
  expect(requests[3].messages.map(({ role }) => role)).toEqual([
    'system',
    'user',
    'assistant',
    'user',
    'assistant',
    'user',
  ]);
});

describe('on the simulator', () => {
  const qa = { kvCacheVolume: 1, documentLength: 1000, maxOutputLength: 2, numInflightRequests: 1 };
  const tuner = { thrash: 2, restSeconds: 0 };
  const chat = {
    kvCacheVolume: 1,
    sharedPromptLength: 200,
    chatHistoryLength: 1500,
    outputLength: 4,
    qps: 50,
    duration: 0.2,
  };
  it.each([
    ['long-doc-qa', qa, 0.99, undefined],
    ['long-doc-qa', { ...qa, warmup: false }, 0.495, undefined],
    ['multi-round-chat', chat, 0.973, undefined],
    [
      'long-doc-permutator',
      { numContexts: 3, contextLength: 500, systemPromptLength: 500, maxOutputLength: 1 },
      0.333,
      undefined,
    ],
    ['random-prefill', { requestLength: 500, numRequests: 8 }, 0, undefined],
    ['prefix-suffix-tuner', { ...tuner, contextLength: 320, prefixRatio: 0.5 }, 0, 13_106],
    ['prefix-suffix-tuner', { ...tuner, contextLength: 1600 }, 0.8, 13_106],
    ['prefix-suffix-tuner', { ...tuner, contextLength: 800 }, 0.383, 13_106],
  ])('%s %o hits %f, as expected', async (kind, options, hitRate, cacheTokens) => {
    const { summary } = await socketRun({ workload: sized(kind, options), seed: 1 }, { cacheTokens });
    expect(summary.requests.failed).toBe(0);
    expect(summary.cache.expectedHitRate).toBeCloseTo(hitRate, 2);
    expect(summary.cache.observedHitRate).toBeCloseTo(hitRate, 1.7);
  });

  it('hits the prefixes when the cache is larger than the tier', async () => {
    const { summary } = await socketRun({
      workload: sized('prefix-suffix-tuner', { ...tuner, contextLength: 320, prefixRatio: 0.5 }),
    });
    expect(summary.cache).toEqual({ expectedHitRate: 0, observedHitRate: 0.5 });
    expect(summary.verdict.findings.map(({ code }) => code)).not.toContain('cache-above-plan');
  });

  it('sends other text under another seed', async () => {
    const firstPrompt = async (seed: number) =>
      (await socketRun({ workload: { kind: 'random-prefill', requestLength: 4, numRequests: 1 }, seed })).received[0]
        .body.messages;
    expect(await firstPrompt(1)).toEqual(await firstPrompt(1));
    expect(await firstPrompt(1)).not.toEqual(await firstPrompt(2));
  });
});

describe("LMCache's status", () => {
  const entry = (bytes: unknown, more = {}) => ({
    model_name: 'm',
    kv_cache_layout: { cache_size_per_token: bytes },
    ...more,
  });
  async function sizedBy(status: object | string, options = {}) {
    const seen = [];
    const server = createServer((request, response) => {
      seen.push([request.url, request.headers.authorization]);
      response.end(typeof status === 'string' ? status : JSON.stringify(status));
    });
    const { port } = await listening(server);
    const { simulator } = await simulated({ model: 'm' });
    const workload = { kind: 'long-doc-qa', lmcacheUrl: `127.0.0.1:${port}/`, ...options } as const;
    const { plan } = await dryRun({ endpoint: { baseUrl: simulator.url, apiKey: 'engine-key' }, workload });
    return { workload: plan.workload, seen };
  }

  it.each([
    [{ cache_context_meta: { 0: entry(1, { model_name: 'other' }), 1: entry(163_840, { world_size: 1 }) } }, 6553],
    [{ cache_context_meta: {}, cb_gpu_context_meta: { 0: entry(131_072) } }, 8192],
    [{ cache_context_meta: { 0: entry(81_920, { world_size: 4 }) } }, 3276],
  ])('gives the tokens in a GB, for the model that the engine lists', async (status, tokens) => {
    const { workload, seen } = await sizedBy(status);
    expect(workload.tokensPerGbKvcache).toBe(tokens);
    expect(workload).not.toHaveProperty('lmcacheUrl');
    expect(seen).toEqual([['/status', undefined]]);
  });

  it('is not asked when the number is given', async () => {
    expect((await sizedBy({}, { tokensPerGbKvcache: 100 })).seen).toEqual([]);
  });

  it.each([
    ['<html>', 'not a JSON object'],
    [{ cache_context_meta: null }, 'has no entries'],
    [
      { cache_context_meta: { 0: { model_name: 'z' }, 1: { model_name: 'a' }, 2: { model_name: 'z' } } },
      'It has: a, z\\.',
    ],
    [{ cache_context_meta: { 0: { model_name: 'm' } } }, 'no kv_cache_layout'],
    [{ cache_context_meta: { 0: entry(undefined) } }, 'no cache_size_per_token'],
    [{ cache_context_meta: { 0: entry(0) } }, 'cache_size_per_token is not a number above 0'],
  ])('names what is wrong with %j', async (status, cause) => {
    await expect(sizedBy(status)).rejects.toThrow(new RegExp(`/status: .*${cause}`));
  });
});
