import { createHash } from 'node:crypto';

const MAX_NAME_LENGTH = 63;
const CUT_LENGTH = 54;

export const slug = (text: string): string =>
  text
    .toLowerCase()
    .replace(/[^a-z0-9]+/g, '-')
    .replace(/^-|-$/g, '') || 'benchmark';

export const modelNameOf = (repository: string, runName: string): string =>
  `${slug(repository.split('/').findLast(Boolean) ?? '')}-${runName}`;

export const benchmarkBaseOf = (modelName: string, profile: string, rate: number): string =>
  `${modelName}_${slug(profile)}_r${rate}`;

/** What every name made from `base` starts with. */
export const stemOf = (base: string): string => base.slice(0, CUT_LENGTH).replace(/[_.-]+$/, '');

/** A name too long for the time suffix keeps it inside a hash, because the server refuses a name twice. */
export function benchmarkNameOf(base: string, time: Date): string {
  const suffix = [time.getMinutes(), time.getSeconds()].map((part) => String(part).padStart(2, '0')).join('');
  const full = `${base}_${suffix}`;
  if (full.length <= MAX_NAME_LENGTH) return full;
  return `${stemOf(full)}_${createHash('sha1').update(full).digest('hex').slice(0, 8)}`;
}

/** The first name, from now on, that is not taken. The suffix comes round each hour, so a nightly job meets its own. */
export function freeBenchmarkName(base: string, taken: ReadonlySet<string>, nowMs = Date.now()): string {
  for (let second = 0; ; second++) {
    const round = Math.floor(second / 3600);
    const name = benchmarkNameOf(round > 0 ? `${base}_${round}` : base, new Date(nowMs + second * 1000));
    if (!taken.has(name)) return name;
  }
}
