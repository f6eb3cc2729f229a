import { z } from 'zod';
import { sumOf } from '../basics.js';
import type { Conversation, Turn } from '../conversation.js';
import { MAX_TURN_ROWS } from '../metrics/tick.js';
import { count, MAX_TOKENS, seconds } from '../plan/fields.js';
import { PAUSE_LIMITS } from '../plan/think-time.js';
import { randomFor } from '../random.js';
import { makeShard } from '../shard.js';
import { bell, type Lengths, type Limits, uniform, weightedIndex } from './lengths.js';
import { longestOf } from './shape-tally.js';
import { TOKEN_LIMITS } from './synthetic.js';
import type { Workload, WorkloadContext } from './workload.js';

const perRound = <Item extends z.ZodType>(item: Item) => z.array(item).min(1).max(MAX_TURN_ROWS);
const meanTokens = z
  .number()
  .min(1)
  .max(MAX_TOKENS / 2);
const LISTS = ['roundRatios', 'meanNewTokensPerRound', 'meanReturnTokensPerRound', 'meanInterRoundInterval'] as const;

export const mixSchema = z
  .strictObject({
    kind: z.literal('mix'),
    numRounds: count.max(MAX_TURN_ROWS).optional(),
    /** Requests in flight. Users who are between rounds hold no slot. */
    numClients: count.max(1_000_000),
    /** Entry i weighs the users who stay for i + 1 rounds. */
    roundRatios: perRound(z.number().min(0).max(1e15)).refine(
      (weights) => weights.some(Boolean),
      'needs a weight above 0',
    ),
    meanNewTokensPerRound: perRound(meanTokens),
    meanReturnTokensPerRound: perRound(meanTokens),
    /** Seconds before each round, so the first entry is unused. */
    meanInterRoundInterval: perRound(seconds),
    /** The deviation of reply lengths and intervals, as a share of their mean. */
    spread: z.number().min(0).max(2).default(0.25),
  })
  .superRefine((options, context) => {
    const { numRounds = options.roundRatios.length } = options;
    for (const name of LISTS.filter((list) => options[list].length !== numRounds)) {
      const message = `has ${options[name].length} entries, but there are ${numRounds} rounds`;
      context.addIssue({ code: 'custom', path: [name], message });
    }
  });

type Options = z.output<typeof mixSchema>;
type Round = Record<'newTokens' | 'replyTokens' | 'pauseSeconds', Lengths>;

function roundsOf(options: Options): Round[] {
  const around = (mean: number, limits: Limits): Lengths => bell('normal', mean, options.spread * mean, limits);
  return options.meanNewTokensPerRound.map((mean, round) => {
    const fewest = Math.max(1, Math.floor(0.8 * mean));
    return {
      newTokens: uniform(fewest, Math.round(2 * mean) - fewest, true),
      replyTokens: around(options.meanReturnTokensPerRound[round] as number, TOKEN_LIMITS),
      pauseSeconds: around(options.meanInterRoundInterval[round] as number, PAUSE_LIMITS),
    };
  });
}

/** What the mean user sends, over all of its rounds. */
function meansOf(
  { roundRatios }: Options,
  rounds: Round[],
): Record<'requests' | 'input' | 'output' | 'cached', number> {
  const total = sumOf(roundRatios);
  const means = { requests: 0, input: 0, output: 0, cached: 0 };
  let staying = 1;
  let history = 0;
  for (const [round, { newTokens, replyTokens }] of rounds.entries()) {
    means.requests += staying;
    means.cached += staying * history;
    means.input += staying * (history + newTokens.mean);
    means.output += staying * replyTokens.mean;
    history += newTokens.mean + replyTokens.mean;
    staying -= (roundRatios[round] as number) / total;
  }
  return means;
}

export function openMix(options: Options, { seedKey, load }: WorkloadContext): Workload {
  const rounds = roundsOf(options);
  const pickLastRound = weightedIndex(options.roundRatios);
  function user(key: string): Conversation {
    const random = randomFor(seedKey, key);
    const turns = rounds.slice(0, pickLastRound(random) + 1).map(
      ({ newTokens, replyTokens, pauseSeconds }, round): Turn => ({
        text: { key: `${key}.${round}`, tokens: newTokens.draw(random) },
        maxTokens: replyTokens.draw(random),
        delayMs: round === 0 ? 0 : 1000 * pauseSeconds.draw(random),
      }),
    );
    return { turns, raw: true };
  }
  const main = (index: number): Conversation => user(`main${index}`);
  const { requests, input, output, cached } = meansOf(options, rounds);
  return {
    resolved: { ...options, numRounds: rounds.length },
    count: Number.POSITIVE_INFINITY,
    conversations: (shard) => makeShard(Number.POSITIVE_INFINITY, shard, main),
    spare: (index) => user(`spare${index}`),
    pacing: { kind: 'closed', slots: options.numClients, heldBy: 'request' },
    defaultWarmUp: 0,
    shape: {
      meanTurns: requests,
      meanInputTokens: input / requests,
      meanOutputTokens: output / requests,
      longestTokens: longestOf(main, load.numSessions).tokens,
    },
    description: `a mix of users who stay for up to ${rounds.length} round(s), ${requests.toFixed(2)} on average, with spread ${options.spread}`,
    facts: { meanRounds: requests, steadyHitRate: cached / input },
  };
}
