import { existsSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { isRecord } from '../../core/src/basics.js';
import { type Flag, UsageError } from './command.js';

export function asNumber(text: string): number {
  const value = /^\s*$/.test(text) ? Number.NaN : Number(text.replaceAll('_', ''));
  if (!Number.isFinite(value)) throw new Error(`expected a number, not "${text}"`);
  return value;
}

export function asAutoOrNumber(text: string): 'auto' | number {
  if (text.toLowerCase() === 'auto') return 'auto';
  if (Number.isNaN(Number(text))) throw new Error(`expected auto or a number, not "${text}"`);
  return asNumber(text);
}

/** A number, or the text of a distribution, which the library checks. */
export const asLength = (text: string): number | string => (/^\s*[a-z]/i.test(text) ? text : asNumber(text));

export function asNames(text: string): string[] {
  const names = text.split(',').flatMap((name) => name.trim() || []);
  if (names.length === 0) throw new Error('expected a list with commas between its values');
  return names;
}

export const asNumbers = (text: string): number[] => asNames(text).map(asNumber);

export function asShard(text: string): 'auto' | { index: number; count: number } {
  if (text.toLowerCase() === 'auto') return 'auto';
  const [, index, count] = /^\s*(\d+)\s*\/\s*(\d+)\s*$/.exec(text) ?? [];
  if (!count) throw new Error(`expected I/N, such as 0/4, or auto, not "${text}"`);
  return { index: Number(index), count: Number(count) };
}

/** Also takes what `date -Iminutes`, `date --rfc-3339` and `date +%FT%T%z` print. The library checks the result. */
export const asIsoTime = (text: string): string =>
  text
    .trim()
    .toUpperCase()
    .replace(/^(\d{4}-\d\d-\d\d)[ T](\d\d:\d\d)(:\d\d)?/, (_, day, time, seconds = ':00') => `${day}T${time}${seconds}`)
    .replace(',', '.')
    .replace(/([+-]\d\d)(\d\d)$/, '$1:$2');

/** The examples name files under bench-configs/, which in a project that installed us lies in our package. */
export const asPath = (text: string): string =>
  text.startsWith('bench-configs/') && !existsSync(text)
    ? fileURLToPath(new URL('../../../', import.meta.url)) + text
    : text;

export const asLowerCase = (text: string): string => text.trim().toLowerCase();

// The next two never quote their input, which may hold a key.
export function asJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    throw new Error(`expected JSON, such as '{"top_p": 0.9}'`);
  }
}

export function asHeader(text: string): Record<string, string> {
  const [, name, value = ''] = /^\s*([^\s:=]+)\s*[:=]\s*(.*)$/s.exec(text) ?? [];
  if (!name) throw new Error('expected "Name: value"');
  return { [name.toLowerCase()]: value.trim() };
}

const SLO_NAMES: Record<string, string> = { ttftfromdue: 'ttftFromDue', firstanswer: 'firstAnswer', e2el: 'e2e' };

export function asSlo(text: string): Record<string, number> {
  const limits = text.split(',').map((pair) => {
    const [, name, limitMs] = /^\s*([\w-]+)\s*[=:]\s*([\d.]+)\s*(?:ms)?\s*$/.exec(pair) ?? [];
    if (!name || !limitMs) throw new Error(`expected limits in ms, such as ttft=500,tpot=50, not "${text}"`);
    const metric = name.toLowerCase().replace(/[-_]/g, '');
    return [SLO_NAMES[metric] ?? metric, asNumber(limitMs)];
  });
  return Object.fromEntries(limits);
}

/** A flag's value from what yargs read. Of a flag that does not repeat, the last one counts. */
export function parseFlag({ name, isSwitch, repeats, parse = (text) => text }: Flag, given: unknown): unknown {
  const texts = [given].flat();
  if (isSwitch) return texts.at(-1);
  try {
    if (texts.some((text) => typeof text !== 'string')) throw new Error('expected a value');
    const values = (texts as string[]).map((text) => parse(text));
    if (!repeats) return values.at(-1);
    return values.every(isRecord) ? Object.assign({}, ...values) : values;
  } catch (error) {
    throw new UsageError(`--${name}: ${(error as Error).message}`);
  }
}
