// Small functions that every package needs. This file loads no library, so `--help` and the simulator may import it.
export { messageOf, PlanError } from './errors.js';

/** A longer delay makes a Node timer fire at once. */
export const MAX_TIMER_MS = 2 ** 31 - 1;
/** The longest time that an option may give, so that it fits a timer. */
export const MAX_SECONDS = 2_000_000;

export const isRecord = (value: unknown): value is Record<string, unknown> =>
  typeof value === 'object' && value !== null && !Array.isArray(value);

export function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}

export const distinct = <Value>(values: Iterable<Value>): Value[] => [...new Set(values)];

export const sumOf = (
  values: readonly number[],
  term: (value: number, at: number) => number = (value) => value,
): number => values.reduce((sum, value, at) => sum + term(value, at), 0);

export const meanOf = (values: readonly number[]): number => sumOf(values) / values.length;

// Spreading a long list into Math.min or Math.max overflows the stack.
export const leastOf = (values: readonly number[]): number =>
  values.reduce((a, b) => Math.min(a, b), Number.POSITIVE_INFINITY);
export const mostOf = (values: readonly number[]): number =>
  values.reduce((a, b) => Math.max(a, b), Number.NEGATIVE_INFINITY);

/** As Python's `round`, which the tools that we compare with use. */
export function roundHalfToEven(value: number): number {
  const rounded = Math.round(value);
  return rounded - value === 0.5 && rounded % 2 !== 0 ? rounded - 1 : rounded;
}

export const roundedTo = (value: number | null | undefined, decimals: number): number | null =>
  value === null || value === undefined ? null : Number(value.toFixed(decimals));

export const decimalsFor = (value: number): number => (Math.abs(value) >= 1000 ? 0 : Math.abs(value) >= 100 ? 1 : 2);

/** A figure with digits to suit its size, or a dash if it is unknown. */
export function figure(value: number | null | undefined, decimals?: number): string {
  if (value === null || value === undefined) return '-';
  const digits = decimals ?? decimalsFor(value);
  return value.toFixed(digits).replace(/\d+/, (whole) => whole.replace(/\B(?=(\d{3})+$)/g, ','));
}

export const whole = (value: number | null | undefined): string => figure(value, 0);

export const percent = (share: number | null | undefined): string =>
  share === null || share === undefined ? '-' : `${(share * 100).toFixed(1)}%`;

/** One argument of a POSIX shell command. */
export const shellWord = (text: string): string =>
  /^[\w@%+:,./-][\w@%+=:,./-]*$/.test(text) ? text : `'${text.replaceAll("'", "'\\''")}'`;
