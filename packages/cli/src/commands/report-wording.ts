import { isDeepStrictEqual } from 'node:util';
import { isRecord } from '../../../core/src/basics.js';
import { parsePlan, type Summary, shellWord } from '../../../core/src/index.js';
import { PLAIN_WORDING, type Wording } from '../../../report/src/index.js';
import type { Flag } from '../command.js';
import { parseFlag } from '../flag-values.js';
import { type Options, valueAt, withFlags, withValue } from '../plan-options.js';
import { inFlagTerms } from '../terminal.js';
import { directFlags } from './direct.js';
import { specSweep } from './spec-sweep.js';

const FLAGS = Object.values(directFlags).flat();
const MAX_LINE_LENGTH = 100;

const asSaved = (value: unknown): unknown => JSON.parse(JSON.stringify(value));

/** The ways in which a value might be typed. The flag's own parser says which one is right. */
function spellingsOf(value: unknown): string[][] {
  const pairs = isRecord(value) ? Object.entries(value).map(([key, inner]) => `${key}=${inner}`) : [];
  return [[String(value)], [JSON.stringify(value)], [pairs.join(',')], pairs];
}

function argumentsFor(flag: Flag, value: unknown): string[] | undefined {
  if (flag.isSwitch) return [`--${value ? '' : 'no-'}${flag.name}`];
  if (flag.mayBeBare && value === true) return [`--${flag.name}`];
  const texts = spellingsOf(value).find((spelling) => {
    try {
      return isDeepStrictEqual(parseFlag(flag, spelling), value);
    } catch {
      return false;
    }
  });
  return texts?.map((text) => `--${flag.name}${text.startsWith('-') ? '=' : ' '}${shellWord(text)}`);
}

/** The flags of `direct` that give a plan again, or undefined if it has a part that no flag can say. */
function flagsFor(saved: Summary['plan']): string[] | undefined {
  const defaults = parsePlan({ workers: 'auto' });
  // A start time has passed, and the simulator gets a new address.
  let plan: Options = { ...saved, startAt: undefined };
  if (saved.simulated) plan = withValue(plan, 'endpoint.baseUrl', defaults.endpoint.baseUrl);
  const values: Options = {};
  const words = FLAGS.flatMap((flag) => {
    const { path } = flag;
    const value = path && valueAt(plan, path);
    const isStated = path?.startsWith('workload.') || (path === 'endpoint.baseUrl' && !saved.simulated);
    if (!path || value === undefined || (!isStated && isDeepStrictEqual(value, valueAt(defaults, path)))) return [];
    const typed = argumentsFor(flag, value);
    if (typed) values[flag.name] = value;
    return typed ?? [];
  });
  try {
    const again = parsePlan(withFlags({ workers: 'auto' }, { values, flags: FLAGS }));
    return isDeepStrictEqual(asSaved(again), asSaved(plan)) ? words : undefined;
  } catch {
    return undefined;
  }
}

export const WORDING: Wording = {
  finding: (message) => inFlagTerms(message, [...FLAGS, ...Object.values(specSweep.flags).flat()]),
  command(summary, path) {
    const words = flagsFor(summary.plan);
    if (!words) return PLAIN_WORDING.command(summary, path);
    const lines = ['bench-cli direct'];
    for (const word of words) {
      lines.push(`${lines.at(-1)} ${word}`.length > MAX_LINE_LENGTH ? `  ${word}` : `${lines.pop()} ${word}`);
    }
    return lines.join(' \\\n');
  },
};
