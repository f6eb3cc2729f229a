import { z } from 'zod';
import type { Conversation } from '../conversation.js';
import { PlanError } from '../errors.js';
import { count, share, tokenCount } from '../plan/fields.js';
import { makeShard } from '../shard.js';
import { defaultHitRate, promptAt, solve } from './solver.js';
import type { Workload } from './workload.js';

export const syntheticSchema = z.strictObject({
  kind: z.literal('synthetic'),
  isl: tokenCount.default(1000),
  osl: tokenCount.default(100),
  numTurns: count.max(10_000).default(1),
  hitRate: share.optional(),
  sharedSystemPromptRatio: share.default(1),
  historyTokens: z.int().min(0).optional(),
});

export function openSynthetic(options: z.output<typeof syntheticSchema>): Workload {
  const { osl, numTurns, historyTokens = osl } = options;
  if (historyTokens > osl) throw new PlanError('`workload.historyTokens` cannot be more than `workload.osl`.');
  const replyOption = options.historyTokens === undefined ? 'osl' : 'historyTokens';
  const hitRate = options.hitRate ?? defaultHitRate({ ...options, historyTokens }, replyOption);
  const solution = solve({ ...options, historyTokens, hitRate }, replyOption);
  const { userTokens, sharedTokens, uniqueTokens } = solution;

  const conversation = (key: string): Conversation => {
    const system = [
      { key: 'shared', tokens: sharedTokens },
      { key, tokens: uniqueTokens },
    ];
    const turns = [];
    for (let turn = 0; turn < numTurns; turn++) {
      turns.push({ text: { key: `${key}.${turn}`, tokens: userTokens }, maxTokens: osl, historyTokens });
    }
    const messages = sharedTokens + uniqueTokens > 0 ? [{ role: 'system', content: system } as const] : [];
    return { messages, turns, cachedTokens: sharedTokens };
  };

  return {
    // `historyTokens` stays as given, so that it follows `osl` when a saved plan is run with another.
    resolved: { ...options, hitRate },
    count: Number.POSITIVE_INFINITY,
    conversations: (shard) => makeShard(Number.POSITIVE_INFINITY, shard, (index) => conversation(`main${index}`)),
    spare: (index) => conversation(`spare${index}`),
    defaultWarmUp: 'auto',
    shape: {
      meanTurns: numTurns,
      meanInputTokens: solution.effectiveIsl,
      meanOutputTokens: osl,
      longestTokens: promptAt(solution, historyTokens, numTurns - 1).total + osl,
    },
    description:
      `${numTurns} turn(s), ${options.isl} tokens in and ${osl} out, hit rate ${hitRate} ` +
      `(system prompt ${sharedTokens} shared + ${uniqueTokens} own, ${userTokens} new a turn)`,
    facts: {
      ...solution,
      perTurn: Array.from({ length: numTurns }, (_, turn) => promptAt(solution, historyTokens, turn)),
    },
  };
}
