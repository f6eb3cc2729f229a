import { setImmediate as nextLoopTurn } from 'node:timers/promises';
import { type Conversation, type Conversations, type Message, partsOf, type Text, tokensOf } from '../conversation.js';
import { assumedSetup } from '../endpoints/preflight.js';
import { promptMaker } from '../endpoints/prompt.js';
import type { Finding } from '../metrics/summary-types.js';
import type { Plan } from '../plan/plan.js';
import { Session, type SessionTools } from '../runners/session.js';
import { sentPromptOf } from '../runners/shard-job.js';
import { shareOf, unsplitIndex } from '../shard.js';
import { WordWriter } from '../text/word-writer.js';
import type { Pacing } from '../workloads/workload.js';
import { type RunHooks, splitHooks } from './hooks.js';
import { type PreparedRun, prepareRun } from './prepare.js';
import type { BenchmarkOptions } from './run.js';

/** What a plan would send as measured load. Tokens leave out the chat template, and take every reply to be as long as asked. */
export interface DryRun {
  conversations: number;
  requests: number;
  inputTokens: number;
  outputTokens: number;
  expectedHitRate: number | null;
  /** The longest prompt plus its reply. */
  longestTokens: number;
  /**
   * `exact`: the whole run. `scaled`: the whole run, worked out from its first part. `sample`: only the first
   * conversations, since the plan does not fix how many follow.
   */
  extent: 'exact' | 'scaled' | 'sample';
  /** The workload's own warm-up, which comes on top. */
  warmUp: { requests: number; inputTokens: number };
  /** The first request, with the start of each message. */
  firstRequest: { messages: { role: Message['role']; tokens: number; start: string }[]; maxTokens: number } | null;
  plan: Plan;
  /** Null if the plan gives no load. */
  pacing: Pacing | null;
  workload: { description: string; facts: Record<string, unknown> };
  findings: Finding[];
}

const SAMPLE_CONVERSATIONS = 1000;
/** Of a source that never ends. Past this many, the rest is more of the same. */
const MAX_WALKED_REQUESTS = 1_000_000;
const CONVERSATIONS_BETWEEN_PAUSES = 16_384;
const SHOWN_WORDS = 32;
const SHOWN_CHARACTERS = 72;

interface Tally {
  conversations: number;
  requests: number;
  inputTokens: number;
  outputTokens: number;
  cachedTokens: number;
  longestTokens: number;
  first?: Conversation;
}

interface Walk {
  count(text: string): number;
  maxConversations: number;
  maxRequests: number;
  /** No turn that is due from then on is sent. */
  endMs: number;
  signal: AbortSignal | undefined;
  onRequest?(conversation: Conversation, position: number, turn: number): unknown;
}

const wholeWalk = ({ tokenizer }: PreparedRun, signal?: AbortSignal): Walk => ({
  count: tokenizer.count,
  maxConversations: Number.POSITIVE_INFINITY,
  maxRequests: Number.POSITIVE_INFINITY,
  endMs: Number.POSITIVE_INFINITY,
  signal,
});

async function tallyOf(source: Conversations, walk: Walk): Promise<Tally> {
  const { count, maxConversations, maxRequests, endMs, onRequest } = walk;
  const sum: Tally = {
    conversations: 0,
    requests: 0,
    inputTokens: 0,
    outputTokens: 0,
    cachedTokens: 0,
    longestTokens: 0,
  };
  if (maxConversations === 0) return sum;
  for await (const conversation of source) {
    const { messages = [], turns } = conversation;
    if ((turns[0]?.dueMs ?? 0) >= endMs) break;
    sum.first ??= conversation;
    let tokens = 0;
    let cachedTokens = conversation.cachedTokens ?? 0;
    for (const [turn, planned] of turns.entries()) {
      const { text, maxTokens, stringTokens, dueMs = 0, historyTokens = maxTokens, cachedShare = 0 } = planned;
      if (dueMs >= endMs || sum.requests >= maxRequests) break;
      const countString = stringTokens === undefined ? count : () => 0;
      if (turn === 0) for (const { content } of messages) tokens += tokensOf(content, countString);
      tokens += tokensOf(text, countString) + (stringTokens ?? 0);
      sum.requests++;
      sum.inputTokens += tokens;
      sum.outputTokens += maxTokens;
      sum.cachedTokens += Math.max(cachedTokens, cachedShare * tokens);
      sum.longestTokens = Math.max(sum.longestTokens, tokens + maxTokens);
      tokens += historyTokens;
      cachedTokens = tokens;
      if (onRequest) await onRequest(conversation, sum.conversations, turn);
    }
    if (++sum.conversations >= maxConversations || sum.requests >= maxRequests) break;
    if (sum.conversations % CONVERSATIONS_BETWEEN_PAUSES === 0) await nextLoopTurn();
    walk.signal?.throwIfAborted();
  }
  return sum;
}

function previewOf(
  { messages = [], turns: [turn] }: Conversation,
  writer: WordWriter,
  count: Walk['count'],
): DryRun['firstRequest'] {
  const startOf = (text: Text): string => {
    const pieces = partsOf(text)
      .slice(0, SHOWN_WORDS)
      .map((part) => {
        if (typeof part === 'string') return part.slice(0, SHOWN_CHARACTERS);
        const words = { ...part, tokens: Math.min(part.tokens, SHOWN_WORDS) };
        const bytes = Buffer.alloc(writer.maxBytes(words));
        return bytes.toString('utf8', 0, writer.write(words, bytes, 0));
      });
    return pieces.join('').trimStart().slice(0, SHOWN_CHARACTERS).toWellFormed();
  };
  const all: Message[] = [...messages, { role: 'user', content: turn?.text ?? '' }];
  return {
    messages: all.map(({ role, content }) => ({ role, tokens: tokensOf(content, count), start: startOf(content) })),
    maxTokens: turn?.maxTokens ?? 0,
  };
}

/** Gives `onPrompt` each request's body, with filler in place of the server's replies. */
function promptLogger(
  run: PreparedRun,
  writer: WordWriter,
  origin: 'main' | 'prelude',
  { onPrompt }: RunHooks,
): Walk['onRequest'] {
  if (!onPrompt) return undefined;
  const setup = assumedSetup(run.target);
  const makePrompt = promptMaker(run.target.saved, setup.request, writer, run.tokenizer.renderChat);
  const tools: SessionTools = { makePrompt, setup, count: undefined };
  return (conversation: Conversation, position: number, turn: number): unknown => {
    const session = new Session(conversation, unsplitIndex(position, run.shard), origin, turn, tools);
    return onPrompt(
      sentPromptOf(session, origin === 'main' ? 'measured' : 'warm-up', session.request().body, run.target),
    );
  };
}

async function rehearse(run: PreparedRun, hooks: RunHooks): Promise<DryRun> {
  const { plan, workload, pacing, shard, tokenizer } = run;
  const { durationSeconds = Number.POSITIVE_INFINITY, concurrency, requestRate } = plan.load;
  const conversationLimit = shareOf(run.conversationLimit, shard);
  const slots = requestRate ? shareOf(Math.ceil(requestRate * durationSeconds), shard) : Number.POSITIVE_INFINITY;
  const isEndless = workload.count === Number.POSITIVE_INFINITY;
  const isOpenEnded = workload.count !== undefined && !Number.isFinite(Math.min(conversationLimit, slots));
  const writer = new WordWriter(tokenizer.words(), run.seedKey);
  const whole = wholeWalk(run, hooks.signal);
  const warmUp = await tallyOf(workload.prelude?.conversations(shard) ?? [], {
    ...whole,
    onRequest: promptLogger(run, writer, 'prelude', hooks),
  });
  // The caller's own stream may never end either.
  const mayGoOn = isEndless || workload.count === undefined;
  const sum = await tallyOf(workload.conversations(shard), {
    ...whole,
    maxConversations: isOpenEnded ? SAMPLE_CONVERSATIONS : conversationLimit,
    maxRequests: mayGoOn ? Math.min(slots, MAX_WALKED_REQUESTS) : slots,
    endMs: pacing.kind === 'timed' ? durationSeconds * 1000 : whole.endMs,
    onRequest: promptLogger(run, writer, 'main', hooks),
  });
  const wasCut = mayGoOn && sum.requests === MAX_WALKED_REQUESTS;
  const factor = wasCut ? Math.min(conversationLimit / sum.conversations, slots / sum.requests) : 1;
  const isSample = isOpenEnded || !Number.isFinite(factor);
  const scaled = (total: number): number => (isSample ? total : Math.round(total * factor));
  return {
    conversations: scaled(sum.conversations),
    requests: scaled(sum.requests),
    inputTokens: scaled(sum.inputTokens),
    outputTokens: scaled(sum.outputTokens),
    expectedHitRate: sum.inputTokens > 0 ? sum.cachedTokens / sum.inputTokens : null,
    longestTokens: sum.longestTokens,
    extent: isSample ? 'sample' : factor > 1 ? 'scaled' : 'exact',
    warmUp: { requests: warmUp.requests, inputTokens: warmUp.inputTokens },
    firstRequest: sum.first ? previewOf(sum.first, writer, tokenizer.count) : null,
    plan,
    pacing: (concurrency ?? requestRate ?? workload.pacing) ? pacing : null,
    workload: { description: workload.description, facts: workload.facts ?? {} },
    findings: workload.findings ?? [],
  };
}

/**
 * Checks a plan and adds up what it would send, with no server. The plan may leave out its load and its end.
 * Of the hooks, only `signal` and `onPrompt` are used.
 */
export async function dryRun(options: BenchmarkOptions): Promise<DryRun> {
  const [hooks, plan] = splitHooks(options ?? {});
  const run = await prepareRun(plan, hooks.signal, { isDry: true });
  try {
    return await rehearse(run, hooks);
  } finally {
    run.tokenizer.close();
  }
}

/** What the workload's own warm-up sends from this shard, if it has one. */
export async function sizeOfWarmUp(run: PreparedRun): Promise<DryRun['warmUp'] | undefined> {
  const { workload, shard } = run;
  if (!workload.prelude) return undefined;
  const { requests, inputTokens } = await tallyOf(workload.prelude.conversations(shard), wholeWalk(run));
  return { requests, inputTokens };
}
