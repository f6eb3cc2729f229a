import { existsSync, readFileSync } from 'node:fs';
import { createRequire } from 'node:module';
import type { Tiktoken } from 'tiktoken/lite';

export interface TemplateMessage {
  role: string;
  content: string;
}

export interface Tokenizer {
  /** Common words that are each one token, with or without a space before them. */
  words(): string[];
  /** Tokens in a text, without BOS or other special tokens. The first call may load the encoder. */
  count(text: string): number;
  /** Renders a prompt with the chat template, where the tokenizer has one. */
  renderChat?: (messages: TemplateMessage[], variables: Record<string, unknown>) => string;
  close(): void;
}

export const WORD_POOL_SIZE = 1024;
/** With its space, a word fits the eight bytes that the text maker copies at once. */
export const POOL_WORD = /^[a-z]{3,7}$/;
export const ENCODINGS = ['cl100k_base', 'o200k_base', 'p50k_base', 'p50k_edit', 'r50k_base', 'gpt2'];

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

function builtInTokenizer(name: string): Tokenizer {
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

/** Opens a tiktoken encoding by name, or a Hugging Face tokenizer by folder, file or id. */
export async function openTokenizer(name: string): Promise<Tokenizer> {
  if (ENCODINGS.includes(name)) return builtInTokenizer(name);
  const { downloadedTokenizer, localTokenizer } = await import('./hugging-face.js');
  return existsSync(name) ? localTokenizer(name) : downloadedTokenizer(name);
}
