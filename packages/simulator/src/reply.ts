import type { Job } from './engine.js';
import type { Context, Exchange } from './exchange.js';
import { type Fault, isInterruption } from './faults.js';
import { completionTokens, DONE, type Output, type ReplyState } from './frames.js';
import { generateFrames } from './generate-frames.js';
import type { GenerationRequest } from './generation-request.js';
import { JSON_TYPE } from './http.js';
import { interrupt, tokensBefore } from './interruptions.js';
import { openAiFrames } from './openai-frames.js';
import { createWire } from './wire.js';

const SLOW_FIRST_TOKEN_MS = 1000;
/** Past this backlog, tokens wait for a later frame, so a client that stops reading cannot fill our memory. */
const MAX_UNREAD_BYTES = 4_000_000;

/** Puts a request in the batch, and sends its tokens as the engine makes them. */
export function serveReply(exchange: Exchange, request: GenerationRequest, faults: Fault[], context: Context): void {
  const { settings, engine } = context;
  const { id, response, stats, arrivedMs } = exchange;
  const replyTokens = Math.min(request.maxTokens, settings.stopAfterTokens || Infinity);
  const reasoningTokens = request.api === 'chat' ? settings.reasoningTokens : 0;
  const interruption = faults.find(isInterruption);
  const tokensToSend = interruption ? tokensBefore(interruption, replyTokens) : replyTokens;
  const slowStart = faults.find((fault) => fault.kind === 'slow-first-token');

  const sent: Output = { reasoning: '', answer: '', ids: [] };
  const progress = { cachedTokens: 0, outputTokens: 0, decodeSteps: 0 };
  const state: ReplyState = { id, request, arrivedMs, progress, sent };
  const frames = (request.api === 'generate' ? generateFrames : openAiFrames)(state, settings);
  const words = context.replyWords(`reply to ${request.sequence.hash} of seed ${settings.seed}`);
  const wire = createWire(response, faults);
  let hasOpened = false;

  function take(tokens: number): Output {
    const thought = words.take(Math.max(0, Math.min(tokens, reasoningTokens - sent.ids.length)));
    const said = words.take(tokens - thought.ids.length);
    const output = { reasoning: thought.text, answer: said.text, ids: thought.ids.concat(said.ids) };
    sent.reasoning += output.reasoning;
    sent.answer += output.answer;
    for (const tokenId of output.ids) sent.ids.push(tokenId);
    return output;
  }

  function nextFrame(tokens: number): string {
    return frames.output(take(tokens));
  }

  function open(): void {
    if (hasOpened || !request.stream) return;
    hasOpened = true;
    wire.write(frames.opening());
  }

  function end(text: string): void {
    exchange.settle();
    wire.write(text);
    // A stream that breaks off must still end, or that fault would turn into a stall.
    const staysOpen = (!request.stream || text.endsWith(DONE)) && faults.some(({ kind }) => kind === 'open-after-done');
    wire.flush(() => staysOpen || response.end());
  }

  function finish(): void {
    const reason = replyTokens < request.maxTokens ? 'stop' : 'length';
    const rest = take(replyTokens - sent.ids.length);
    end(request.stream ? frames.ending(rest, reason) : JSON.stringify(frames.whole(reason)));
  }

  function complete(): void {
    finish();
    request.sequence.addText(sent.reasoning + sent.answer);
    stats.completed += 1;
    stats.inputTokens += request.promptTokens;
    stats.cachedTokens += progress.cachedTokens;
    stats.outputTokens += completionTokens(state, settings);
  }

  function onStep(): void {
    open();
    const unsent = Math.min(progress.outputTokens, tokensToSend) - sent.ids.length;
    if (progress.outputTokens < tokensToSend) {
      const isFrameDue = sent.ids.length === 0 || unsent >= settings.tokensPerFrame;
      if (request.stream && isFrameDue && response.writableLength < MAX_UNREAD_BYTES) wire.write(nextFrame(unsent));
    } else if (interruption) {
      if (!request.stream) take(unsent);
      else if (unsent > 0) wire.write(nextFrame(unsent));
      const live = { exchange, wire, frames, isStream: request.stream, nextFrame, finish, end };
      exchange.after(interruption.delayMs ?? 0, () => interrupt(live, interruption, settings));
    } else complete();
  }

  const job: Job = {
    sequence: request.sequence,
    arrivedMs,
    outputTokens: Math.max(1, tokensToSend),
    extraPrefillMs: slowStart ? (slowStart.delayMs ?? SLOW_FIRST_TOKEN_MS) : 0,
    progress,
    onStep,
  };
  response.setHeader('content-type', request.stream ? 'text/event-stream; charset=utf-8' : JSON_TYPE);
  // SGLang's /v1 routes and llama.cpp hold their headers until the first frame.
  if (request.stream && (settings.frameShape === 'vllm' || request.api === 'generate')) response.flushHeaders();
  if (settings.earlyRoleFrame) open();
  response.on('close', () => engine.cancel(job));
  engine.submit(job);
  stats.peakQueue = Math.max(stats.peakQueue, engine.waiting.size);
}
