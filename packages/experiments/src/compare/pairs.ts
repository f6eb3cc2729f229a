import { differencesOf, PlanError } from '../../../core/src/index.js';
import { type Group, isSameWorkload } from './sides.js';

export interface Pair {
  baseline: Group;
  candidate: Group;
}

const hasManyServers = (groups: Group[]): boolean => new Set(groups.map(({ server }) => server)).size > 1;

function differenceText({ baseline, candidate }: Pair): string {
  const show = (value: unknown): string => JSON.stringify(value) ?? 'unset';
  const changes = differencesOf(baseline.workload, candidate.workload).map(
    ({ path, one, other }) => `${path} (${show(one)} against ${show(other)})`,
  );
  return changes.join(', ') || `the server's settings (${baseline.server} against ${candidate.server})`;
}

/** Matches each group of the baseline with the candidate's. With `force`, what is left is matched in order. */
export function pairUp(baselines: Group[], candidates: Group[], force: boolean): { pairs: Pair[]; notes: string[] } {
  const serverMatters = hasManyServers(baselines) || hasManyServers(candidates);
  const matches = (a: Group, b: Group): boolean =>
    a.workload && b.workload ? isSameWorkload(a, b) && (!serverMatters || a.server === b.server) : a.label === b.label;
  const spare = new Set(candidates);
  const pairs: Pair[] = [];
  const unmatched: Group[] = [];
  for (const baseline of baselines) {
    const alike = [...spare].filter((other) => matches(baseline, other));
    const candidate = alike.find(({ label }) => label === baseline.label) ?? alike[0];
    if (candidate && spare.delete(candidate)) pairs.push({ baseline, candidate });
    else unmatched.push(baseline);
  }
  const left = [...spare];
  const forced = unmatched.flatMap((baseline, at) => (left[at] ? { baseline, candidate: left[at] } : []));
  const alone = [...unmatched.slice(left.length), ...left.slice(unmatched.length)];
  const notes = forced.map((pair) =>
    pair.baseline.workload && pair.candidate.workload
      ? `The sides differ in ${differenceText(pair)}.`
      : `The sides have different points: ${pair.baseline.label} against ${pair.candidate.label}.`,
  );
  if (alone.length > 0) {
    notes.push(`Only one side has ${alone.map(({ label }) => label || 'a run of another workload').join('; ')}.`);
  }
  if (notes.length > 0 && !force) {
    throw new PlanError(`${notes[0]} Compare runs of one workload, or insist with \`force\`.`);
  }
  return { pairs: [...pairs, ...forced], notes: [...new Set(notes)] };
}
