import { setTimeout as sleep } from 'node:timers/promises';
import { unlessAborted } from '../abort.js';
import type { Message } from '../conversation.js';
import { PlanError, ServerError } from '../errors.js';
import { randomFor } from '../random.js';
import { SystemClock } from '../runners/clock.js';
import type { Tokenizer } from '../text/tokenizer.js';
import { WordWriter } from '../text/word-writer.js';
import type { WorkloadShape } from '../workloads/workload.js';
import { BodyReader, type Dialect } from './body-reader.js';
import { describeModels, discoverServer, type ServerFacts, unusableServer } from './discovery.js';
import type { Call } from './exchange.js';
import type { Failure } from './failures.js';
import { GenerateFrames } from './generate-frames.js';
import { defaultFields, promptMaker, type RequestFields } from './prompt.js';
import { Reply } from './reply.js';
import type { Target } from './target.js';
import { type HttpTransport, httpTransport } from './transport.js';

/** What the checks before the load found out. */
export interface Setup {
  model: string | undefined;
  request: RequestFields;
  dialect: Dialect;
  /** Fields that the server refused, and what was sent instead. */
  adaptations: string[];
  /** Some servers answer to any name, which would then label another model's figures. */
  modelWarning?: string;
  closesAfterStream?: boolean;
  contextTokens: number | null;
  reportsUsage: boolean;
  /** The server was asked to ignore EOS and gave every token asked for. */
  holdsLength: boolean;
  serverTokensPerWord: number;
  /** What the chat template adds to a prompt of one message, and for each further message. */
  template: {
    baseTokens: number;
    tokensPerMessage: number;
    /** The part of `baseTokens` that is a stock system prompt, which a conversation's own replaces. */
    stockSystemTokens?: number;
  } | null;
  /** The pace of an unloaded reply. */
  pace: { ttftMs: number; frameGapMs: number; tokensPerFrame: number };
  checks: { requests: number; failed: number; tokens: number };
  /** The body of the latest check's reply, as byte strings in the pieces that it came in. */
  sampleReply: string[];
}

export interface PreflightOptions {
  target: Target;
  tokenizer: Tokenizer;
  wordPool: string[];
  seedKey: string;
  shape: WorkloadShape | undefined;
  signal: AbortSignal | undefined;
}

const CHECK_TOKENS = 8;
const SHORT_WORDS = 8;
const MAX_FAILED_CHECKS = 3;
const MAX_RETRY_AFTER_MS = 5000;
const OPTIONAL_FIELDS = ['ignore_eos', 'stream_options', 'include_usage', 'temperature', 'max_tokens'];
/** Failures that a loaded or flaky server may not repeat. */
const PASSING = /^(http-(429|5)|connection-(reset|closed)|truncated|error-|aborted|content-filter|bad-frame)/;

const isUnlisted = ({ listedModels, model = '' }: ServerFacts): boolean =>
  listedModels.length > 0 && !listedModels.includes(model);

export function assumedSetup(target: Target, facts?: ServerFacts): Setup {
  const { api, stream } = target.saved;
  const model = facts?.model ?? target.saved.model;
  return {
    model,
    request: defaultFields({ ...target.saved, extraBody: target.extraBody }, model),
    dialect: { api, stream, generateMode: facts?.generateMode },
    adaptations: [],
    modelWarning:
      facts?.model && isUnlisted(facts)
        ? `The server does not list ${model}, so another model may have answered. It lists: ${describeModels(facts.listedModels, target)}`
        : undefined,
    closesAfterStream: facts?.closesAfterStream,
    contextTokens: facts?.contextTokens ?? null,
    reportsUsage: false,
    holdsLength: false,
    serverTokensPerWord: 1,
    template: null,
    pace: { ttftMs: 0, frameGapMs: 0, tokensPerFrame: 1 },
    checks: { requests: 0, failed: 0, tokens: 0 },
    sampleReply: [],
  };
}

/** Stops sending the optional field that a refusal names. Returns false if it names none. */
export function adaptTo({ reason, message }: Failure, { request, adaptations }: Setup): boolean {
  if (!/^(http-(400|422)|error-frame)$/.test(reason)) return false;
  const fieldOf = (name: string): string => (name === 'include_usage' ? 'stream_options' : name);
  const isSent = (field: string): boolean =>
    field in request.fields || field in request.sampling || field === request.maxTokensField;
  // Some servers quote the whole request after the cause, so the first name is the one that counts.
  const [named] = OPTIONAL_FIELDS.filter((name) => message.includes(name) && isSent(fieldOf(name))).sort(
    (a, b) => message.indexOf(a) - message.indexOf(b),
  );
  if (named === undefined) return false;
  const field = fieldOf(named);
  delete request.fields[field];
  delete request.sampling[field];
  if (field === 'max_tokens') request.maxTokensField = 'max_completion_tokens';
  const instead = field === 'max_tokens' ? 'max_completion_tokens was sent instead' : 'it was left out';
  adaptations.push(`The server refused ${field}, so ${instead}.`);
  return true;
}

/** Sends one request outside any run, and waits for its reply. */
export async function askOnce(
  transport: HttpTransport,
  call: Omit<Call, 'onEnd'>,
  signal?: AbortSignal,
): Promise<void> {
  signal?.throwIfAborted();
  await unlessAborted(new Promise<void>((onEnd) => transport.send({ ...call, onEnd })), signal);
}

function refuseOverflow(shape: WorkloadShape | undefined, { contextTokens, template }: Setup): void {
  if (!shape || contextTokens === null) return;
  const overhead = template
    ? Math.round(
        template.baseTokens - (template.stockSystemTokens ?? 0) + template.tokensPerMessage * 2 * (shape.meanTurns - 1),
      )
    : 0;
  if (shape.longestTokens + overhead <= contextTokens) return;
  throw new PlanError(
    `The longest turn needs ${shape.longestTokens} tokens with its reply${overhead > 0 ? `, and ${overhead} for the chat template` : ''}, ` +
      `but the server's context holds ${contextTokens}. Use shorter prompts, replies or conversations, or a longer context. ` +
      'For a dataset or trace, `workload.maxContextTokens` leaves out what is too long.',
  );
}

type Ask = (...messages: Message[]) => Promise<Reply>;

function asker(transport: HttpTransport, setup: Setup, options: PreflightOptions): Ask {
  const { target, tokenizer, wordPool, seedKey, signal } = options;
  const writer = new WordWriter(wordPool, seedKey);
  const { checks } = setup;
  return async (...messages) => {
    for (;;) {
      const prompt = promptMaker(target.saved, setup.request, writer, tokenizer.renderChat)(false);
      for (const { role, content } of messages) prompt.add(role, content);
      const reply = new Reply(CHECK_TOKENS, 1, false);
      const reader = new BodyReader(reply, setup.dialect, false);
      reader.copy = [];
      const sessionId = `check-${checks.requests++}`;
      await askOnce(transport, { body: prompt.body(CHECK_TOKENS), reader, reply, sessionId }, signal);
      checks.tokens += (reply.inputTokens ?? 0) + (reply.outputTokens ?? reply.frames);
      const { failure } = reply;
      if (!failure) {
        if (reader.frames instanceof GenerateFrames) setup.dialect.generateMode ??= reader.frames.mode;
        setup.sampleReply = reader.copy;
        return reply;
      }
      if (adaptTo(failure, setup)) continue;
      const waitMs = failure.retryAfterMs ?? 0;
      const mayPass = PASSING.test(failure.reason) && waitMs <= MAX_RETRY_AFTER_MS;
      if (!mayPass) throw unusableServer(failure, target);
      if (++checks.failed === MAX_FAILED_CHECKS) {
        throw unusableServer(
          { ...failure, message: `${checks.failed} checks failed, the last with: ${failure.message}` },
          target,
        );
      }
      await sleep(waitMs, undefined, { signal });
    }
  };
}

/** Finds how the server counts our words and what its template adds, from prompts of known lengths. */
async function calibrate(ask: Ask, short: Reply, setup: Setup, options: PreflightOptions): Promise<void> {
  const { wordPool, seedKey, shape } = options;
  if (!shape || short.inputTokens === null) return;
  const room = Math.floor((setup.contextTokens ?? Number.POSITIVE_INFINITY) / 3);
  const length = Math.min(wordPool.length, room, Math.max(128, Math.round(shape.meanInputTokens)));
  const offset = Math.floor(randomFor(seedKey, 'check')() * wordPool.length);
  // Spread evenly over the pool, so that the ratio is the pool's own and not one sample's.
  const words = Array.from(
    { length },
    (_, at) => wordPool[(offset + Math.floor((at * wordPool.length) / length)) % wordPool.length],
  );
  const long = await ask({ role: 'user', content: [{ key: 'check', tokens: SHORT_WORDS }, ` ${words.join(' ')}`] });
  const ratio = ((long.inputTokens ?? 0) - short.inputTokens) / length;
  // Outside this range the server's counts are not counts of our text.
  if (!(ratio > 0.25 && ratio < 8)) return;
  if (Math.abs(ratio - 1) > 0.01) setup.serverTokensPerWord = ratio;

  const word = { key: 'check-turn', tokens: 1 };
  const chat = await ask(SHORT_MESSAGE, { role: 'assistant', content: word }, { role: 'user', content: word });
  const baseTokens = Math.max(0, Math.round(short.inputTokens - SHORT_WORDS * ratio));
  const tokensPerMessage = Math.max(0, Math.round((chat.inputTokens ?? 0) - short.inputTokens - 2 * ratio) / 2);
  setup.template = { baseTokens, tokensPerMessage };
  // One message and the opening of the reply explain this much. More may be a stock system prompt.
  if (baseTokens <= 2 * tokensPerMessage + 4) return;
  const instructed = await ask({ role: 'system', content: word }, SHORT_MESSAGE).catch((error) => {
    // Some templates refuse a system message, which matters only to a workload that has one.
    if (!(error instanceof ServerError)) throw error;
  });
  if (!instructed?.inputTokens) return;
  const savedTokens = short.inputTokens + ratio + tokensPerMessage - instructed.inputTokens;
  setup.template.stockSystemTokens = Math.max(0, Math.round(savedTokens));
}

const SHORT_MESSAGE: Message = { role: 'user', content: { key: 'check', tokens: SHORT_WORDS } };

function notePace(reply: Reply, setup: Setup): void {
  const { sentMs, firstOutputMs, lastOutputMs, frames, outputTokens } = reply;
  setup.reportsUsage = reply.inputTokens !== null && outputTokens !== null;
  setup.holdsLength =
    outputTokens === CHECK_TOKENS && { ...setup.request.fields, ...setup.request.sampling }.ignore_eos === true;
  if (sentMs === null || firstOutputMs === null) return;
  setup.pace = {
    ttftMs: firstOutputMs - sentMs,
    frameGapMs: (lastOutputMs - firstOutputMs) / Math.max(1, frames - 1),
    tokensPerFrame: (outputTokens ?? frames) / frames,
  };
}

/** Adds the server's own models to a refusal that a wrong name may have caused. */
export function withListedModels(error: unknown, facts: ServerFacts, target: Target): unknown {
  if (!(error instanceof ServerError && /^http-40[04]$/.test(error.reason) && isUnlisted(facts))) return error;
  return new ServerError(
    error.reason,
    `${error.message} The server lists: ${describeModels(facts.listedModels, target)}`,
  );
}

/** Checks URL, key, model and optional fields with a few short requests, on text that the run does not reuse. */
export async function checkServer(options: PreflightOptions): Promise<Setup> {
  const { target, shape, signal } = options;
  const facts = await discoverServer(target, signal);
  const setup = assumedSetup(target, facts);
  refuseOverflow(shape, setup);
  const transport = httpTransport(target, { clock: new SystemClock() });
  try {
    const ask = asker(transport, setup, options);
    const short = await ask(SHORT_MESSAGE);
    notePace(short, setup);
    await calibrate(ask, short, setup, options);
  } catch (error) {
    throw withListedModels(error, facts, target);
  } finally {
    await transport.close();
  }
  refuseOverflow(shape, setup);
  return setup;
}
