import type { Conversation, Message } from '../../conversation.js';
import { PlanError } from '../../errors.js';
import { shareOf } from '../../shard.js';
import { itemsFilling, type KvDesign, refuseTooMany } from './design.js';
import type { KvPlanOf } from './options.js';

const ACKNOWLEDGEMENT_TOKENS = 8;
const MAX_ROUNDS = 10_000;

export function multiRoundChat(options: KvPlanOf<'multi-round-chat'>, tokensPerGb: number): KvDesign {
  const { sharedPromptLength, chatHistoryLength, userInputLength, outputLength, qps, duration } = options;
  const users = itemsFilling(options.kvCacheVolume * tokensPerGb, sharedPromptLength + chatHistoryLength);
  // The request that is due at the very end is not sent, even if the product comes out a little high.
  const requests = Math.max(1, Math.ceil(qps * duration - 1e-9));
  refuseTooMany(users, 'users', 'kvCacheVolume');
  refuseTooMany(requests, 'requests', 'duration');
  const roundsOf = (user: number): number => shareOf(requests, { index: user, count: users });
  const [fewestRounds, mostRounds] = [roundsOf(users - 1), roundsOf(0)];
  if (mostRounds > MAX_ROUNDS) {
    throw new PlanError(
      `That makes ${mostRounds} rounds for each user, over the limit of ${MAX_ROUNDS}. Raise \`workload.kvCacheVolume\`, or lower \`workload.duration\`.`,
    );
  }
  const openingTokens = sharedPromptLength + chatHistoryLength + ACKNOWLEDGEMENT_TOKENS;
  const roundTokens = userInputLength + outputLength;
  const openingOf = (user: number): Message[] => [
    { role: 'system', content: { key: `system${user}`, tokens: sharedPromptLength } },
    { role: 'user', content: { key: `history${user}`, tokens: chatHistoryLength } },
    { role: 'assistant', content: { key: 'acknowledgement', tokens: ACKNOWLEDGEMENT_TOKENS } },
  ];
  const chat = (user: number): Conversation => ({
    id: `s${user}`,
    messages: openingOf(user),
    turns: Array.from({ length: roundsOf(user) }, (_, round) => ({
      text: { key: `query${user}.${round}`, tokens: userInputLength },
      maxTokens: outputLength,
      dueMs: (1000 * (user + round * users)) / qps,
    })),
    cachedTokens: options.warmup ? openingTokens : 0,
  });
  const greeting = (user: number): Conversation => ({
    id: `warmup_s${user}`,
    messages: openingOf(user),
    turns: [{ text: { key: 'greeting', tokens: 1 }, maxTokens: 1 }],
  });

  const activeUsers = Math.min(users, requests);
  const earlierRounds = (users * fewestRounds * (fewestRounds - 1)) / 2 + (requests % users) * fewestRounds;
  const finalTokens = (options.warmup ? users : activeUsers) * openingTokens + requests * roundTokens;
  const finalFootprintGb = finalTokens / tokensPerGb;
  const rounds = fewestRounds === mostRounds ? `${mostRounds}` : `${fewestRounds} or ${mostRounds}`;
  const message = `${requests} request(s) among ${users} users leave ${users - Math.max(0, requests - users)} of them without a second round, so most reuse comes from warm-up. Raise \`workload.qps\` or \`workload.duration\`.`;
  return {
    measured: { count: activeUsers, at: chat },
    warmUp: { count: users, at: greeting },
    pacing: { kind: 'timed' },
    shape: {
      meanTurns: requests / activeUsers,
      meanInputTokens: openingTokens + userInputLength + (roundTokens * earlierRounds) / requests,
      meanOutputTokens: outputLength,
      longestTokens: openingTokens + mostRounds * roundTokens,
      meanRequestsPerSecond: qps,
    },
    description:
      `${users} user(s), each with its own ${sharedPromptLength}-token prompt and ${chatHistoryLength}-token history, ` +
      `${rounds} round(s) each at ${qps} requests/s in all, ending at ${Number(finalFootprintGb.toPrecision(4))} GB of cache`,
    facts: { users, roundsPerUser: requests / users, workingSetTokens: finalTokens, finalFootprintGb },
    findings: requests < 1.5 * users ? [{ code: 'few-rounds', message }] : [],
  };
}
