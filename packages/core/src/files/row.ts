import { printable } from '../plan/secrets.js';

/** A row's known columns, by their `plainName`. */
export type Fields = Record<string, unknown>;

/** Which columns a kind of file has. */
export interface Layout {
  /** By their `plainName`. All others are passed over. */
  columns: ReadonlySet<string>;
  /** Completes "expected ...", for a file that has none of them. */
  expected: string;
  /** The column that a bare string or list stands for. Without it, every row must have named fields. */
  bareColumn?: string;
}

/** Takes a file's text piece by piece, and calls back with each row. */
export interface RowParser {
  feed(text: string): void | Promise<void>;
  end(): void | Promise<void>;
}

export type OnRow = (fields: Fields, line: number) => void;

export const MAX_ROW_CHARS = 64 * 2 ** 20;

/** What is wrong with one row. The reader adds the file and, if it is not given here, the line. */
export class BrokenRow extends Error {
  readonly line: number | undefined;

  constructor(message: string, line?: number) {
    super(message);
    this.line = line;
  }
}

export const rowTooLong = (line: number): BrokenRow =>
  new BrokenRow('the row is over the limit of 64 million characters. Is a quote or bracket left open?', line);

/** `Context Tokens`, `context_tokens` and `ContextTokens` are one name. */
export const plainName = (name: string): string =>
  name
    .normalize('NFKC')
    .toLowerCase()
    .replace(/[\s_.:"'-]/g, '');

/** A value from a file, short and safe enough for a message. */
export function quoted(value: unknown): string {
  if (value === undefined || value === '') return 'missing';
  const text = typeof value === 'object' && value !== null ? (Array.isArray(value) ? 'a list' : 'an object') : value;
  return typeof value === 'string' ? `"${printable(value.slice(0, 60))}"` : String(text);
}
