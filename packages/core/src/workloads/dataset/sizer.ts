import type { Tokenizer } from '../../text/tokenizer.js';
import { chainHash, hashText, IdealCache } from '../ideal-cache.js';
import { ShapeTally } from '../shape-tally.js';
import type { DatasetPlan } from './options.js';
import type { Sample } from './sample.js';

export interface TurnSize {
  maxTokens: number;
  /** How much of the prompt earlier conversations have sent. */
  cachedPercent: number;
}

export const UNIQUE_PREFIX_TOKENS = 4;
const DEFAULT_OUTPUT_TOKENS = 256;
/** A few seconds of tokenizing. All of a 700 MB file would take minutes. */
const TOKENIZED_BYTES = 8 * 2 ** 20;
const MIN_PREFIX_STEP_CHARS = 32;
const MESSAGE_END = -1;

/** Decides, before the clock starts, which turns of each sample are sent and how long their replies are. */
export class Sizer {
  readonly tally = new ShapeTally();
  /** Turns left out by `maxContextTokens`. */
  longTurns = 0;
  hasEstimated = false;
  readonly #options: DatasetPlan;
  readonly #tokenizer: Tokenizer;
  readonly #cache = new IdealCache();
  #countedBytes = 0;
  #countedTokens = 0;

  constructor(options: DatasetPlan, tokenizer: Tokenizer) {
    this.#options = options;
    this.#tokenizer = tokenizer;
  }

  sizesOf(sample: Sample): TurnSize[] {
    const { osl, maxTurns, maxContextTokens = Number.POSITIVE_INFINITY, uniquePrefix } = this.#options;
    const turns = sample.turns.slice(0, maxTurns);
    const sizes: TurnSize[] = [];
    let tokens = uniquePrefix ? UNIQUE_PREFIX_TOKENS : 0;
    for (const { content } of sample.messages) tokens += this.count(content);
    for (const { text, answer } of turns) {
      const maxTokens = osl ?? sample.outputTokens ?? (answer ? this.count(answer) : DEFAULT_OUTPUT_TOKENS);
      tokens += this.count(text);
      if (tokens + maxTokens > maxContextTokens) break;
      this.tally.addRequest(tokens, maxTokens, sizes.length === 0);
      sizes.push({ maxTokens, cachedPercent: 0 });
      tokens += maxTokens;
    }
    this.longTurns += turns.length - sizes.length;
    if (!uniquePrefix) this.#markCached(sample, sizes);
    return sizes;
  }

  count(text: string): number {
    const bytes = Buffer.byteLength(text);
    if (this.#countedBytes >= TOKENIZED_BYTES && !this.#options.exactLengths) {
      this.hasEstimated = true;
      return Math.max(1, Math.round((bytes * this.#countedTokens) / this.#countedBytes));
    }
    const tokens = Math.max(1, this.#tokenizer.count(text));
    this.#countedBytes += bytes;
    this.#countedTokens += tokens;
    return tokens;
  }

  /** A first prompt may share any start with an earlier one. A later turn is known only if all before it was the same. */
  #markCached({ messages, turns }: Sample, sizes: TurnSize[]): void {
    let hash = 0;
    for (const [turn, size] of sizes.entries()) {
      const text = turns[turn]?.text ?? '';
      if (turn > 0) {
        hash = hashText(text, chainHash(hash, sizes[turn - 1]?.maxTokens ?? 0));
        if (this.#cache.touch(hash)) size.cachedPercent = 100;
        continue;
      }
      let chars = 0;
      let cachedChars = 0;
      for (const part of [...messages.map(({ content }) => content), text]) {
        for (let at = 0; at < part.length; ) {
          // Steps grow with the prompt, so a long one costs few entries and is matched to within 3%.
          const end = Math.min(part.length, at + Math.max(MIN_PREFIX_STEP_CHARS, chars >> 5));
          hash = hashText(part, hash, at, end);
          const isCached = this.#cache.touch(hash) && cachedChars === chars;
          chars += end - at;
          if (isCached) cachedChars = chars;
          at = end;
        }
        hash = chainHash(hash, MESSAGE_END);
      }
      size.cachedPercent = Math.round((100 * cachedChars) / chars);
    }
  }
}

const PERCENT_RANGE = 128;

/** The sizes of every row in turn, in four bytes a turn, for a file whose text is read again during the run. */
export class SizeLog {
  #numbers = new Uint32Array(1024);
  #length = 0;

  add(sizes: TurnSize[]): void {
    const end = this.#length + 1 + sizes.length;
    if (end > this.#numbers.length) {
      const larger = new Uint32Array(Math.ceil(1.5 * end));
      larger.set(this.#numbers);
      this.#numbers = larger;
    }
    this.#numbers[this.#length++] = sizes.length;
    for (const size of sizes) this.#numbers[this.#length++] = size.maxTokens * PERCENT_RANGE + size.cachedPercent;
  }

  *[Symbol.iterator](): Generator<TurnSize[]> {
    for (let at = 0; at < this.#length; ) {
      const end = at + 1 + (this.#numbers[at] as number);
      yield Array.from(this.#numbers.subarray(at + 1, end), (packed) => ({
        maxTokens: Math.floor(packed / PERCENT_RANGE),
        cachedPercent: packed % PERCENT_RANGE,
      }));
      at = end;
    }
  }
}
