import type { Settings } from './options.js';

const SPACE = 32;
const TEMPLATE_MARK = -1;

/** The tokens of one request, kept only as a count and as one chained hash for each full block. */
export class TokenSequence {
  readonly blockHashes: number[] = [];
  readonly #blockTokens: number;
  readonly #tokenRatio: number;
  #words = 0;
  #exactTokens = 0;
  // Two 32-bit lanes, since one alone would collide within a cache of ordinary size.
  #low = 0x1b873593;
  #high = 0x27d4eb2f;

  constructor(settings: Pick<Settings, 'blockTokens' | 'tokenRatio'>, salt = '') {
    this.#blockTokens = settings.blockTokens;
    this.#tokenRatio = settings.tokenRatio;
    for (let index = 0; index < salt.length; index++) this.#mix(salt.charCodeAt(index));
  }

  get tokens(): number {
    return Math.round(this.#words * this.#tokenRatio) + this.#exactTokens;
  }

  /** A 53-bit hash of everything so far. */
  get hash(): number {
    return (this.#high >>> 11) * 2 ** 32 + (this.#low >>> 0);
  }

  /** Adds one token a word. Whitespace only separates words, so it never changes a hash. */
  addText(text: string): void {
    let inWord = false;
    for (let index = 0; index < text.length; index++) {
      const code = text.charCodeAt(index);
      if (code > SPACE) this.#mix(code);
      else if (inWord) this.#endWord();
      inWord = code > SPACE;
    }
    if (inWord) this.#endWord();
  }

  addTokenId(id: number): void {
    this.#mix(id);
    this.#exactTokens += 1;
    this.#sealBlocks();
  }

  addTemplateTokens(count: number): void {
    for (let index = 0; index < count; index++) this.addTokenId(TEMPLATE_MARK);
  }

  #mix(code: number): void {
    const low = Math.imul(this.#low ^ code, 0x9e3779b1);
    const high = Math.imul(this.#high ^ code, 0x85ebca77);
    this.#low = low ^ (high >>> 15);
    this.#high = high ^ (this.#low >>> 13);
  }

  #endWord(): void {
    this.#mix(SPACE);
    this.#words += 1;
    this.#sealBlocks();
  }

  #sealBlocks(): void {
    while (this.tokens >= (this.blockHashes.length + 1) * this.#blockTokens) {
      this.#mix(this.blockHashes.length);
      this.blockHashes.push(this.hash);
    }
  }
}
