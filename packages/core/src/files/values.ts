import { parseJson } from '../basics.js';
import { MAX_TOKENS } from '../plan/fields.js';
import { BrokenRow, type Fields, quoted } from './row.js';

const PLAIN_NUMBER = /^[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?$/i;
const GROUPED_NUMBER = /^([1-9]\d{0,2}([,.' ])\d{3}(?:\2\d{3})*)(?:(?!\2)[.,](\d+))?$/;

export const isBlank = (value: unknown): boolean => value === undefined || value === null || value === '';

/** The first of `names` that has a value. */
export function firstOf(fields: Fields, names: readonly string[]): unknown {
  for (const name of names) if (!isBlank(fields[name])) return fields[name];
  return undefined;
}

export const ambiguousNumber = (what: string, cell: string): BrokenRow =>
  new BrokenRow(
    `${what} ${quoted(cell)} may have thousands or decimals. Write it without thousands separators, and not with three decimals.`,
  );

function numberInText(cell: string, what: string, isWhole: boolean): number {
  const text = cell.normalize('NFKC').trim();
  // One mark before three digits either groups thousands or starts a fraction, which a count cannot have.
  const ambiguous = isWhole ? /^[1-9]\d{0,2}\.000$/ : /^[1-9]\d{0,2},\d{3}$/;
  if (ambiguous.test(text)) throw ambiguousNumber(what, cell);
  if (!isWhole && PLAIN_NUMBER.test(text)) return Number(text);
  const [, whole, , fraction = '0'] = GROUPED_NUMBER.exec(text) ?? [];
  if (whole) return Number(`${whole.replace(/\D/g, '')}.${fraction}`);
  const withPoint = text.replace(',', '.');
  return PLAIN_NUMBER.test(withPoint) ? Number(withPoint) : Number.NaN;
}

/** A number as programs and spreadsheets write it, or NaN. */
export function numberIn(value: unknown, what: string, isWhole = false): number {
  if (typeof value === 'number' || typeof value === 'bigint') return Number(value);
  if (typeof value !== 'string') return Number.NaN;
  return /^\d+$/.test(value) ? Number(value) : numberInText(value, what, isWhole);
}

export function tokenCountIn(value: unknown, what: string): number {
  const tokens = numberIn(value, what, true);
  if (Number.isInteger(tokens) && tokens >= 0 && tokens <= MAX_TOKENS) return tokens;
  throw new BrokenRow(`${what} is ${quoted(value)}; expected a whole number from 0 to ${MAX_TOKENS}.`);
}

/** A list, or the JSON text of one, which is how a table's cell holds it. */
export function listIn(value: unknown, what: string): unknown[] {
  const list = typeof value === 'string' ? parseJson(value) : value;
  if (Array.isArray(list)) return list;
  throw new BrokenRow(`${what} is ${quoted(value)}; expected a JSON list.`);
}
