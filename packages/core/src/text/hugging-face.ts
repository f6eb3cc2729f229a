import { existsSync } from 'node:fs';
import { readFile, stat } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { Template } from '@huggingface/jinja';
import { Tokenizer as Encoder } from '@huggingface/tokenizers';
import { messageOf, PlanError } from '../errors.js';
import { downloadFromHub } from './hub.js';
import { ENCODINGS, POOL_WORD, type Tokenizer, WORD_POOL_SIZE } from './tokenizer.js';

type SpecialToken = string | { content: string } | null;
interface Config {
  chat_template?: string | { name: string; template: string }[];
  bos_token?: SpecialToken;
  eos_token?: SpecialToken;
}

const MIN_POOL_WORDS = 64;
const textOf = (token: SpecialToken | undefined): string =>
  typeof token === 'string' ? token : (token?.content ?? '');

function wordsOf(encoder: Encoder, count: (text: string) => number): string[] {
  const words = new Set<string>();
  for (const [token] of [...encoder.get_vocab(false)].sort((a, b) => a[1] - b[1])) {
    const word = token.replace(/^[Ġ▁ ]/, '');
    if (POOL_WORD.test(word) && count(word) === 1 && count(`${word} ${word}`) === 2) words.add(word);
    if (words.size === WORD_POOL_SIZE) break;
  }
  if (words.size < MIN_POOL_WORDS || count([...words].join(' ')) !== words.size) {
    throw new PlanError('`tokenizer` has too few one-token words to make text of an exact length. Use a built-in one.');
  }
  return [...words];
}

function chatRenderer(source: string, config: Config, encoder: Encoder): Tokenizer['renderChat'] {
  const specials = { bos_token: textOf(config.bos_token), eos_token: textOf(config.eos_token) };
  // A server that tokenizes raw text adds BOS itself, and a second one would change the prompt.
  const addedBos = encoder.encode('').tokens[0] === specials.bos_token ? specials.bos_token : '';
  let template: Template | undefined;
  return (messages, variables) => {
    try {
      template ??= new Template(source);
      const prompt = template.render({ ...specials, ...variables, messages, add_generation_prompt: true });
      return prompt.startsWith(addedBos) ? prompt.slice(addedBos.length) : prompt;
    } catch (error) {
      throw new PlanError(`The chat template of \`tokenizer\` refused a prompt: ${messageOf(error)}`);
    }
  };
}

async function loadTokenizer(name: string, locate: (file: string) => Promise<string | undefined>): Promise<Tokenizer> {
  const read = async (file: string): Promise<string | undefined> => {
    const path = await locate(file);
    return path === undefined ? undefined : new TextDecoder().decode(await readFile(path));
  };
  try {
    const definition = await read('tokenizer.json');
    if (definition === undefined) throw new Error('no tokenizer.json was found there');
    const config: Config = JSON.parse((await read('tokenizer_config.json')) ?? '{}');
    const encoder = new Encoder(JSON.parse(definition), config);
    const count = (text: string): number => encoder.encode(text, { add_special_tokens: false }).ids.length;
    const template = Array.isArray(config.chat_template)
      ? config.chat_template.find((entry) => entry.name === 'default')?.template
      : (config.chat_template ?? (await read('chat_template.jinja')));
    return {
      words: () => wordsOf(encoder, count),
      count,
      renderChat: template ? chatRenderer(template, config, encoder) : undefined,
      close() {},
    };
  } catch (error) {
    throw new PlanError(
      `Cannot load \`tokenizer\` ${name}: ${messageOf(error)}\n` +
        `Give a folder with a tokenizer.json, a Hugging Face id, or one of ${ENCODINGS.join(', ')}.`,
    );
  }
}

export async function localTokenizer(path: string): Promise<Tokenizer> {
  const isFolder = (await stat(path)).isDirectory();
  return loadTokenizer(path, async (file) => {
    if (!isFolder && file === 'tokenizer.json') return path;
    const beside = join(isFolder ? path : dirname(path), file);
    return existsSync(beside) ? beside : undefined;
  });
}

export function downloadedTokenizer(id: string): Promise<Tokenizer> {
  return loadTokenizer(id, async (file) => {
    if (!/^\w[\w.-]*\/\w[\w.-]*$/.test(id)) throw new Error('there is no such file, and an id looks like owner/name');
    return downloadFromHub({ type: 'model', name: id }, file);
  });
}
