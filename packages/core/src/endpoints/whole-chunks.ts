const CR = 13;
const LF = 10;
const MAX_SIZE_DIGITS = 6;

export interface ChunkSink {
  onChunk(bytes: Buffer, start: number, end: number): void;
}

export const isLineEnd = (bytes: Buffer, at: number): boolean => bytes[at] === CR && bytes[at + 1] === LF;

function hexValue(byte: number): number {
  if (byte >= 0x30 && byte <= 0x39) return byte - 0x30;
  const letter = byte | 0x20;
  return letter >= 0x61 && letter <= 0x66 ? letter - 0x57 : -1;
}

/**
 * Takes the plain, whole HTTP chunks at the start of `bytes`, and returns where they end. Between chunks an HTTP
 * parser is always in the same state, so it need not see them, and that is half the cost of a token. The last
 * chunk, a split one and anything unusual are left to it.
 */
export function takeWholeChunks(bytes: Buffer, length: number, sink: ChunkSink): number {
  let start = 0;
  while (start < length) {
    let at = start;
    let size = 0;
    for (; at < length && at - start < MAX_SIZE_DIGITS; at++) {
      const digit = hexValue(bytes[at] as number);
      if (digit < 0) break;
      size = size * 16 + digit;
    }
    const end = at + 2 + size;
    if (size === 0 || end + 2 > length || !isLineEnd(bytes, at) || !isLineEnd(bytes, end)) break;
    sink.onChunk(bytes, at + 2, end);
    start = end + 2;
  }
  return start;
}
