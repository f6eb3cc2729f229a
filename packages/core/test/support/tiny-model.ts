import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import seedrandom from 'seedrandom';
import { get_encoding } from 'tiktoken';
import { gguf } from './gguf.js';
import { BYTE_LEVEL } from './tiny-tokenizers.js';

const GPT2_TOKENS = 50_256;
const SPECIAL = ['<|endoftext|>', '<|im_start|>', '<|im_end|>'];
const CHAT_ML =
  '{% for m in messages %}<|im_start|>{{ m.role }}\n{{ m.content }}<|im_end|>\n{% endfor %}{% if add_generation_prompt %}<|im_start|>assistant\n{% endif %}';
const WIDTH = 32;
const FEED_FORWARD_WIDTH = 64;
const LAYERS = [0, 1];

/** GPT-2's tokens, spelled as byte-level BPE does: an unprintable byte is a letter from U+0100 on. */
function gpt2Tokens() {
  const encoding = get_encoding('gpt2');
  let spare = 256;
  const letters = Array.from({ length: 256 }, (_, byte) =>
    String.fromCharCode(/[!-~¡-¬®-ÿ]/.test(String.fromCharCode(byte)) ? byte : spare++),
  );
  const spell = (id: number) => [...encoding.decode_single_token_bytes(id)].map((byte) => letters[byte]).join('');
  return Array.from({ length: GPT2_TOKENS }, (_, id) => spell(id));
}

/** Every way to make a token from two others, in the order of its rank. */
function mergesOf(tokens: string[]) {
  const known = new Set(tokens);
  return tokens
    .flatMap((token) => [...token].map((_, at) => [token.slice(0, at), token.slice(at)]))
    .filter((parts) => parts.every((part) => known.has(part)));
}

/** The first feature is constant, and holds down every token but plain words: a reply is then whole text. */
function tensorsFor(tokens: string[]) {
  const random = seedrandom('tiny-model');
  const matrix = (name: string, width: number, rows: number, spread: number, first?: (row: number) => number) => ({
    name: `${name}.weight`,
    shape: [width, rows],
    weights: Float32Array.from({ length: width * rows }, (_, at) =>
      first && at % width === 0 ? first(at / width) : (random() - 0.5) * spread,
    ),
  });
  const norm = (name: string) => ({ name: `${name}.weight`, shape: [WIDTH], weights: new Float32Array(WIDTH).fill(1) });
  return [
    matrix('token_embd', WIDTH, tokens.length, 1, () => 1),
    matrix('output', WIDTH, tokens.length, 1, (row) => (/^Ġ[a-z]{3,}$/.test(tokens[row]) ? 0 : -20)),
    norm('output_norm'),
    ...LAYERS.flatMap((layer) => [
      ...['attn_norm', 'ffn_norm'].map((name) => norm(`blk.${layer}.${name}`)),
      ...['q', 'k', 'v', 'output'].map((name) => matrix(`blk.${layer}.attn_${name}`, WIDTH, WIDTH, 0.1)),
      ...['gate', 'up'].map((name) => matrix(`blk.${layer}.ffn_${name}`, WIDTH, FEED_FORWARD_WIDTH, 0.1)),
      matrix(`blk.${layer}.ffn_down`, FEED_FORWARD_WIDTH, WIDTH, 0.1),
    ]),
  ];
}

function writeModel(path: string, tokens: string[], merges: string[][]) {
  const [normalToken, controlToken] = [1, 3];
  const metadata = {
    'general.architecture': 'llama',
    'llama.context_length': 32_768,
    'llama.embedding_length': WIDTH,
    'llama.feed_forward_length': FEED_FORWARD_WIDTH,
    'llama.block_count': LAYERS.length,
    'llama.attention.head_count': 2,
    'llama.attention.layer_norm_rms_epsilon': 1e-5,
    'tokenizer.ggml.model': 'gpt2',
    'tokenizer.ggml.pre': 'gpt-2',
    'tokenizer.ggml.tokens': tokens,
    'tokenizer.ggml.token_type': Int32Array.from(tokens, (_, id) => (id < GPT2_TOKENS ? normalToken : controlToken)),
    'tokenizer.ggml.merges': merges.map((parts) => parts.join(' ')),
    'tokenizer.ggml.bos_token_id': tokens.indexOf('<|endoftext|>'),
    'tokenizer.ggml.eos_token_id': tokens.indexOf('<|im_end|>'),
    'tokenizer.ggml.add_bos_token': false,
    'tokenizer.chat_template': CHAT_ML,
  };
  writeFileSync(path, gguf(metadata, tensorsFor(tokens)));
}

function writeTokenizer(folder: string, tokens: string[], merges: string[][]) {
  const definition = {
    normalizer: null,
    pre_tokenizer: BYTE_LEVEL,
    post_processor: null,
    decoder: BYTE_LEVEL,
    added_tokens: SPECIAL.map((content) => ({
      id: tokens.indexOf(content),
      content,
      special: true,
      normalized: false,
    })),
    model: { type: 'BPE', vocab: Object.fromEntries(tokens.map((token, id) => [token, id])), merges },
  };
  writeFileSync(join(folder, 'tokenizer.json'), JSON.stringify(definition));
  writeFileSync(join(folder, 'tokenizer_config.json'), JSON.stringify({ chat_template: CHAT_ML }));
}

/** Vitest's global setup. Unless the environment names a model, writes a Llama with random weights and GPT-2's vocabulary. */
export function setup() {
  if (process.env.TURNPACE_TEST_MODEL) return undefined;
  const folder = mkdtempSync(join(tmpdir(), 'turnpace-model-'));
  const ordinary = gpt2Tokens();
  const tokens = [...ordinary, ...SPECIAL];
  const merges = mergesOf(ordinary);
  process.env.TURNPACE_TEST_MODEL = join(folder, 'tiny-random.gguf');
  process.env.TURNPACE_TEST_TOKENIZER = folder;
  writeModel(process.env.TURNPACE_TEST_MODEL, tokens, merges);
  writeTokenizer(folder, tokens, merges);
  return () => rmSync(folder, { recursive: true });
}
