import { countIn, decodeBytes, type FrameReader, finishWith, parseFrame, textIn } from './frame-reader.js';
import { afterBlankLine, FrameTemplate } from './frame-template.js';
import type { OutputKind, Reply } from './reply.js';

interface Delta {
  content?: unknown;
  reasoning?: unknown;
  reasoning_content?: unknown;
  refusal?: unknown;
  tool_calls?: ({ function?: { name?: unknown; arguments?: unknown } } | null)[];
}

interface Frame {
  choices?: ({ delta?: Delta; message?: Delta; text?: unknown; finish_reason?: unknown } | null)[];
  usage?: {
    prompt_tokens?: unknown;
    completion_tokens?: unknown;
    reasoning_tokens?: unknown;
    prompt_tokens_details?: { cached_tokens?: unknown };
    completion_tokens_details?: { reasoning_tokens?: unknown };
  };
  timings?: { predicted_n?: unknown; cache_n?: unknown; draft_n_accepted?: unknown };
}

/** With fewer to come, parsing them costs less than learning their shape. */
const MIN_FRAMES_FOR_TEMPLATE = 3;

const callsTool = ({ tool_calls: calls }: Delta): boolean =>
  Array.isArray(calls) && calls.some((call) => textIn(call?.function?.name) || textIn(call?.function?.arguments));

/** Reads chat and completion frames. In mid-reply they differ only in their text, so most fit an earlier one. */
export class OpenAiFrames implements FrameReader {
  readonly #reply: Reply;
  readonly #keepsText: boolean;
  #text = '';
  /** Answer text that follows `#text`, still in the server's own bytes and escapes. */
  #escapedText = '';
  #template: FrameTemplate | undefined;
  #templateKind: OutputKind = 'answer';

  constructor(reply: Reply, keepsText: boolean) {
    this.#reply = reply;
    this.#keepsText = keepsText;
  }

  read(frame: string): void {
    this.#parse(frame, true);
  }

  readInPlace(bytes: Buffer, start: number, end: number): number {
    const template = this.#template;
    const frameEnd = template ? template.endOfMatch(bytes, start, end) : -1;
    const eventEnd = frameEnd < 0 ? -1 : afterBlankLine(bytes, frameEnd, end);
    if (!template || eventEnd < 0) return -1;
    this.#reply.output(this.#templateKind, 0);
    if (this.#keepsText && this.#templateKind === 'answer') {
      this.#escapedText += bytes.toString('latin1', start + template.beforeLength, frameEnd - template.afterLength);
    }
    return eventEnd;
  }

  readWhole(body: string): void {
    this.#parse(body, false);
  }

  text(): string {
    if (this.#escapedText) this.#text += JSON.parse(`"${decodeBytes(this.#escapedText)}"`);
    this.#escapedText = '';
    return this.#text;
  }

  #parse(bytes: string, isStreamed: boolean): void {
    const reply = this.#reply;
    const frame = parseFrame<Frame>(bytes, reply);
    if (!frame) return;
    const runningTokens = this.#readCounts(frame);
    const choice = frame.choices?.[0];
    if (!choice) return;
    const delta = choice.delta ?? choice.message ?? {};
    const answer = textIn(delta.content) || textIn(choice.text) || textIn(delta.refusal);
    const reasoning = textIn(delta.reasoning) || textIn(delta.reasoning_content);
    const isToolCall = callsTool(delta);
    const kind = answer ? 'answer' : reasoning ? 'reasoning' : isToolCall ? 'tool' : undefined;
    if (kind) reply.output(kind, runningTokens);
    if (answer && this.#keepsText) this.#text = this.text() + answer;
    const finishReason = textIn(choice.finish_reason);
    if (finishReason) finishWith(reply, finishReason);
    else if (kind && isStreamed && !isToolCall && runningTokens === 0 && !(answer && reasoning)) {
      this.#learnTemplate(bytes, kind, answer ? (delta.content ? 'content' : 'text') : reasoningKeyOf(delta));
    }
  }

  /** Keeps the latest counts, and returns the output count if this frame has one. */
  #readCounts({ usage, timings }: Frame): number {
    if (!usage && !timings) return 0;
    const reply = this.#reply;
    const outputTokens = countIn(usage?.completion_tokens) ?? countIn(timings?.predicted_n) ?? 0;
    // Some servers send zeros until the last frame.
    reply.inputTokens = countIn(usage?.prompt_tokens) || reply.inputTokens;
    reply.outputTokens = outputTokens || reply.outputTokens;
    reply.cachedTokens =
      countIn(usage?.prompt_tokens_details?.cached_tokens) ?? countIn(timings?.cache_n) ?? reply.cachedTokens;
    reply.reasoningTokens =
      countIn(usage?.completion_tokens_details?.reasoning_tokens ?? usage?.reasoning_tokens) || reply.reasoningTokens;
    const acceptedDrafts = countIn(timings?.draft_n_accepted);
    if (acceptedDrafts !== null && outputTokens > acceptedDrafts) reply.verifySteps = outputTokens - acceptedDrafts;
    return outputTokens;
  }

  #learnTemplate(bytes: string, kind: OutputKind, key: string): void {
    if (this.#reply.maxTokens - this.#reply.frames < MIN_FRAMES_FOR_TEMPLATE) return;
    const quotedKey = `"${key}"`;
    const keyAt = bytes.indexOf(quotedKey);
    // Only a key that occurs once is sure to be the one that was read. A refusal has no such key.
    if (keyAt < 0 || bytes.includes(quotedKey, keyAt + 1) || bytes.includes('"refusal":"')) return;
    // A frame of several data lines is not in the stream as it is here.
    if (bytes.includes('\n')) return;
    const value = /(\s*:\s*")(?:[^"\\]|\\.){1,256}"/y;
    value.lastIndex = keyAt + quotedKey.length;
    const opening = value.exec(bytes)?.[1];
    if (opening === undefined) return;
    this.#template = new FrameTemplate(
      bytes.slice(0, keyAt + quotedKey.length + opening.length),
      bytes.slice(value.lastIndex - 1),
    );
    this.#templateKind = kind;
  }
}

const reasoningKeyOf = (delta: Delta): string => (delta.reasoning ? 'reasoning' : 'reasoning_content');
