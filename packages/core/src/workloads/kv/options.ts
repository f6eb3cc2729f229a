import { z } from 'zod';
import { count, MAX_TOKENS, positiveSeconds, seconds, tokenCount } from '../../plan/fields.js';

export const MAX_REQUESTS = 10_000_000;

const gigabytes = z.number().positive().max(1e6);
const inFlight = count.max(1_000_000);
const lengthOrNone = z.int().min(0).max(MAX_TOKENS);

/** All five take these, since LMCache's config files hold them whether or not the workload is sized by them. */
const common = {
  /** GB, of 2^30 bytes, of KV cache that the workload should occupy. */
  kvCacheVolume: gigabytes.default(100),
  tokensPerGbKvcache: count.optional(),
  /** An LMCache server to ask for the tokens in a GB. */
  lmcacheUrl: z.string().min(1).optional(),
  /** False skips the workload's own warm-up, to measure a cold start. */
  warmup: z.boolean().default(true),
};

export const kvSchemas = [
  z.strictObject({
    kind: z.literal('long-doc-qa'),
    ...common,
    documentLength: tokenCount.default(10_000),
    queryPerDocument: count.default(2),
    shufflePolicy: z.enum(['random', 'tile']).default('random'),
    numInflightRequests: inFlight.default(3),
    maxOutputLength: tokenCount.default(128),
  }),
  z.strictObject({
    kind: z.literal('multi-round-chat'),
    ...common,
    sharedPromptLength: tokenCount.default(2000),
    chatHistoryLength: tokenCount.default(10_000),
    userInputLength: tokenCount.default(50),
    outputLength: tokenCount.default(200),
    qps: z.number().positive().max(1_000_000).default(1),
    duration: positiveSeconds.default(60),
  }),
  z.strictObject({
    kind: z.literal('long-doc-permutator'),
    ...common,
    numContexts: count.max(1000).default(5),
    contextLength: tokenCount.default(5000),
    systemPromptLength: lengthOrNone.default(1000),
    numPermutations: count.default(10),
    numInflightRequests: inFlight.default(1),
    maxOutputLength: tokenCount.default(128),
  }),
  z.strictObject({
    kind: z.literal('prefix-suffix-tuner'),
    ...common,
    contextLength: tokenCount.default(8000),
    prefixRatio: z.number().gt(0).lt(1).default(0.8),
    /** GB of the cache tier to overflow. */
    thrash: gigabytes.default(20),
    /** After warm-up, for eviction to run. */
    restSeconds: seconds.default(5),
  }),
  z.strictObject({
    kind: z.literal('random-prefill'),
    ...common,
    requestLength: tokenCount.default(10_000),
    numRequests: inFlight.default(50),
  }),
] as const;

export type KvPlan = z.output<(typeof kvSchemas)[number]>;
export type KvPlanOf<Kind extends KvPlan['kind']> = Extract<KvPlan, { kind: Kind }>;
