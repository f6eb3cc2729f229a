import type { Words } from '../conversation.js';
import { randomFor } from '../random.js';

const SLOT_BYTES = 8;

/** Writes `Words` straight into request bytes. Each word is one token and needs no JSON escape, so nothing is encoded. */
export class WordWriter {
  readonly #slots: DataView;
  readonly #lengths: Uint8Array;
  readonly #seedKey: string;
  readonly #serverTokensPerWord: number;

  constructor(pool: readonly string[], seedKey: string, serverTokensPerWord = 1) {
    const slots = new TextEncoder().encode(pool.map((word) => ` ${word}`.padEnd(SLOT_BYTES)).join(''));
    this.#slots = new DataView(slots.buffer, slots.byteOffset, slots.length);
    this.#lengths = Uint8Array.from(pool, (word) => word.length + 1);
    this.#seedKey = seedKey;
    this.#serverTokensPerWord = serverTokensPerWord;
  }

  maxBytes(words: Words): number {
    return this.#wordCount(words) * SLOT_BYTES;
  }

  /** Writes each word after a space, and returns the new end. `target` needs `maxBytes` of room. */
  write(words: Words, target: Buffer, start: number): number {
    const slots = this.#slots;
    const lengths = this.#lengths;
    const view = new DataView(target.buffer, target.byteOffset, target.length);
    const random = randomFor(this.#seedKey, words.key);
    let end = start;
    let bits = 0;
    for (let written = 0, total = this.#wordCount(words); written < total; written++) {
      bits = written & 1 ? bits >>> 16 : random.int32();
      const word = ((bits & 0xffff) * lengths.length) >>> 16;
      // Eight ASCII bytes are never a NaN, so a float carries them unchanged. The next word overwrites the padding.
      view.setFloat64(end, slots.getFloat64(word * SLOT_BYTES, true), true);
      end += lengths[word] as number;
    }
    return end;
  }

  #wordCount({ tokens }: Words): number {
    return tokens > 0 ? Math.max(1, Math.round(tokens / this.#serverTokensPerWord)) : 0;
  }
}
