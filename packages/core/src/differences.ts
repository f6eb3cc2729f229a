import { isDeepStrictEqual } from 'node:util';
import { isRecord } from './basics.js';

export interface Difference {
  /** Such as `load.concurrency`. */
  path: string;
  one: unknown;
  other: unknown;
}

/** Where two JSON values differ. */
export function differencesOf(one: unknown, other: unknown, keys: string[] = []): Difference[] {
  if (isDeepStrictEqual(one, other)) return [];
  if (!isRecord(one) || !isRecord(other)) return [{ path: keys.join('.'), one, other }];
  return Object.keys({ ...one, ...other }).flatMap((key) => differencesOf(one[key], other[key], [...keys, key]));
}
