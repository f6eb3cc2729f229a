const QUOTE = 0x22;
const BACKSLASH = 0x5c;
const MAX_TEXT_BYTES = 256;
const SHORT_ESCAPES = Buffer.from('"\\/bfnrt');

let viewed: Buffer | undefined;
let view: DataView;

/** Reads nearly always come in one buffer, so one view is kept. */
function viewOf(bytes: Buffer): DataView {
  if (bytes !== viewed) view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  viewed = bytes;
  return view;
}

/** Where the JSON string that begins at `start` has its closing quote, or -1 if it is not valid up to `end`. */
function closingQuoteAt(bytes: Buffer, start: number, end: number): number {
  for (let at = start; at < end; at++) {
    const byte = bytes[at] as number;
    if (byte === QUOTE) return at;
    if (byte < 0x20) return -1;
    if (byte !== BACKSLASH) continue;
    if (SHORT_ESCAPES.includes(bytes[++at] as number)) continue;
    if (!/^u[\da-fA-F]{4}/.test(bytes.toString('latin1', at, at + 5))) return -1;
  }
  return -1;
}

/**
 * The bytes of a frame on both sides of one JSON string. A later frame that has the same bytes around a valid
 * string differs only in that string, so it needs no parsing. Matching allocates nothing.
 */
export class FrameTemplate {
  readonly beforeLength: number;
  readonly afterLength: number;
  readonly #view: DataView;

  /** Both are byte strings. `after` begins with the string's closing quote. */
  constructor(before: string, after: string) {
    const bytes = Buffer.from(before + after, 'latin1');
    this.beforeLength = before.length;
    this.afterLength = after.length;
    this.#view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  }

  /** Where the frame at `start` ends, if it fits the template with a string that is not empty. Otherwise -1. */
  endOfMatch(bytes: Buffer, start: number, end: number): number {
    const { beforeLength, afterLength } = this;
    const textAt = start + beforeLength;
    const quoteAt = closingQuoteAt(bytes, textAt, Math.min(end - afterLength + 1, textAt + MAX_TEXT_BYTES));
    if (quoteAt <= textAt) return -1;
    const frame = viewOf(bytes);
    const fits = this.#has(0, beforeLength, frame, start) && this.#has(beforeLength, afterLength, frame, quoteAt);
    return fits ? quoteAt + afterLength : -1;
  }

  #has(from: number, length: number, frame: DataView, at: number): boolean {
    const own = this.#view;
    let done = 0;
    for (; done + 4 <= length; done += 4)
      if (own.getInt32(from + done, true) !== frame.getInt32(at + done, true)) return false;
    for (; done < length; done++) if (own.getUint8(from + done) !== frame.getUint8(at + done)) return false;
    return true;
  }
}

/** Where the line at `start` has its LF or CRLF, or -1 if that is not before `end`. */
export function lineEndAt(bytes: Buffer, start: number, end: number): number {
  const lineFeedAt = bytes.indexOf(10, start);
  if (lineFeedAt < 0 || lineFeedAt >= end) return -1;
  return bytes[lineFeedAt - 1] === 13 ? lineFeedAt - 1 : lineFeedAt;
}

/** Where the blank line that ends an event at `at` is over, or -1 if there is none before `end`. */
export function afterBlankLine(bytes: Buffer, at: number, end: number): number {
  if (at + 2 <= end && bytes[at] === 10 && bytes[at + 1] === 10) return at + 2;
  return at + 4 <= end && viewOf(bytes).getUint32(at) === 0x0d0a0d0a ? at + 4 : -1;
}

/** Whether `data: ` stands at `at`. */
export const opensEvent = (bytes: Buffer, at: number, end: number): boolean =>
  at + 6 < end && viewOf(bytes).getUint32(at) === 0x64617461 && bytes[at + 4] === 0x3a && bytes[at + 5] === 0x20;
