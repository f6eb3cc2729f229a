import { z } from 'zod';
import type { Conversation, Turn } from '../conversation.js';
import { PlanError } from '../errors.js';
import { count, lengthSchema, MAX_TOKENS, share } from '../plan/fields.js';
import { type Random, randomFor } from '../random.js';
import { makeShard, type Shard } from '../shard.js';
import { type Limits, lengthsOf, roundAtRandom, weightedIndex } from './lengths.js';
import { longestOf } from './shape-tally.js';
import { defaultHitRate, promptAt, type Solution, solve } from './solver.js';
import type { Workload, WorkloadContext } from './workload.js';

export const TOKEN_LIMITS: Limits = { min: 1, max: MAX_TOKENS, isWhole: true };
const TURN_LIMITS: Limits = { min: 1, max: 10_000, isWhole: true };
const PRIMING_CONCURRENCY = 8;

export const syntheticSchema = z.strictObject({
  kind: z.literal('synthetic'),
  isl: lengthSchema(TOKEN_LIMITS).default(1000),
  osl: lengthSchema(TOKEN_LIMITS).default(100),
  numTurns: lengthSchema(TURN_LIMITS).default(1),
  hitRate: share.optional(),
  sharedSystemPromptRatio: share.default(1),
  historyTokens: z.int().min(0).optional(),
  /** How many different shared system prompts there are. */
  numPrefixes: count.max(100_000).optional(),
  /** Prefix k, from 1, is drawn with weight 1 / k^skew. */
  prefixSkew: z.number().min(0).max(10).optional(),
});

type Options = z.output<typeof syntheticSchema>;

/** The first draws of a conversation, which are all that another shard needs to know of it. */
interface Opening {
  random: Random;
  /** Of its own text, beside the solution's. */
  scale: number;
  prefix: number;
  sharedTokens: number;
}

const prefixKey = (prefix: number): string => (prefix === 0 ? 'shared' : `shared${prefix}`);

function describe(options: Options, hitRate: number, { sharedTokens, uniqueTokens, userTokens }: Solution): string {
  const { numTurns, isl, osl, numPrefixes = 1, prefixSkew = 0 } = options;
  return (
    `${numTurns} turn(s), ${isl} tokens in and ${osl} out, hit rate ${hitRate} ` +
    `(system prompt ${sharedTokens} shared + ${uniqueTokens} own, ${userTokens} new a turn${typeof isl === 'string' ? ', on average' : ''})` +
    (numPrefixes > 1 ? `, ${numPrefixes} prefixes with skew ${prefixSkew}` : '')
  );
}

function refuseUnusedPrefixes({ numPrefixes = 1, prefixSkew = 0 }: Options, { sharedTokens }: Solution): void {
  if (numPrefixes === 1 && prefixSkew > 0)
    throw new PlanError('`workload.prefixSkew` needs `workload.numPrefixes` above 1.');
  if (numPrefixes > 1 && sharedTokens === 0) {
    throw new PlanError(
      'These lengths leave no shared system prompt for `workload.numPrefixes`. Raise `workload.hitRate` or `workload.sharedSystemPromptRatio`.',
    );
  }
}

export function openSynthetic(options: Options, { seedKey, load }: WorkloadContext): Workload {
  const { numPrefixes = 1, prefixSkew = 0 } = options;
  const inputs = lengthsOf(options.isl, TOKEN_LIMITS);
  const outputs = lengthsOf(options.osl, TOKEN_LIMITS);
  const turnCounts = lengthsOf(options.numTurns, TURN_LIMITS);
  const { historyTokens = outputs.mean } = options;
  if (historyTokens > outputs.mean) throw new PlanError('`workload.historyTokens` cannot be more than `workload.osl`.');
  const turnVariance = turnCounts.meanSquare - turnCounts.mean ** 2;
  const means = { ...options, isl: inputs.mean, numTurns: turnCounts.mean, turnVariance, historyTokens };
  const replyOption = options.historyTokens === undefined ? 'osl' : 'historyTokens';
  const hitRate = options.hitRate ?? defaultHitRate(means, replyOption);
  const solution = solve({ ...means, hitRate }, replyOption);
  refuseUnusedPrefixes(options, solution);
  const pickPrefix = weightedIndex(Array.from({ length: numPrefixes }, (_, at) => (at + 1) ** -prefixSkew));

  function openingOf(key: string): Opening {
    const random = randomFor(seedKey, key);
    const scale = typeof options.isl === 'number' ? 1 : inputs.draw(random) / solution.effectiveIsl;
    return { random, scale, prefix: pickPrefix(random), sharedTokens: Math.floor(scale * solution.sharedTokens) };
  }

  function conversationOf(key: string, { random, scale, prefix, sharedTokens } = openingOf(key)): Conversation {
    const uniqueTokens = Math.floor(scale * solution.uniqueTokens);
    const turnCount = turnCounts.draw(random);
    const turns: Turn[] = [];
    // Rounding the running total, not each part, makes a one-turn prompt exactly the drawn length.
    for (let turn = 0, written = sharedTokens + uniqueTokens; turn < turnCount; turn++) {
      const tokens = Math.max(1, Math.round(scale * promptAt(solution, 0, turn).total) - written);
      const maxTokens = outputs.draw(random);
      const kept = maxTokens === outputs.mean ? historyTokens : (maxTokens * historyTokens) / outputs.mean;
      const text = { key: `${key}.${turn}`, tokens };
      turns.push({ text, maxTokens, historyTokens: Math.min(maxTokens, roundAtRandom(kept, random)) });
      written += tokens;
    }
    const system = [
      { key: prefixKey(prefix), tokens: sharedTokens },
      { key, tokens: uniqueTokens },
    ];
    const messages = sharedTokens + uniqueTokens > 0 ? [{ role: 'system', content: system } as const] : [];
    return { messages, turns, cachedTokens: sharedTokens };
  }

  /** Where no warm-up has sent the prefixes, each is cached only as far as an earlier conversation has sent it. */
  function* fromColdCache(shard: Shard): Generator<Conversation> {
    const sentTokens = new Uint32Array(numPrefixes);
    for (let index = 0; ; index++) {
      const opening = openingOf(`main${index}`);
      const { prefix, sharedTokens } = opening;
      const held = sentTokens[prefix] as number;
      sentTokens[prefix] = Math.max(held, sharedTokens);
      if (index % shard.count !== shard.index) continue;
      yield { ...conversationOf(`main${index}`, opening), cachedTokens: Math.min(held, sharedTokens) };
    }
  }

  const main = (index: number): Conversation => conversationOf(`main${index}`);
  const isFixed = [options.isl, options.osl, options.numTurns].every((length) => typeof length === 'number');
  const longest = longestOf(main, isFixed ? 1 : load.numSessions);
  const primes = numPrefixes > 1 && (load.warmUp ?? 'auto') === 'auto';
  const primer = (prefix: number): Conversation => ({
    messages: [{ role: 'system', content: { key: prefixKey(prefix), tokens: longest.cachedTokens } }],
    turns: [{ text: { key: `primer${prefix}`, tokens: 1 }, maxTokens: 1 }],
  });
  // The rarest go first, so that a cache too small for them all ends up holding the common ones.
  const primers = (shard: Shard): Iterable<Conversation> =>
    makeShard(numPrefixes, shard, (index) => primer(numPrefixes - 1 - index));
  const fixedTurns = isFixed ? turnCounts.mean : 0;

  return {
    // `historyTokens` stays as given, so that it follows `osl` when a saved plan is run with another.
    resolved: { ...options, hitRate },
    count: Number.POSITIVE_INFINITY,
    conversations: (shard) =>
      numPrefixes > 1 && !primes ? fromColdCache(shard) : makeShard(Number.POSITIVE_INFINITY, shard, main),
    spare: (index) => conversationOf(`spare${index}`),
    prelude: primes
      ? {
          conversations: primers,
          concurrency: Math.min(PRIMING_CONCURRENCY, load.concurrency ?? load.maxInFlight ?? PRIMING_CONCURRENCY),
          restMs: 0,
        }
      : undefined,
    defaultWarmUp: 'auto',
    shape: {
      meanTurns: turnCounts.mean,
      meanInputTokens: typeof options.isl === 'number' ? solution.effectiveIsl : inputs.mean,
      meanOutputTokens: outputs.mean,
      longestTokens: longest.tokens,
    },
    description: describe(options, hitRate, solution),
    facts: {
      ...solution,
      perTurn: Array.from({ length: fixedTurns }, (_, turn) => promptAt(solution, historyTokens, turn)),
    },
  };
}
