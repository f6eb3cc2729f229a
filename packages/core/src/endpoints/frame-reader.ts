import { isRecord, parseJson } from '../basics.js';
import { errorMessageIn } from './failures.js';
import type { Reply } from './reply.js';

/**
 * Reads one API's frames into a `Reply`. Frames come as byte strings (one character a byte): SSE framing is
 * ASCII, so only the text that is kept needs decoding, and a character split between reads is whole by then.
 */
export interface FrameReader {
  read(frame: string): void;
  /**
   * Reads the frame at `start` where it lies, if it is a whole and ordinary one from mid-reply. Returns where
   * its event ends, or -1 to have it parsed.
   */
  readInPlace(bytes: Buffer, start: number, end: number): number;
  /** Reads the body of a reply that is not streamed. */
  readWhole(body: string): void;
  /** The answer, as the next turn's history holds it. */
  text(): string;
}

export const decodeBytes = (bytes: string): string =>
  /[\x80-\xff]/.test(bytes) ? Buffer.from(bytes, 'latin1').toString() : bytes;

/** A count from a server, or null if it is not one. */
export const countIn = (value: unknown): number | null =>
  Number.isSafeInteger(value) && (value as number) >= 0 ? (value as number) : null;

export const textIn = (value: unknown): string => (typeof value === 'string' ? value : '');

/** The frame's object, unless it is unreadable or an error, which fails the reply. */
export function parseFrame<Frame>(bytes: string, reply: Reply): Frame | undefined {
  const text = decodeBytes(bytes);
  const frame = parseJson(text);
  if (!isRecord(frame)) {
    reply.fail('bad-frame', `a frame is not a JSON object: ${text}`);
  } else if (frame.error || frame.object === 'error') reply.fail('error-frame', errorMessageIn(frame));
  else return frame as Frame;
  return undefined;
}

/** Notes a finish reason. Some of them mean that the server gave up. */
export function finishWith(reply: Reply, reason: string, detail = ''): void {
  reply.finish(reason);
  const message = `the server ended the reply with finish reason "${reason}"${detail && `: ${detail}`}`;
  if (reason === 'abort') reply.fail('aborted', message);
  else if (reason === 'error') reply.fail('error-finish', message);
  else if (reason === 'content_filter') reply.fail('content-filter', message);
}
