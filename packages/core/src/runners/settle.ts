import type { BodyReader } from '../endpoints/body-reader.js';
import type { Reply } from '../endpoints/reply.js';
import { roundIfKnown, roundToMicrosecond } from '../metrics/distribution.js';
import type { Phase, RequestOutcome, TurnRecord } from '../metrics/record.js';
import type { PlannedRequest, Session } from './session.js';

/** A request in flight. */
export interface Flight {
  session: Session;
  planned: Omit<PlannedRequest, 'body'>;
  phase: Phase;
  dueMs: number;
  startMs: number;
  lagMs: number | null;
  reply: Reply;
  reader: BodyReader;
}

export interface SettleTools {
  isStreamed: boolean;
  count(text: string): number;
  scrub(message: string): string;
  /** As other replies have had, for one that was cut off before its count came. */
  tokensPerFrame: number;
}

/** A reply with no output is sound only if its one token had no printable text, or all of it was hidden reasoning. */
export function failIfEmpty(reply: Reply): void {
  const { frames, outputTokens, reasoningTokens } = reply;
  const isExplained = outputTokens !== null && (outputTokens === 1 || outputTokens === reasoningTokens);
  if (frames === 0 && !isExplained) reply.fail('no-output', 'the reply ended without any output');
}

function estimateOutput({ reply, reader }: Flight, isWhole: boolean, tools: SettleTools): number {
  const { frames, answerFrames, maxTokens } = reply;
  if (frames >= maxTokens) return frames;
  if (!isWhole) return Math.min(maxTokens, Math.round(frames * tools.tokensPerFrame));
  return Math.min(maxTokens, frames - answerFrames + Math.max(answerFrames, tools.count(reader.frames.text())));
}

/** How many of a reply's tokens stay in history. */
export function answerTokensOf({ outputTokens, reasoningTokens }: TurnRecord, reply: Reply): number {
  // The record of a reply that was not streamed has no frames.
  const { frames } = reply;
  if (reply.answerFrames === 0) return 0;
  const tokens = outputTokens ?? frames;
  return reasoningTokens ? Math.max(0, tokens - reasoningTokens) : Math.round((tokens * reply.answerFrames) / frames);
}

export function recordOf(flight: Flight, hasEnded: boolean, endMs: number, tools: SettleTools): TurnRecord {
  const { session, planned, reply } = flight;
  if (hasEnded) failIfEmpty(reply);
  const { failure, frames } = reply;
  let outcome: RequestOutcome = { kind: hasEnded ? 'ok' : 'unfinished' };
  if (failure) outcome = { kind: 'failed', reason: failure.reason, message: tools.scrub(failure.message) };
  const isOk = outcome.kind === 'ok';
  const hasRun = isOk || frames > 0;
  const outputTokens = reply.outputTokens ?? (hasRun ? estimateOutput(flight, isOk, tools) : null);
  const hiddenTokens = reply.reasoningFrames === 0 ? (reply.reasoningTokens ?? 0) : 0;
  const visibleTokens = Math.max(frames, (outputTokens ?? 0) - hiddenTokens);
  const firstFrameTokens = Math.max(1, (reply.firstFrameTokens ?? 1) - hiddenTokens);
  const sharedTokens = (session.next.cachedShare ?? 0) * (planned.plannedInputTokens ?? reply.inputTokens ?? 0);
  const ifStreamed = (ms: number | null): number | null => (tools.isStreamed && frames > 0 ? roundIfKnown(ms) : null);
  return {
    conversation: session.index,
    sessionId: session.id,
    turn: session.turn,
    turns: session.conversation.turns.length,
    repeat: session.conversation.repeat,
    phase: flight.phase,
    outcome,
    dueMs: roundToMicrosecond(flight.dueMs),
    startMs: roundToMicrosecond(flight.startMs),
    lagMs: roundIfKnown(flight.lagMs),
    sentMs: roundIfKnown(reply.sentMs),
    resends: reply.resends,
    firstOutputMs: ifStreamed(reply.firstOutputMs),
    firstAnswerMs: ifStreamed(reply.firstAnswerMs),
    firstChunkMs: ifStreamed(reply.firstChunkMs),
    lastOutputMs: ifStreamed(reply.lastOutputMs),
    finishMs: roundIfKnown(reply.finishMs),
    endMs: roundToMicrosecond(endMs),
    readDelayMs: roundIfKnown(reply.readDelayMs),
    reading: reply.reading,
    finishReason: reply.finishReason,
    frames: tools.isStreamed ? frames : 0,
    streamedTokens: reply.streamedTokens,
    decodeTokens: frames > 1 ? Math.max(0, visibleTokens - firstFrameTokens) : 0,
    inputTokens: reply.inputTokens ?? (hasRun ? planned.plannedInputTokens : null),
    outputTokens,
    cachedTokens: reply.cachedTokens,
    reasoningTokens: reply.reasoningTokens,
    estimated: hasRun && (reply.inputTokens === null || reply.outputTokens === null),
    maxTokens: reply.maxTokens,
    plannedInputTokens: planned.plannedInputTokens,
    templateTokens: planned.templateTokens,
    expectedCachedTokens: Math.max(planned.expectedCachedTokens, Math.round(sharedTokens)),
    topUpTokens: planned.topUpTokens,
    verifySteps: reply.verifySteps,
    acceptLength: reply.acceptLength,
  };
}
