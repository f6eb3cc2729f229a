import { roundHalfToEven } from '../../basics.js';
import type { Conversation } from '../../conversation.js';
import { PlanError } from '../../errors.js';
import { inFlight, itemsFilling, type KvDesign, refuseTooMany, singleTurnShape } from './design.js';
import type { KvPlanOf } from './options.js';

const BREAKER_TOKENS = 32;
const MIN_SUFFIX_TOKENS = 100;
const OVERFLOW = 1.05;

export function prefixSuffixTuner(options: KvPlanOf<'prefix-suffix-tuner'>, tokensPerGb: number): KvDesign {
  const { contextLength, thrash, restSeconds } = options;
  const prefixTokens = Math.max(1, roundHalfToEven(contextLength * options.prefixRatio));
  const suffixTokens = contextLength - prefixTokens - BREAKER_TOKENS;
  if (suffixTokens < MIN_SUFFIX_TOKENS) {
    throw new PlanError(
      `A prefix of ${prefixTokens} tokens and a breaker of ${BREAKER_TOKENS} leave ${Math.max(0, suffixTokens)} for the suffix, which needs ${MIN_SUFFIX_TOKENS}. ` +
        'Raise `workload.contextLength`, or lower `workload.prefixRatio`.',
    );
  }
  const tierTokens = Math.round(thrash * tokensPerGb);
  const prefixes = itemsFilling(thrash * OVERFLOW * tokensPerGb, contextLength);
  refuseTooMany(prefixes, 'prefixes', 'thrash');
  // All the other requests come between two uses of a prefix. An LRU tier keeps what room they leave.
  const roomLeft = Math.max(0, tierTokens - (prefixes - 1) * contextLength);
  const keptTokens = options.warmup ? Math.min(prefixTokens, roomLeft) : 0;

  function request(pass: number, prefix: number): Conversation {
    const id = `pass${pass}_p${prefix}`;
    const text = [
      { key: `prefix${prefix}`, tokens: prefixTokens },
      { key: id, tokens: BREAKER_TOKENS },
      { key: 'suffix', tokens: suffixTokens },
    ];
    return { id, turns: [{ text, maxTokens: 1 }], cachedTokens: pass === 2 ? keptTokens : 0 };
  }
  const greeting: Conversation = { id: 'warmup', turns: [{ text: { key: 'greeting', tokens: 1 }, maxTokens: 1 }] };
  const kept =
    keptTokens > 0
      ? ` With only ${prefixes} prefix(es), it keeps ${keptTokens} tokens of each if it evicts by the block; a shorter \`workload.contextLength\` leaves it none.`
      : '';
  const message = `The planned hits are those of an LRU tier of ${tierTokens} tokens.${kept} More hits, up to ${((100 * prefixTokens) / contextLength).toFixed(0)}% for a prefix cache, mean that a larger tier served them.`;
  return {
    measured: { count: prefixes, at: (index) => request(2, index) },
    warmUp: { count: prefixes + 1, at: (index) => (index === 0 ? greeting : request(1, index - 1)), restSeconds },
    pacing: inFlight(1),
    shape: singleTurnShape(contextLength, 1),
    description: `${prefixes} prefix(es) of ${prefixTokens} tokens, each before ${BREAKER_TOKENS} new and ${suffixTokens} common ones, to overflow ${thrash} GB`,
    facts: {
      prefixes,
      prefixTokens,
      breakerTokens: BREAKER_TOKENS,
      suffixTokens,
      tierTokens,
      largerTierHitRate: options.warmup ? prefixTokens / contextLength : 0,
      workingSetTokens: prefixes * contextLength,
    },
    findings: options.warmup ? [{ code: 'tier-overflow', message }] : [],
  };
}
