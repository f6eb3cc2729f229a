import { readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import type { Tiktoken } from 'tiktoken/lite';
import { POOL_WORD, type Tokenizer, WORD_POOL_SIZE } from './tokenizer.js';

interface Encoding {
  bpe_ranks: string;
  pat_str: string;
  special_tokens: Record<string, number>;
}

const require = createRequire(import.meta.url);

/** tiktoken encodes a piece that is in its vocabulary as that one token, so the words need no encoder. */
function wordsOfEncoding({ bpe_ranks: base64Tokens }: Encoding): string[] {
  const words: string[] = [];
  const common = new Set(base64Tokens.split(' ', 30_000));
  for (const token of common) {
    // In base64, a space and a lower-case letter begin with IG or IH.
    if (!token.startsWith('IG') && !token.startsWith('IH')) continue;
    const word = atob(token).slice(1);
    if (POOL_WORD.test(word) && common.has(btoa(word)) && words.push(word) === WORD_POOL_SIZE) break;
  }
  return words;
}

export function builtInTokenizer(name: string): Tokenizer {
  const readEncoding = (): Encoding =>
    JSON.parse(readFileSync(require.resolve(`tiktoken/encoders/${name}.json`), 'utf8'));
  let encoder: Tiktoken | undefined;
  return {
    words: () => wordsOfEncoding(readEncoding()),
    count(text) {
      if (!encoder) {
        const { Tiktoken } = require('tiktoken/lite') as typeof import('tiktoken/lite');
        const encoding = readEncoding();
        encoder = new Tiktoken(encoding.bpe_ranks, encoding.special_tokens, encoding.pat_str);
      }
      let tokens = 0;
      // tiktoken takes quadratic time over one unbroken run of characters, so very long runs are cut.
      for (const piece of text.split(/(\S{2000}|\s{2000})/)) tokens += encoder.encode_ordinary(piece).length;
      return tokens;
    },
    close() {
      encoder?.free();
      encoder = undefined;
    },
  };
}
