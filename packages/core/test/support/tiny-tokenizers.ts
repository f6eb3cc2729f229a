import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { tempDir } from './resources.js';

export const CHAT_TEMPLATE =
  "{{ bos_token }}{% for m in messages %}<|{{ m.role }}|>\n\n{{ m.content | trim }} <|end|>{% endfor %}{% if add_generation_prompt %}<|assistant|>{{ mode | default('') }}{% endif %}";

const syllables = [...'bdfglm'].flatMap((first) => [...'aeio'].map((vowel) => [first, vowel]));
const words = syllables.flatMap((letters) => [...'knpt'].map((last) => [letters.join(''), last]));
const characters = Array.from({ length: 94 }, (_, at) => String.fromCharCode(33 + at));
const BOS = { SpecialToken: { id: '<s>', type_id: 0 } };
export const BYTE_LEVEL = { type: 'ByteLevel', add_prefix_space: false, trim_offsets: true, use_regex: true };

const STYLES = {
  'byte-level': { space: 'Ġ', normalizer: null, pre_tokenizer: BYTE_LEVEL, post_processor: null, decoder: BYTE_LEVEL },
  sentencepiece: {
    space: '▁',
    normalizer: {
      type: 'Sequence',
      normalizers: [
        { type: 'Prepend', prepend: '▁' },
        { type: 'Replace', pattern: { String: ' ' }, content: '▁' },
      ],
    },
    pre_tokenizer: null,
    post_processor: {
      type: 'TemplateProcessing',
      single: [BOS, { Sequence: { id: 'A', type_id: 0 } }],
      pair: [],
      special_tokens: { '<s>': { id: '<s>', ids: [0], tokens: ['<s>'] } },
    },
    decoder: null,
  },
};

/**
 * Writes a BPE tokenizer of 96 three-letter words into a new folder. The SentencePiece one adds BOS. Some words
 * of the vocabulary have no merge that makes them, as in real ones, so they are not one token.
 */
export function tinyTokenizer(style: keyof typeof STYLES, config: object = { chat_template: CHAT_TEMPLATE }) {
  const { space, ...stages } = STYLES[style];
  const merges = [...syllables, ...words, ...words.map((parts) => [space, parts.join('')])];
  const tokens = ['<s>', '<unk>', space, ...characters, 'zzz', `${space}zzz`, ...merges.map((parts) => parts.join(''))];
  const definition = {
    ...stages,
    added_tokens: [{ id: 0, content: '<s>', special: true, normalized: false }],
    model: {
      type: 'BPE',
      unk_token: '<unk>',
      vocab: Object.fromEntries(tokens.map((token, id) => [token, id])),
      merges,
    },
  };
  const folder = tempDir();
  writeFileSync(join(folder, 'tokenizer.json'), JSON.stringify(definition));
  writeFileSync(join(folder, 'tokenizer_config.json'), JSON.stringify({ bos_token: { content: '<s>' }, ...config }));
  return { folder, definition };
}
