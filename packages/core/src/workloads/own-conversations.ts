import { z } from 'zod';
import { unlessAborted } from '../abort.js';
import type { Conversation, Conversations } from '../conversation.js';
import { PlanError } from '../errors.js';
import { checkOptions } from '../plan/check.js';
import { headerValue, MAX_TOKENS, share, tokenCount } from '../plan/fields.js';
import { makeShard, pickShard } from '../shard.js';
import { lookAlikes } from './look-alike.js';
import type { Workload, WorkloadContext } from './workload.js';

const LOOK_ALIKE_SAMPLES = 32;

export const isIterable = (value: unknown): value is Conversations =>
  typeof value === 'object' && value !== null && (Symbol.iterator in value || Symbol.asyncIterator in value);

export const ownConversationsSchema = z.strictObject({
  kind: z.literal('conversations'),
  conversations: z.custom<Conversations>(isIterable, 'expected an array, iterable or async iterable of conversations'),
});

const length = z.int().min(0).max(MAX_TOKENS);
const partSchema = z.union([z.string(), z.strictObject({ key: z.union([z.string(), z.number()]), tokens: length })]);
const textSchema = z.union([partSchema, z.array(partSchema)], 'expected a string, { key, tokens }, or a list of them');
const roleSchema = z.enum(['system', 'developer', 'user', 'assistant']);
const turnSchema = z.strictObject({
  text: textSchema,
  maxTokens: tokenCount,
  delayMs: z.number().min(0).optional(),
  dueMs: z.number().min(0).optional(),
  historyTokens: length.optional(),
  cachedShare: share.optional(),
  stringTokens: length.optional(),
});
const conversationSchema = z.strictObject({
  id: headerValue.optional(),
  messages: z.array(z.strictObject({ role: roleSchema, content: textSchema })).optional(),
  turns: z.array(turnSchema).min(1),
  cachedTokens: length.optional(),
  raw: z.boolean().optional(),
  measured: z.boolean().optional(),
  repeat: z.boolean().optional(),
});

/** Makes the check of each conversation in turn. A replay reads no further than the next that is due, so it needs them in order. */
function checker(isReplay: boolean): (given: unknown) => Conversation {
  let index = 0;
  let latestMs = 0;
  return (given) => {
    const path = `workload.conversations.${index++}`;
    const conversation = checkOptions(conversationSchema, given, path);
    const dueMs = conversation.turns[0]?.dueMs ?? latestMs;
    if (isReplay && dueMs < latestMs) {
      throw new PlanError(
        `\`${path}\` is due at ${dueMs} ms, but follows one that is due at ${latestMs} ms. Sort the conversations by their first turn's dueMs.`,
      );
    }
    latestMs = dueMs;
    return conversation;
  };
}

async function* checkEach(source: Conversations, check: ReturnType<typeof checker>): AsyncGenerator<Conversation> {
  for await (const conversation of source) yield check(conversation);
}

async function take(source: AsyncIterator<Conversation>, wanted: number): Promise<Conversation[]> {
  const taken: Conversation[] = [];
  while (taken.length < wanted) {
    const next = await source.next();
    if (next.done) break;
    taken.push(next.value);
  }
  return taken;
}

async function* joined(head: Conversation[], rest: Conversations): AsyncGenerator<Conversation> {
  yield* head;
  yield* rest;
}

export async function openOwnConversations(
  { conversations: source }: z.output<typeof ownConversationsSchema>,
  { load, tokenizer, signal }: WorkloadContext,
): Promise<Workload> {
  const check = checker(load.concurrency === undefined && load.requestRate === undefined);
  const list = Array.isArray(source) ? source.map(check) : undefined;
  const stream = checkEach(list ? [] : source, check);
  // Not waited for: the caller's generator may be stuck in an `await`.
  const close = (): void => void stream.return(undefined).catch(() => {});
  const sampleCount = load.warmUp === 'auto' ? LOOK_ALIKE_SAMPLES : 1;
  const head =
    list?.slice(0, sampleCount) ??
    (await unlessAborted(take(stream, sampleCount), signal).catch((error) => {
      close();
      throw error;
    }));
  if (head.length === 0) throw new PlanError('`workload.conversations` is empty. A saved plan does not hold them.');
  return {
    resolved: { kind: 'conversations', conversations: [] },
    count: list?.length,
    conversations: (shard) =>
      list
        ? makeShard(list.length, shard, (index) => list[index] as Conversation)
        : pickShard(joined(head, stream), shard),
    spare: lookAlikes(head, load.warmUp === 'auto' ? tokenizer.count : () => 0),
    pacing: head[0]?.turns[0]?.dueMs === undefined ? undefined : { kind: 'timed' },
    defaultWarmUp: 0,
    description: `${list?.length ?? 'a stream of'} conversations from the caller`,
    close,
  };
}
