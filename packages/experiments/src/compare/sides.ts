import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { basename, join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { isRunFolder, PlanError, readSummary, type Summary } from '../../../core/src/index.js';
import { EXPERIMENT_FILE, experimentFileOf, readExperiment } from '../jobs.js';
import { checkSaved, summarySchema } from '../saved-run.js';
import { labelOf } from '../sweep/grid.js';
import { readSweep, type Sweep } from '../sweep/results.js';

/** A run, a sweep, the path of either, the path of a folder of runs, or a list of those. */
export type Side = string | Summary | Sweep | readonly (string | Summary | Sweep)[];

/** The repeats of one workload on one server. */
export interface Group {
  label: string;
  /** The settings of a managed server. */
  server: string;
  /** Undefined if nothing ran. */
  workload: unknown;
  summaries: Summary[];
  /** Why its figures cannot be trusted. */
  problems: string[];
}

/** What must be the same for two runs to be comparable. Seeds, run length and the server's address may differ. */
function workloadOf({ plan, workload: { facts } }: Summary): unknown {
  const {
    concurrency,
    requestRate,
    thinkTimeSeconds,
    arrival = 'constant',
    gammaShape,
    burst,
    maxInFlight,
  } = plan.load;
  const { api, stream, ignoreEos, temperature, extraBody, templateVariables } = plan.endpoint;
  // A file is the same one wherever it lies.
  const workload = Object.entries(plan.workload).map(([key, value]) =>
    key === plan.workload.kind && typeof value === 'string'
      ? [key, { name: basename(value), requests: facts.requests }]
      : [key, value],
  );
  const kept = {
    workload: Object.fromEntries(workload),
    load: { concurrency, requestRate, thinkTimeSeconds, arrival, gammaShape, burst, maxInFlight },
    endpoint: { api, stream, ignoreEos, temperature, extraBody, templateVariables },
    simulated: plan.simulated,
  };
  return JSON.parse(JSON.stringify(kept));
}

function problemsOf({ outcome, verdict }: Summary): string[] {
  if (outcome === 'interrupted') return ['A run was interrupted.'];
  if (verdict.valid) return [];
  return [`A run is invalid. ${verdict.findings.find(({ invalidates }) => invalidates)?.message ?? ''}`.trim()];
}

const groupOf = (summaries: Summary[], label = '', server = ''): Group => ({
  label,
  server,
  workload: summaries[0] && workloadOf(summaries[0]),
  summaries,
  problems: summaries.flatMap(problemsOf),
});

function groupsOfSweep({ points, repeats }: Sweep): Group[] {
  return points.map(({ label, values, runs }) => {
    const server = labelOf(Object.fromEntries(Object.entries(values).filter(([path]) => path.startsWith('server.'))));
    const summaries = runs.map(({ summary }) => summary);
    const group = groupOf(summaries, label, server);
    if (runs.length < repeats) group.problems.push(`Only ${runs.length} of ${repeats} runs finished.`);
    return group;
  });
}

async function groupsAt(path: string): Promise<Group[]> {
  if (!existsSync(path)) throw new PlanError(`${path} does not exist. Give the folder of a run or of a sweep.`);
  const file = experimentFileOf(path);
  // A file that was renamed may be a sweep's or a run's.
  const isSweep = basename(file) === EXPERIMENT_FILE ? existsSync(file) : await readExperiment(file).catch(() => false);
  if (isSweep) return groupsOfSweep(await readSweep(path));
  const names = isRunFolder(path) ? [] : await readdir(path).catch(() => []);
  const inside = names.map((name) => join(path, name)).filter(isRunFolder);
  const groups: Group[] = [];
  for (const run of inside.length > 0 ? inside : [path]) groups.push(...(await groupsOf(await readSummary(run))));
  return groups;
}

async function groupsOf(source: string | Summary | Sweep): Promise<Group[]> {
  if (typeof source === 'string') return groupsAt(source);
  if (typeof source !== 'object' || source === null) {
    throw new PlanError('Each side of a comparison is a path, a summary, a sweep or a list of them.');
  }
  if ('points' in source) return groupsOfSweep(source);
  checkSaved(summarySchema, source);
  return [groupOf([source])];
}

export const isSameWorkload = (a: Group, b: Group): boolean =>
  a.workload !== undefined && isDeepStrictEqual(a.workload, b.workload);

/** Tells plain runs of several workloads apart. */
function describe({ summaries: [summary] }: Group): string {
  const { concurrency, requestRate } = summary?.plan.load ?? {};
  const load = (concurrency && `concurrency=${concurrency}`) || (requestRate && `requestRate=${requestRate}`);
  return [load, summary?.workload.description.split(' (')[0]].filter(Boolean).join(', ');
}

/** A side's runs, with those of one workload and server taken as repeats. */
export async function readSide(side: Side): Promise<Group[]> {
  const merged: Group[] = [];
  for (const source of [side].flat()) {
    for (const group of await groupsOf(source)) {
      const same = merged.find((other) => other.label === group.label && isSameWorkload(other, group));
      if (!same) merged.push(group);
      // A run that is named twice would pass for a repeat with no noise.
      const isNew = ({ startedAt, seed }: Summary): boolean =>
        !same?.summaries.some((known) => known.startedAt === startedAt && known.seed === seed);
      same?.summaries.push(...group.summaries.filter(isNew));
      same?.problems.push(...group.problems);
    }
  }
  if (merged.length === 0) throw new PlanError('Each side of a comparison needs a run.');
  return merged.length > 1 ? merged.map((group) => ({ ...group, label: group.label || describe(group) })) : merged;
}
