import { basename } from 'node:path';
import { type Conversation, type Conversations, partsOf, type Text, type Turn } from '../../conversation.js';
import { PlanError } from '../../errors.js';
import type { Finding } from '../../metrics/summary-types.js';
import { printable } from '../../plan/secrets.js';
import { makeShard, pickShard, type Shard } from '../../shard.js';
import { lookAlikes } from '../look-alike.js';
import type { Workload, WorkloadContext } from '../workload.js';
import type { DatasetPlan } from './options.js';
import { Sizer, UNIQUE_PREFIX_TOKENS } from './sizer.js';
import { findDataset } from './source.js';
import { rereadDataset, type Survey, surveyDataset } from './survey.js';

function withUniquePrefix(conversation: Conversation, index: number): Conversation {
  const prefixed = (text: Text): Text => [
    { key: `main${index}`, tokens: UNIQUE_PREFIX_TOKENS },
    '\n',
    ...partsOf(text),
  ];
  const { messages = [], turns } = conversation;
  if (messages.length > 0) {
    return {
      ...conversation,
      messages: messages.map((one, at) => (at ? one : { ...one, content: prefixed(one.content) })),
    };
  }
  return { ...conversation, turns: turns.map((one, at) => (at ? one : { ...one, text: prefixed(one.text) })) };
}

const asCached = (conversation: Conversation, repliesRepeat: boolean): Conversation => ({
  ...conversation,
  turns: conversation.turns.map((turn, at) => (at === 0 || repliesRepeat ? { ...turn, cachedShare: 1 } : turn)),
});

/** Spares share as much of their start as the real conversations do, such as a common system prompt. */
function sparesLike(head: Conversation[], count: (text: string) => number): Workload['spare'] {
  const samples = head.map(({ messages = [], turns, raw }) => {
    const { stringTokens = 0, cachedShare = 0 } = turns[0] as Turn;
    const cachedTokens = Math.round(stringTokens * cachedShare);
    return { messages, raw, cachedTokens, turns: turns.map(({ text, maxTokens }) => ({ text, maxTokens })) };
  });
  return lookAlikes(samples, count);
}

function findingsOf({ emptyRows, rowsWithLostParts }: Survey, { longTurns }: Sizer): Finding[] {
  const leftOut = [
    emptyRows > 0 && `${emptyRows} row(s) with no user text`,
    longTurns > 0 && `${longTurns} turn(s) past \`workload.maxContextTokens\``,
    rowsWithLostParts > 0 && `the tool calls, tool results or images of ${rowsWithLostParts} row(s)`,
  ].filter(Boolean);
  if (leftOut.length === 0) return [];
  return [{ code: 'dataset-left-out', message: `Left out of the dataset: ${leftOut.join('; ')}.` }];
}

function repeatsInWords(count: number, distinct: number): string {
  if (count <= distinct) return '';
  if (count === Number.POSITIVE_INFINITY) return ', repeated if they run out';
  return `, repeated to make ${count} (${Number((100 * (1 - distinct / count)).toPrecision(3))}% repeats)`;
}

export async function openDataset(
  options: DatasetPlan,
  { load, tokenizer, target, signal }: WorkloadContext,
): Promise<Workload> {
  const source = await findDataset(options.dataset);
  const sizer = new Sizer(options, tokenizer, target.saved.temperature === 0);
  const survey = await surveyDataset(source, sizer, load.numSessions ?? Number.POSITIVE_INFINITY, signal);
  const { conversations: distinct, requests, inputTokens, outputTokens, shape } = sizer.tally;
  if (distinct === 0) {
    const cause = sizer.longTurns > 0 ? 'fits `workload.maxContextTokens` with its reply' : 'has any user text';
    throw new PlanError(`No row of ${options.dataset} ${cause}.`);
  }
  const count = load.numSessions ?? (load.durationSeconds ? Number.POSITIVE_INFINITY : distinct);
  const numbered = (conversation: Conversation, index: number): Conversation => {
    const repeat = index >= distinct;
    if (options.uniquePrefix) return { ...withUniquePrefix(conversation, index), repeat };
    return repeat ? { ...asCached(conversation, sizer.repliesRepeat), repeat } : conversation;
  };
  async function* passes(): AsyncGenerator<Conversation> {
    for (let index = 0; ;) {
      for await (const conversation of rereadDataset(source, survey)) {
        yield numbered(conversation, index++);
        if (index === count) return;
      }
    }
  }
  const held = survey.conversations;
  const conversations = (shard: Shard): Conversations =>
    held
      ? makeShard(count, shard, (index) => numbered(held[index % distinct] as Conversation, index))
      : pickShard(passes(), shard);

  const lengthsAreEstimated = sizer.hasEstimated;
  const name = source.set?.name ?? printable(basename(options.dataset));
  return {
    resolved: options,
    count,
    conversations,
    spare: sparesLike(survey.head, (text) => sizer.count(text)),
    defaultWarmUp: 'auto',
    shape,
    description:
      `${survey.isWholeFile ? '' : 'the first '}${distinct} conversation(s) of ${name}: ${requests} turn(s), averaging ` +
      `${Math.round(shape.meanInputTokens)} tokens in and ${Math.round(shape.meanOutputTokens)} out` +
      (lengthsAreEstimated ? ' (estimated)' : '') +
      repeatsInWords(count, distinct),
    facts: { conversations: distinct, requests, inputTokens, outputTokens, lengthsAreEstimated },
    findings: findingsOf(survey, sizer),
  };
}
