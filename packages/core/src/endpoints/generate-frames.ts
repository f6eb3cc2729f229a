import { parseJson } from '../basics.js';
import { countIn, decodeBytes, type FrameReader, finishWith, parseFrame, textIn } from './frame-reader.js';
import { afterBlankLine, lineEndAt } from './frame-template.js';
import type { Reply } from './reply.js';

export type GenerateMode = 'cumulative' | 'incremental';

interface MetaInfo {
  prompt_tokens?: unknown;
  completion_tokens?: unknown;
  cached_tokens?: unknown;
  finish_reason?: { type?: unknown; message?: unknown } | string | null;
  spec_verify_ct?: unknown;
  spec_accept_length?: unknown;
}

interface Frame {
  text?: unknown;
  output_ids?: unknown;
  meta_info?: MetaInfo | null;
}

const GROWTHS_THAT_PROVE_CUMULATIVE = 3;
const OPENING = '{"text"';
/** Holds the `meta_info` of a frame without log-probabilities. */
const TAIL_BYTES = 768;

/** Reads SGLang's `/generate` frames, whose text is either the whole reply so far or only what is new. */
export class GenerateFrames implements FrameReader {
  mode: GenerateMode | undefined;
  readonly #reply: Reply;
  readonly #keepsText: boolean;
  #joinedText = '';
  #latestText = '';
  #growths = 0;
  #latestIds = 0;
  /** The newest cumulative frame, if only its counts have been read. */
  #unparsedFrame = '';

  constructor(reply: Reply, mode: GenerateMode | undefined, keepsText: boolean) {
    this.#keepsText = keepsText;
    this.#reply = reply;
    this.mode = mode;
  }

  read(frame: string): void {
    if (this.#readCountsOnly(frame)) this.#unparsedFrame = frame;
    else this.readWhole(frame);
  }

  readInPlace(bytes: Buffer, start: number, end: number): number {
    if (this.mode !== 'cumulative') return -1;
    const frameEnd = lineEndAt(bytes, start, end);
    const eventEnd = frameEnd - start > TAIL_BYTES ? afterBlankLine(bytes, frameEnd, end) : -1;
    if (eventEnd < 0) return -1;
    const ends =
      bytes.toString('latin1', start, start + OPENING.length) +
      bytes.toString('latin1', frameEnd - TAIL_BYTES, frameEnd);
    if (!this.#readCountsOnly(ends)) return -1;
    this.#unparsedFrame = this.#keepsText ? bytes.toString('latin1', start, frameEnd) : '';
    return eventEnd;
  }

  readWhole(bytes: string): void {
    const frame = parseFrame<Frame>(bytes, this.#reply);
    if (!frame) return;
    const reply = this.#reply;
    const meta = frame.meta_info ?? {};
    const text = textIn(Array.isArray(frame.text) ? frame.text[0] : frame.text);
    const tokens = countIn(meta.completion_tokens) ?? 0;
    const isNew = tokens > 0 ? tokens > reply.streamedTokens : this.mode !== 'cumulative' || text !== this.#latestText;
    if (text) {
      if (!this.mode && Array.isArray(frame.output_ids)) this.#learnFromIds(text, frame.output_ids.length, tokens);
      const isOutput = isNew || this.mode === 'incremental';
      if (isOutput) reply.output('answer', tokens);
      if (isOutput || text !== this.#latestText) this.#keep(text);
    }
    this.#readMeta(meta);
  }

  text(): string {
    if (this.#unparsedFrame) {
      const frame = parseJson(decodeBytes(this.#unparsedFrame)) as Frame | undefined;
      this.#keep(textIn(frame?.text) || this.#latestText);
    }
    const isCumulative = this.mode ? this.mode === 'cumulative' : this.#growths > 0;
    return isCumulative ? this.#latestText : this.#joinedText;
  }

  /** Cumulative frames grow with the reply, so parsing each takes quadratic time. Their counts are at the end. */
  #readCountsOnly(frame: string): boolean {
    const reply = this.#reply;
    if (this.mode !== 'cumulative' || reply.frames === 0 || !frame.startsWith(OPENING)) return false;
    const metaAt = frame.lastIndexOf('"meta_info":');
    const tail = metaAt < 0 ? undefined : (parseJson(`{${frame.slice(metaAt)}`) as Frame | undefined);
    const tokens = countIn(tail?.meta_info?.completion_tokens);
    if (tokens === null || tail?.meta_info?.finish_reason || 'error' in (tail as object)) return false;
    if (tokens > reply.streamedTokens) reply.output('answer', tokens);
    reply.outputTokens = tokens || reply.outputTokens;
    return true;
  }

  /** Deltas that the server merged can look like growth, when they repeat the last one. Their ids give them away. */
  #learnFromIds(text: string, ids: number, tokens: number): void {
    const latest = this.#latestText;
    const isRepeat = text.length * this.#latestIds === latest.length * ids && text.endsWith(latest);
    if (latest && ids > this.#latestIds && ids < tokens && isRepeat) this.mode = 'incremental';
    this.#latestIds = ids;
  }

  /** Where the mode is unknown, repeats of one token also extend each other; only cumulative text keeps growing. */
  #keep(text: string): void {
    if (!this.mode && this.#latestText) {
      if (!text.startsWith(this.#latestText)) this.mode = 'incremental';
      else if (text !== this.#latestText && ++this.#growths === GROWTHS_THAT_PROVE_CUMULATIVE) this.mode = 'cumulative';
    }
    if (this.mode !== 'cumulative') this.#joinedText += text;
    this.#latestText = text;
    this.#unparsedFrame = '';
  }

  #readMeta(meta: MetaInfo): void {
    const reply = this.#reply;
    reply.inputTokens = countIn(meta.prompt_tokens) || reply.inputTokens;
    reply.outputTokens = countIn(meta.completion_tokens) || reply.outputTokens;
    reply.cachedTokens = countIn(meta.cached_tokens) ?? reply.cachedTokens;
    reply.verifySteps = countIn(meta.spec_verify_ct) || reply.verifySteps;
    if (typeof meta.spec_accept_length === 'number') reply.acceptLength = meta.spec_accept_length;
    const finish = meta.finish_reason;
    if (typeof finish === 'string' && finish) finishWith(reply, finish);
    else if (typeof finish === 'object' && finish) finishWith(reply, textIn(finish.type), textIn(finish.message));
  }
}
