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
