import { existsSync } from 'node:fs';
import { builtInTokenizer } from './built-in.js';
import { ENCODINGS, type Tokenizer } from './tokenizer.js';

/** Opens a tiktoken encoding by name, or a Hugging Face tokenizer by folder, file or id. */
export async function openTokenizer(name: string): Promise<Tokenizer> {
  if (ENCODINGS.includes(name)) return builtInTokenizer(name);
  const { downloadedTokenizer, localTokenizer } = await import('./hugging-face.js');
  return existsSync(name) ? localTokenizer(name) : downloadedTokenizer(name);
}
