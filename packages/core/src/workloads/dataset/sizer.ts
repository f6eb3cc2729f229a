import type { Tokenizer } from '../../text/tokenizer.js';
import { chainHash, hashText, IdealCache } from '../ideal-cache.js';
import { ShapeTally } from '../shape-tally.js';
import type { DatasetPlan } from './options.js';
import type { Sample } from './sample.js';

export interface TurnSize {
  maxTokens: number;
  stringTokens: number;
  /** How much of the prompt earlier conversations have sent. */
  cachedPercent: number;
}

export const UNIQUE_PREFIX_TOKENS = 4;
const DEFAULT_OUTPUT_TOKENS = 256;
/** A few seconds of tokenizing. All of a 700 MB file would take minutes. */
const TOKENIZED_BYTES = 8 * 2 ** 20;
const TOKENIZED_TEXTS = 100_000;
const MIN_PREFIX_STEP_CHARS = 32;
const MESSAGE_END = -1;

/** Decides, before the clock starts, which turns of each sample are sent and how long their replies are. */
export class Sizer {
  readonly tally = new ShapeTally();
  /** Turns left out by `maxContextTokens`. */
  longTurns = 0;
  hasEstimated = false;
  /** Whether an equal prompt gets an equal reply, so that later turns of equal conversations are equal too. */
  readonly repliesRepeat: boolean;
  readonly #options: DatasetPlan;
  readonly #tokenizer: Tokenizer;
  readonly #cache = new IdealCache();
  #countedTexts = 0;
  #countedBytes = 0;
  #countedTokens = 0;

  constructor(options: DatasetPlan, tokenizer: Tokenizer, repliesRepeat: boolean) {
    this.repliesRepeat = repliesRepeat;
    this.#options = options;
    this.#tokenizer = tokenizer;
  }

  sizesOf(sample: Sample): TurnSize[] {
    const { osl, maxTurns, maxContextTokens = Number.POSITIVE_INFINITY, uniquePrefix } = this.#options;
    const turns = sample.turns.slice(0, maxTurns);
    const sizes: TurnSize[] = [];
    let tokens = uniquePrefix ? UNIQUE_PREFIX_TOKENS : 0;
    for (const { text, answer } of turns) {
      const maxTokens = osl ?? sample.outputTokens ?? (answer ? this.count(answer) : DEFAULT_OUTPUT_TOKENS);
      let stringTokens = this.count(text);
      if (sizes.length === 0) for (const { content } of sample.messages) stringTokens += this.count(content);
      tokens += stringTokens;
      if (tokens + maxTokens > maxContextTokens) break;
      this.tally.addRequest(tokens, maxTokens, sizes.length === 0);
      sizes.push({ maxTokens, stringTokens, cachedPercent: 0 });
      tokens += maxTokens;
    }
    this.longTurns += turns.length - sizes.length;
    if (!uniquePrefix) this.#markCached(sample, sizes);
    return sizes;
  }

  count(text: string): number {
    const bytes = Buffer.byteLength(text);
    const hasCountedEnough = this.#countedBytes >= TOKENIZED_BYTES || this.#countedTexts >= TOKENIZED_TEXTS;
    if (hasCountedEnough && !this.#options.exactLengths) {
      this.hasEstimated = true;
      return Math.max(1, Math.round((bytes * this.#countedTokens) / this.#countedBytes));
    }
    const tokens = Math.max(1, this.#tokenizer.count(text));
    this.#countedTexts++;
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
        if (!this.repliesRepeat) return;
        hash = hashText(text, chainHash(hash, sizes[turn - 1]?.maxTokens ?? 0));
        if (this.#cache.touch(hash)) size.cachedPercent = 100;
        continue;
      }
      let chars = 0;
      let cachedChars = 0;
      for (const part of [...messages.map(({ content }) => content), text]) {
        for (let at = 0; at < part.length;) {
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

/** The sizes of every row in turn, in eight bytes a turn, for a file whose text is read again during the run. */
export class SizeLog {
  #numbers = new Uint32Array(1024);
  #length = 0;

  add(sizes: TurnSize[]): void {
    const end = this.#length + 1 + 2 * sizes.length;
    if (end > this.#numbers.length) {
      const larger = new Uint32Array(Math.ceil(1.5 * end));
      larger.set(this.#numbers);
      this.#numbers = larger;
    }
    this.#numbers[this.#length++] = sizes.length;
    for (const { maxTokens, stringTokens, cachedPercent } of sizes) {
      this.#numbers[this.#length++] = maxTokens * PERCENT_RANGE + cachedPercent;
      this.#numbers[this.#length++] = stringTokens;
    }
  }

  *[Symbol.iterator](): Generator<TurnSize[]> {
    let at = 0;
    const take = (): number => this.#numbers[at++] as number;
    while (at < this.#length) {
      yield Array.from({ length: take() }, () => {
        const packed = take();
        const cachedPercent = packed % PERCENT_RANGE;
        return { maxTokens: (packed - cachedPercent) / PERCENT_RANGE, stringTokens: take(), cachedPercent };
      });
    }
  }
}
