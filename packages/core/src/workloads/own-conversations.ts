import { z } from 'zod';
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

const checked = (conversation: unknown, index: number): Conversation =>
  checkOptions(conversationSchema, conversation, `workload.conversations.${index}`);

async function* checkEach(source: Conversations): AsyncGenerator<Conversation> {
  let index = 0;
  for await (const conversation of source) yield checked(conversation, index++);
}

/** Reads the first few conversations, and gives them back in front of the rest. */
async function peek(source: Conversations, wanted: number): Promise<{ head: Conversation[]; all: Conversations }> {
  const rest = checkEach(source);
  const head: Conversation[] = [];
  while (head.length < wanted) {
    const next = await rest.next();
    if (next.done) break;
    head.push(next.value);
  }
  async function* all(): AsyncGenerator<Conversation> {
    try {
      yield* head;
      yield* rest;
    } finally {
      await rest.return(undefined);
    }
  }
  return { head, all: all() };
}

export async function openOwnConversations(
  { conversations: source }: z.output<typeof ownConversationsSchema>,
  { load, tokenizer }: WorkloadContext,
): Promise<Workload> {
  const list = Array.isArray(source) ? source.map(checked) : undefined;
  const sampleCount = load.warmUp === 'auto' ? LOOK_ALIKE_SAMPLES : 1;
  const { head, all } = await peek(list ?? source, sampleCount);
  if (head.length === 0) throw new PlanError('`workload.conversations` is empty. A saved plan does not hold them.');
  return {
    resolved: { kind: 'conversations', conversations: [] },
    count: list?.length,
    conversations: (shard) =>
      list ? makeShard(list.length, shard, (index) => list[index] as Conversation) : pickShard(all, shard),
    spare: lookAlikes(head, load.warmUp === 'auto' ? tokenizer.count : () => 0),
    pacing: head[0]?.turns[0]?.dueMs === undefined ? undefined : { kind: 'timed' },
    defaultWarmUp: 0,
    description: `${list?.length ?? 'a stream of'} conversations from the caller`,
  };
}
