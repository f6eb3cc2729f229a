import { z } from 'zod';
import type { Finding, Outcome, Summary } from '../../../core/src/index.js';
import { type Figures, figuresOf } from '../figures.js';
import { type Experiment, readExperimentOfKind } from '../jobs.js';
import { checkSaved, type SavedRun, savedRunSchema, worstOf } from '../saved-run.js';
import { type Axis, type AxisValues, gridOf, labelOf, runIdOf } from './grid.js';

export interface SweepPoint {
  /** Such as `np=4 concurrency=8`. Empty if nothing is swept. */
  label: string;
  /** By axis, such as `{ 'load.concurrency': 8 }`. */
  values: AxisValues;
  /** The worst of its runs. `pending`: some have not run, and the rest passed. */
  outcome: Exclude<Outcome, 'interrupted'> | 'pending';
  /** It has runs, and the verdict of each is valid. */
  isValid: boolean;
  isKnee: boolean;
  runs: SavedRun[];
  /** Why runs could not be made. */
  errors: string[];
  /** Of all its runs, one for each code. */
  findings: Finding[];
  figures: Figures;
}

/** Points that differ only in load, from the lightest up. */
export interface SweepCurve {
  label: string;
  /** Places in `Sweep.points`. */
  pointIndexes: number[];
  /** Where the knee lies among the loads tried. `unknown`: under three valid points. */
  knee: 'found' | 'below' | 'above' | 'unknown';
}

export interface Sweep {
  kind: 'sweep';
  status: Experiment['status'];
  outcome: Outcome;
  seed: number;
  repeats: number;
  axes: Axis[];
  /** The axis that the curves run along, if a load was swept. */
  loadAxis: string | null;
  points: SweepPoint[];
  curves: SweepCurve[];
}

const LOAD_AXES = ['load.concurrency', 'load.requestRate', 'workload.speed'];

const savedSchema = z.object({
  settings: z.object({
    seed: z.int(),
    repeats: z.int().min(1),
    axes: z.array(z.object({ path: z.string(), values: z.array(z.unknown()).min(1) })),
  }),
  jobs: z.array(z.object({ result: savedRunSchema.optional() })),
});

function findingsOf(summaries: Summary[]): Finding[] {
  const all = summaries.flatMap(({ verdict }) => verdict.findings);
  return all.filter(({ code }, index) => all.findIndex((finding) => finding.code === code) === index);
}

function pointOf(values: AxisValues, jobs: (Experiment<SavedRun>['jobs'][number] | undefined)[]): SweepPoint {
  const runs = jobs.flatMap((job) => (job?.status === 'finished' ? job.result : []));
  const errors = [...new Set(jobs.flatMap((job) => (job?.status === 'failed' ? job.error : [])))];
  const summaries = runs.map(({ summary }) => summary);
  const worst = errors.length > 0 ? 'failed' : worstOf(summaries.map(({ outcome }) => outcome));
  return {
    label: labelOf(values),
    values,
    outcome: worst ?? (runs.length < jobs.length ? 'pending' : 'passed'),
    isValid: runs.length > 0 && summaries.every(({ verdict }) => verdict.valid),
    isKnee: false,
    runs,
    errors,
    findings: findingsOf(summaries),
    figures: figuresOf(summaries),
  };
}

/** Kleinrock's power. It peaks where more load starts to buy more delay than throughput. */
const powerOf = ({ figures }: SweepPoint): number =>
  (figures.requestsPerSecond?.mean ?? 0) / (figures['e2e.mean']?.mean ?? Number.POSITIVE_INFINITY);

function markKnee(points: SweepPoint[]): SweepCurve['knee'] {
  const valid = points.filter(({ isValid }) => isValid);
  if (valid.length < 3) return 'unknown';
  const best = valid.reduce((a, b) => (powerOf(b) > powerOf(a) ? b : a));
  if (best === valid[0]) return 'below';
  if (best === valid.at(-1)) return 'above';
  best.isKnee = true;
  return 'found';
}

function curvesOf(points: SweepPoint[], loadAxis: string): SweepCurve[] {
  const indexesByLabel = new Map<string, number[]>();
  for (const [index, { values }] of points.entries()) {
    const { [loadAxis]: _load, ...others } = values;
    indexesByLabel.getOrInsert(labelOf(others), []).push(index);
  }
  const loadAt = (index: number): number => Number(points[index]?.values[loadAxis]);
  return [...indexesByLabel].map(([label, indexes]) => {
    const pointIndexes = indexes.toSorted((a, b) => loadAt(a) - loadAt(b));
    return { label, pointIndexes, knee: markKnee(pointIndexes.map((index) => points[index] as SweepPoint)) };
  });
}

/** The points of a sweep with their intervals and knees, from `experiment.json` alone. */
export function analyzeSweep(experiment: Experiment<SavedRun>): Sweep {
  const { seed, repeats, axes } = checkSaved(savedSchema, experiment).settings;
  const jobs = new Map(experiment.jobs.map((job) => [job.id, job]));
  const points = gridOf(axes, repeats).map((values, point) =>
    pointOf(
      values,
      Array.from({ length: repeats }, (_, repeat) => jobs.get(runIdOf(point, repeat))),
    ),
  );
  const loadAxis = LOAD_AXES.find((path) => axes.some((axis) => axis.path === path)) ?? null;
  const { status } = experiment;
  const worst = worstOf(points.map(({ outcome }) => outcome)) ?? 'passed';
  const outcome = status === 'interrupted' || status === 'running' ? 'interrupted' : worst;
  const curves = loadAxis ? curvesOf(points, loadAxis) : [];
  return { kind: 'sweep', status, outcome, seed, repeats, axes, loadAxis, points, curves };
}

/** Reads a saved sweep, finished or not, from its folder or its `experiment.json`. */
export const readSweep = async (path: string): Promise<Sweep> =>
  analyzeSweep(await readExperimentOfKind('sweep', path));
