import { type LoadOptions, type Plan, TurnpaceError, type WorkloadOptions } from '../../../core/src/index.js';
import type { Job } from '../jobs.js';
import { type PlanOptions, RunSeries, type SeriesOptions } from '../run-series.js';
import type { SavedRun } from '../saved-run.js';
import { labelOf, runIdOf } from './grid.js';
import { planSweep, type SweepPlan } from './plan.js';
import { analyzeSweep, type Sweep } from './results.js';
import { type SweptServerOptions, savedServerOf } from './server-command.js';
import { ServerKeeper } from './server-keeper.js';

type WithLists<Options> = { [Key in keyof Options]: Options[Key] | NonNullable<Options[Key]>[] };

export interface SweepOptions extends Omit<PlanOptions, 'load' | 'workload'>, SeriesOptions<SavedRun> {
  /** A list in place of a value is swept, here and in `workload`. */
  load?: WithLists<LoadOptions>;
  workload?: WorkloadOptions | WithLists<WorkloadOptions>;
  /** Runs of each point. Default 3. */
  repeats?: number;
  /** Starts this server for each combination of its settings, and ends it. */
  server?: SweptServerOptions;
}

async function open({ repeats, server, ...options }: SweepOptions): Promise<[SweepPlan, RunSeries<SavedRun>]> {
  const series = await RunSeries.open<SavedRun>(options as PlanOptions);
  return [await planSweep({ repeats, server }, series), series];
}

/** A run in which no request succeeded is a failed job, so that a resume makes it again. */
function requireFigures(run: SavedRun): SavedRun {
  const { requests, outcome, failureSamples } = run.summary;
  if (requests.succeeded > 0 || outcome === 'interrupted') return run;
  const reasons = Object.entries(failureSamples).map(([reason, sample]) => `\n  ${reason}: ${sample}`);
  throw new TurnpaceError(`No measured request succeeded.${reasons.join('')}`);
}

/** What a sweep would run. Nothing is started or sent. */
export const previewSweep = async (options: SweepOptions): Promise<SweepPlan> => (await open(options))[0];

/**
 * Runs a plan at every combination of the lists in it. A run that fails is data, and the sweep goes on.
 * A bad plan rejects with a `PlanError`, and a server that could never be used with a `ServerError`.
 */
export async function runSweep(options: SweepOptions): Promise<Sweep> {
  const [{ repeats, server, axes, settings, loads }, series] = await open(options ?? {});
  const keeper = server && new ServerKeeper(server, series);
  const jobs: (Job<SavedRun> & { label: string })[] = [];
  for (const [setting, serverValues] of settings.entries()) {
    // Round by round, so that a drift of the server shows as noise and not as a difference between points.
    for (let repeat = 0; repeat < repeats; repeat++) {
      for (const [load, { values, options: plan }] of loads.entries()) {
        const id = runIdOf(setting * loads.length + load, repeat);
        const textIndex = repeat * loads.length + load;
        const parameters = { ...serverValues, ...values };
        const run = (): Promise<SavedRun> =>
          keeper?.run(setting, serverValues, id, textIndex, plan) ??
          series.run(id, textIndex, plan).catch(series.stopIfUnusable);
        const label = [labelOf(parameters), repeats > 1 && `repeat ${repeat + 1}`].filter(Boolean).join(', ');
        jobs.push({ id, parameters, label, run: () => run().then(requireFigures) });
      }
    }
  }
  const plan = loads[0]?.checked as Plan;
  const saved = { repeats, axes, server: server && savedServerOf(server), plan, hasOwnServer: server !== undefined };
  const more = { points: loads.map(({ options: point }) => point), cleanUp: () => keeper?.close() };
  return analyzeSweep(await series.runAll('sweep', saved, jobs, (index) => jobs[index]?.label ?? '', more));
}
