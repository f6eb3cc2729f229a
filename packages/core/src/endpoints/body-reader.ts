import { createParser, type EventSourceParser } from 'eventsource-parser';
import { parseJson } from '../basics.js';
import type { EndpointPlan } from '../plan/plan.js';
import { errorMessageIn } from './failures.js';
import { decodeBytes, type FrameReader, parseFrame } from './frame-reader.js';
import { afterBlankLine, lineEndAt, opensEvent } from './frame-template.js';
import { GenerateFrames, type GenerateMode } from './generate-frames.js';
import { OpenAiFrames } from './openai-frames.js';
import type { Reply } from './reply.js';

export interface Dialect {
  api: EndpointPlan['api'];
  stream: boolean;
  generateMode?: GenerateMode;
}

const MIB = 2 ** 20;
const MAX_FRAME_BYTES = 16 * MIB;

/** Room for frames with log-probabilities, and for a cumulative stream's quadratic growth. */
const maxBodyBytes = (maxTokens: number, { api, generateMode }: Dialect): number =>
  32 * MIB + 4096 * maxTokens + (api === 'generate' && generateMode !== 'incremental' ? 16 * maxTokens ** 2 : 0);

/** Turns the body of an HTTP 200 into facts on a `Reply`. It is fed byte strings, cut anywhere, and does no I/O. */
export class BodyReader {
  readonly frames: FrameReader;
  /** If set, it gains each piece that `feedBytes` gets. */
  copy: string[] | undefined;
  readonly #reply: Reply;
  readonly #isStreamWanted: boolean;
  readonly #maxBytes: number;
  #bytes = 0;
  #events: EventSourceParser | undefined;
  /** A body that is not an event stream, or the start of one that may be. */
  #document = '';
  #isDocument = false;
  #openLine = '';
  /** The first line that is not SSE, which is how a gateway's plain-text error looks. */
  #strayLine = '';
  #isEventStream = false;
  #isBetweenEvents = true;

  constructor(reply: Reply, dialect: Dialect, keepsText: boolean) {
    this.frames =
      dialect.api === 'generate'
        ? new GenerateFrames(reply, dialect.generateMode, keepsText)
        : new OpenAiFrames(reply, keepsText);
    this.#reply = reply;
    this.#isStreamWanted = dialect.stream;
    this.#maxBytes = maxBodyBytes(reply.maxTokens, dialect);
  }

  /** As `feed`, but ordinary frames are read where they lie. The buffer may be reused afterwards. */
  feedBytes(bytes: Buffer, start: number, end: number): void {
    const reply = this.#reply;
    this.copy?.push(bytes.toString('latin1', start, end));
    let at = start;
    if (this.#isBetweenEvents && !reply.isDone && !reply.failure && this.#bytes + end - start <= this.#maxBytes) {
      while (opensEvent(bytes, at, end)) {
        const dataAt = at + 'data: '.length;
        let eventEnd = this.frames.readInPlace(bytes, dataAt, end);
        if (eventEnd < 0) eventEnd = this.#readOneLineEvent(bytes, dataAt, end);
        if (eventEnd < 0) break;
        at = eventEnd;
        this.#isEventStream = true;
        if (reply.isDone || reply.failure) break;
      }
      this.#bytes += at - start;
    }
    if (at < end) this.feed(bytes.toString('latin1', at, end));
  }

  /** Most streams have no other kind of event, and then need no parser. Returns where it ends, or -1. */
  #readOneLineEvent(bytes: Buffer, start: number, end: number): number {
    const lineEnd = lineEndAt(bytes, start, end);
    const eventEnd = lineEnd < 0 ? -1 : afterBlankLine(bytes, lineEnd, end);
    if (eventEnd < 0) return -1;
    const data = bytes.toString('latin1', start, lineEnd);
    if (data.includes('\r')) return -1;
    this.#readEvent(undefined, data);
    return eventEnd;
  }

  feed(bytes: string): void {
    this.#bytes += bytes.length;
    if (this.#reply.isDone || this.#reply.failure || bytes === '') return;
    if (this.#bytes > this.#maxBytes) {
      this.#reply.fail('reply-too-large', `the reply passed the limit of ${Math.round(this.#maxBytes / MIB)} MiB`);
    } else if (this.#isEventStream) this.#feedEvents(bytes);
    else this.#feedStart(bytes);
  }

  /** The body has ended. */
  end(): void {
    const reply = this.#reply;
    if (reply.isDone || reply.failure) return;
    if (this.#isDocument) this.#readDocument(this.#document.replace(/^\xef\xbb\xbf/, ''));
    else this.#flushLastEvent();
    if (reply.finishMs === null) reply.fail('truncated', this.#describeCut());
  }

  #describeCut(): string {
    if (this.#bytes === 0) return 'the body is empty';
    const cut = 'the stream ended with no finish reason and no [DONE]';
    return this.#strayLine ? `${cut}, and had a line that is no frame: ${decodeBytes(this.#strayLine)}` : cut;
  }

  #feedStart(bytes: string): void {
    this.#document += bytes;
    this.#isBetweenEvents = false;
    if (this.#document.length > MAX_FRAME_BYTES) {
      this.#reply.fail('reply-too-large', 'a body that is not an event stream passed the limit of 16 MiB');
    }
    // Content types are often wrong, so the first byte decides, after any white space and byte order mark.
    const firstByte = this.#isDocument ? undefined : /[^\s\xef\xbb\xbf]/.exec(bytes)?.[0];
    if (firstByte === undefined) return;
    this.#isDocument = '{[<'.includes(firstByte);
    if (this.#isDocument) return;
    this.#isEventStream = true;
    this.#feedEvents(this.#document);
    this.#document = '';
  }

  #openParser(): EventSourceParser {
    return createParser({
      maxBufferSize: MAX_FRAME_BYTES,
      onEvent: ({ event, data }) => this.#readEvent(event, data),
      onError: ({ type, field, value = '', line = '' }) => {
        if (type === 'max-buffer-size-exceeded') this.#failWithLargeFrame();
        else if (field === 'error') this.#failWithError(value);
        else this.#strayLine ||= line;
      },
    });
  }

  /** The parser gets whole lines, since it silently drops an unfinished one that is not SSE, such as an `error:`. */
  #feedEvents(bytes: string): void {
    this.#events ??= this.#openParser();
    this.#isBetweenEvents = bytes.endsWith('\n\n') || bytes.endsWith('\n\r\n');
    const linesEnd = Math.max(bytes.lastIndexOf('\n'), bytes.lastIndexOf('\r')) + 1;
    if (linesEnd > 0) {
      this.#events.feed(this.#openLine + bytes.slice(0, linesEnd));
      this.#openLine = '';
    }
    this.#openLine += bytes.slice(linesEnd);
    if (this.#openLine.length > MAX_FRAME_BYTES) this.#failWithLargeFrame();
  }

  /** A last frame may lack its blank line. If it is cut short instead, that is truncation and not bad JSON. */
  #flushLastEvent(): void {
    this.#events?.feed(`${this.#openLine}\n\n`);
    if (this.#reply.failure?.reason === 'bad-frame') this.#reply.failure = undefined;
  }

  #readEvent(event: string | undefined, data: string): void {
    const reply = this.#reply;
    if (reply.isDone || reply.failure) return;
    if (event === 'error') this.#failWithError(data);
    else if (data.length < 16 && data.trim() === '[DONE]') {
      reply.finishMs ??= reply.nowMs;
      reply.isDone = true;
    } else if (data && event !== 'ping') this.frames.read(data);
  }

  #failWithLargeFrame(): void {
    this.#reply.fail('frame-too-large', 'a frame passed the limit of 16 MiB');
  }

  #failWithError(bytes: string): void {
    const text = decodeBytes(bytes);
    this.#reply.fail('error-frame', errorMessageIn(parseJson(text) ?? text));
  }

  #readDocument(body: string): void {
    const reply = this.#reply;
    if (body.trimStart().startsWith('<')) {
      reply.fail('html-body', `the answer is an HTML page, not the API: ${decodeBytes(body)}`);
    } else if (!this.#isStreamWanted) {
      this.frames.readWhole(body);
      if (reply.frames === 0 && reply.finishMs === null) {
        reply.fail('no-output', `the answer holds no reply: ${decodeBytes(body)}`);
      }
      reply.finishMs = reply.nowMs;
    } else if (parseFrame(body, reply)) {
      reply.fail('not-streamed', `the answer is plain JSON, not an event stream: ${decodeBytes(body)}`);
    }
  }
}
