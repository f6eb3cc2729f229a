import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { basename, dirname, join, resolve, sep } from 'node:path';
import { isRunFolder, PlanError, RUN_FILES, readSummary, runFolderOf, type Summary } from '../../core/src/index.js';
import {
  aggregateSpecSweep,
  EXPERIMENT_FILE,
  type Experiment,
  type GpustackResult,
  readExperiment,
  readSearch,
  readSweep,
  type Search,
  type SpecSweepExperiment,
  type SpecSweepRow,
  type Sweep,
} from '../../experiments/src/index.js';
import type { ShownRun } from './run/run.js';

type Content =
  | { kind: 'run'; runs: ShownRun[] }
  | { kind: 'sweep'; sweep: Sweep }
  | { kind: 'search'; search: Search }
  | { kind: 'spec-sweep'; status: Experiment['status']; rows: SpecSweepRow[] }
  | { kind: 'gpustack'; experiment: Experiment<GpustackResult> };

/** What one of the given paths holds. A folder of runs is one subject. */
export type Subject<Kind = Content['kind']> = Extract<Content, { kind: Kind }> & {
  name: string;
  path: string;
  folder: string;
};

/** A name inside a subject, with the subject's own name only where there are several. */
export const nameWithin = (subjects: Subject[], { name }: Subject, ...parts: (string | false)[]): string =>
  [subjects.length > 1 && name, ...parts].filter(Boolean).join(', ');

const holds = (folder: string, name: string): boolean => existsSync(join(folder, name));

const shownRun = (name: string, path: string, summary: Summary): ShownRun => ({
  name,
  path,
  summary,
  hasRecords: holds(path, RUN_FILES.records) && holds(path, RUN_FILES.timeline),
});

async function experimentAt(folder: string): Promise<Content> {
  const experiment = await readExperiment(join(folder, EXPERIMENT_FILE));
  const { kind, status, jobs } = experiment;
  if (kind === 'sweep') return { kind, sweep: await readSweep(join(folder, EXPERIMENT_FILE)) };
  if (kind === 'search') return { kind, search: await readSearch(join(folder, EXPERIMENT_FILE)) };
  if (kind === 'spec-sweep') return { kind, status, rows: aggregateSpecSweep(jobs as SpecSweepExperiment['jobs']) };
  if (kind === 'gpustack') return { kind, experiment: experiment as Experiment<GpustackResult> };
  throw new PlanError(`${folder} holds a "${kind}" experiment, for which this version has no report.`);
}

async function subjectAt(path: string, name: string): Promise<Subject> {
  const advice = 'Give the folder of a run, a sweep, a search, a speculative sweep or a GPUStack experiment.';
  if (!existsSync(path)) throw new PlanError(`${path} does not exist. ${advice}`);
  const entries = await readdir(path).catch(() => undefined);
  const named = { name, path, folder: entries ? path : dirname(path) };
  if (holds(path, EXPERIMENT_FILE)) return { ...named, ...(await experimentAt(path)) };
  const isOneRun = entries ? isRunFolder(path) : path.endsWith('.json');
  const inside = isOneRun ? [''] : (entries ?? []).filter((entry) => isRunFolder(join(path, entry))).sort();
  if (inside.length === 0) {
    throw new PlanError(`${path} has no ${RUN_FILES.summary}, ${RUN_FILES.manifest} or ${EXPERIMENT_FILE}. ${advice}`);
  }
  const runs: ShownRun[] = [];
  for (const entry of inside) {
    runs.push(shownRun(join(name, entry), join(path, entry), await readSummary(join(path, entry))));
  }
  return { ...named, kind: 'run', runs };
}

/** Each is named by as much of the end of its path as tells it from the others. */
export async function readSubjects(given: readonly string[]): Promise<Subject[]> {
  const paths = given.map((path) =>
    !existsSync(path) ? path : basename(path) === EXPERIMENT_FILE ? dirname(path) : runFolderOf(path),
  );
  const whole = paths.map((path) => resolve(path));
  const twice = paths.find((_, index) => whole.indexOf(whole[index] as string) < index);
  if (twice) throw new PlanError(`${twice} is given twice.`);
  const endOf = (path: string, depth: number): string => path.split(sep).slice(-depth).join(sep);
  let depth = 1;
  while (new Set(whole.map((path) => endOf(path, depth))).size < whole.length) depth++;
  const subjects: Subject[] = [];
  for (const path of paths) subjects.push(await subjectAt(path, endOf(resolve(path), depth)));
  return subjects;
}

/** The runs of a subject. Speculative sweeps and GPUStack experiments keep figures of their own instead. */
export function runsOf(subject: Subject): ShownRun[] {
  const saved = (
    label: string,
    { folder, summary }: Search['probes'][number] | Sweep['points'][number]['runs'][number],
  ): ShownRun => shownRun(`${subject.name}, ${label}`, join(subject.folder, folder ?? ''), summary);
  if (subject.kind === 'run') return subject.runs;
  if (subject.kind === 'search') return subject.search.probes.map((probe, index) => saved(`probe ${index + 1}`, probe));
  if (subject.kind !== 'sweep') return [];
  return subject.sweep.points.flatMap(({ label, runs }) =>
    runs.map((run) => saved(`${label} repeat=${run.summary.plan.repeat + 1}`.trim(), run)),
  );
}
