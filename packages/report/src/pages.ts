import { PlanError } from '../../core/src/index.js';
import { comparisonSections } from './experiments/comparison.js';
import { gpustackPage } from './experiments/gpustack-page.js';
import { specPage } from './experiments/spec-page.js';
import { sweepPage } from './experiments/sweep-page.js';
import type { Page } from './page/page.js';
import { overlayPage } from './run/overlay-page.js';
import { profileRun } from './run/profile.js';
import type { ShownRun } from './run/run.js';
import { runPage } from './run/run-page.js';
import { runsOf, type Subject } from './subjects.js';
import type { Wording } from './wording.js';

const MAX_OVERLAID_RUNS = 32;

const areAll = <Kind extends Subject['kind']>(
  subjects: Subject[],
  ...kinds: Kind[]
): subjects is Subject[] & Subject<Kind>[] => subjects.every(({ kind }) => kinds.includes(kind as Kind));

async function withProfiles(runs: ShownRun[]): Promise<ShownRun[]> {
  if (runs.length > MAX_OVERLAID_RUNS) {
    throw new PlanError(
      `One page overlays at most ${MAX_OVERLAID_RUNS} runs, and these are ${runs.length}. Give fewer, or use \`format\` summary-csv.`,
    );
  }
  const profiled: ShownRun[] = [];
  for (const run of runs)
    profiled.push(run.hasRecords ? { ...run, profile: await profileRun(run.path, run.summary) } : run);
  return profiled;
}

/** Without charts, no run's records need to be read. */
export async function pageOf(subjects: Subject[], wording: Wording, hasCharts: boolean): Promise<Page> {
  if (areAll(subjects, 'spec-sweep')) return specPage(subjects, wording);
  if (areAll(subjects, 'gpustack')) return gpustackPage(subjects, wording);
  if (areAll(subjects, 'sweep', 'search')) {
    return sweepPage(subjects, areAll(subjects, 'sweep') ? await comparisonSections(subjects, wording) : [], wording);
  }
  if (!areAll(subjects, 'run')) {
    const kinds = subjects.map(({ path, kind }) => `${path} holds a ${kind}`).join(', ');
    throw new PlanError(`Different kinds of result cannot share a page: ${kinds}. Report them one by one.`);
  }
  const runs = hasCharts ? await withProfiles(subjects.flatMap(runsOf)) : subjects.flatMap(runsOf);
  if (runs.length === 1) return runPage(runs[0] as ShownRun, wording);
  return overlayPage(runs, await comparisonSections(subjects, wording), wording);
}
