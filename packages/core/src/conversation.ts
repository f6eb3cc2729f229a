/** Seeded filler of an exact token length, made when it is sent. Equal keys give equal text; a shorter one is a prefix. */
export interface Words {
  key: string | number;
  tokens: number;
}

/** Parts are joined as they are, except that a space comes before `Words`. */
export type Text = string | Words | readonly (string | Words)[];

export interface Message {
  role: 'system' | 'developer' | 'user' | 'assistant';
  content: Text;
}

export interface Turn {
  text: Text;
  maxTokens: number;
  /** Pause after the previous reply. Default: the plan's think time. */
  delayMs?: number;
  /** When to send, from the start of the load. Used when the plan sets neither a concurrency nor a rate. */
  dueMs?: number;
  /** How much of this turn's reply the plan expects in history. The next turn makes up any shortfall. */
  historyTokens?: number;
  /** The share of this turn's prompt that other conversations have sent, for real text that only the server counts. */
  cachedShare?: number;
  /** Tokens in this turn's strings, and on the first turn in those of `messages`, so that none is counted on the clock. */
  stringTokens?: number;
}

export interface Conversation {
  /** Sent as `X-Session-Id`. Default: `session-` and the conversation's number. */
  id?: string;
  /** What comes before the first turn, such as a system prompt. */
  messages?: readonly Message[];
  turns: readonly Turn[];
  /** Leading tokens of the first prompt that an ideal prefix cache already holds. Default 0. */
  cachedTokens?: number;
  /** On the raw-text APIs, join the texts without a chat template. */
  raw?: boolean;
  /** False sends the conversation but leaves it out of the figures. */
  measured?: boolean;
  /** The run has sent the same conversation before. The report gives the share of these. */
  repeat?: boolean;
}

export type Conversations = Iterable<Conversation> | AsyncIterable<Conversation>;

export const partsOf = (text: Text): readonly (string | Words)[] =>
  Array.isArray(text) ? text : [text as string | Words];

/** Sets documents apart. It is taken as one token, so that filler around it never needs counting. */
export const BLANK_LINE = '\n\n';

/** The length of a text in tokens, with `count` for the parts that are plain strings. */
export function tokensOf(text: Text, count: (text: string) => number): number {
  let tokens = 0;
  for (const part of partsOf(text)) {
    if (typeof part === 'string') tokens += part === BLANK_LINE ? 1 : count(part);
    else tokens += part.tokens;
  }
  return tokens;
}
