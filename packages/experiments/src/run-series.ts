import { existsSync } from 'node:fs';
import { rm, rmdir } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import {
  anyOf,
  type BenchmarkOptions,
  checkOptions,
  isRecord,
  messageOf,
  outputFolder,
  type Plan,
  PlanError,
  parsePlan,
  prepareRun,
  type RunHooks,
  runBenchmark,
  ServerError,
  targetOf,
} from '../../core/src/index.js';
import { flushCache } from './flush-cache.js';
import { inputsOf } from './inputs.js';
import {
  type Experiment,
  experimentFileOf,
  FatalJobError,
  type JobRecord,
  type RunJobsOptions,
  readExperiment,
  runJobs,
} from './jobs.js';
import type { SavedRun } from './saved-run.js';
import { MAX_RUNS } from './sweep/grid.js';

/** What sweeps and searches take besides a plan. The hooks of a single run are called for each. */
export interface SeriesOptions<Result> extends RunHooks {
  /** Keeps the finished runs in `outputDir`, and makes the rest. */
  resume?: boolean;
  /** Asks the server to empty its prefix cache before each run. */
  flushCache?: boolean;
  /** `total` is null in a search. */
  onRunStart?(run: RunPlace): void;
  /** `isReused`: it had finished before a resume. */
  onRunEnd?(run: RunPlace & { record: JobRecord<Result>; isReused: boolean }): void;
}

export interface RunPlace {
  label: string;
  index: number;
  total: number | null;
}

export type PlanOptions = Omit<BenchmarkOptions, keyof RunHooks>;

const switchesSchema = z.object({
  resume: z.boolean().default(false),
  flushCache: z.boolean().default(false),
  outputDir: outputFolder,
});

/** Checks a plan as far as that needs no server, and gives it as it may be saved. */
export async function checkedPlan(options: PlanOptions, signal: AbortSignal | undefined): Promise<Plan> {
  const { workload } = parsePlan(options);
  if (workload.kind === 'conversations' && !Array.isArray(workload.conversations)) {
    throw new PlanError('Each run reads `workload.conversations` from its start, so give them as an array.');
  }
  const { plan, tokenizer } = await prepareRun(options, signal);
  tokenizer.close();
  return plan;
}

/** The runs of one sweep or search: each in a folder of its own, on text of its own. */
export class RunSeries<Result extends SavedRun> {
  /** What is left of the options, with the seed that all runs share. */
  readonly plan: PlanOptions & { seed: number };
  readonly signal: AbortSignal;
  readonly options: SeriesOptions<Result>;
  /** Until the server has taken a run, an error is more likely a wrong address than a weak server. */
  #hasMeasured = false;
  #setupError: unknown;

  private constructor(plan: PlanOptions & { seed: number }, options: SeriesOptions<Result>) {
    this.plan = plan;
    this.options = options;
    this.signal = anyOf(options.signal, options.cancelSignal);
  }

  static async open<Result extends SavedRun>(given: PlanOptions & SeriesOptions<Result>): Promise<RunSeries<Result>> {
    const { resume, flushCache, outputDir, signal, cancelSignal, onRunStart, onRunEnd, ...rest } = given;
    const { onReady, onRecord, onPrompt, onProgress, ...plan } = rest;
    const switches = checkOptions(switchesSchema, { resume, flushCache, outputDir });
    if (plan.shard || plan.startAt) throw new PlanError('`shard` and `startAt` belong to a single run.');
    const saved = switches.resume && outputDir ? (await readExperiment(outputDir)).settings.seed : undefined;
    const { seed } = parsePlan({ seed: plan.seed ?? saved });
    const hooks = { signal, cancelSignal, onRunStart, onRunEnd, onReady, onRecord, onPrompt, onProgress };
    // Every run sends a dataset's same rows, which would otherwise be cached from the run before.
    const needsPrefix = !flushCache && isRecord(plan.workload) && 'dataset' in plan.workload;
    const workload = needsPrefix ? { uniquePrefix: true, ...plan.workload } : plan.workload;
    return new RunSeries({ ...plan, workload, seed } as PlanOptions & { seed: number }, { ...switches, ...hooks });
  }

  /** Ends the series. If nothing was measured yet, the caller gets `error` itself. */
  fatal(error: unknown): FatalJobError {
    if (!this.#hasMeasured) this.#setupError = error;
    return new FatalJobError(messageOf(error));
  }

  /** Runs that share a `textIndex` send the same text, so it may repeat only on a server that was started anew. */
  async run(id: string, textIndex: number, plan: PlanOptions, own: RunHooks = {}): Promise<SavedRun> {
    const { outputDir, signal, cancelSignal, onReady, onRecord, onPrompt, onProgress } = this.options;
    const folderOf = (attempt: number): string => `runs/${id}${attempt > 0 ? `-attempt-${attempt + 1}` : ''}`;
    let attempt = 0;
    while (outputDir && existsSync(join(outputDir, folderOf(attempt)))) attempt++;
    if (this.options.flushCache) {
      await flushCache(targetOf(parsePlan(plan).endpoint), { signal: this.signal }).catch((error) => {
        throw error instanceof ServerError && error.reason === 'flush-unsupported' ? this.fatal(error) : error;
      });
    }
    const summary = await runBenchmark({
      ...plan,
      // The server may still hold the text of an attempt that was cut short.
      repeat: (plan.repeat ?? 0) + textIndex + attempt * MAX_RUNS,
      outputDir: outputDir && join(outputDir, folderOf(attempt)),
      signal,
      cancelSignal: anyOf(cancelSignal, own.cancelSignal),
      onReady,
      onPrompt,
      onProgress,
      onRecord(record) {
        own.onRecord?.(record);
        return onRecord?.(record);
      },
    });
    this.#hasMeasured = true;
    return { folder: outputDir ? folderOf(attempt) : null, summary };
  }

  /** For a `catch`: a server that could never be used ends the series. */
  readonly stopIfUnusable = (error: unknown): never => {
    throw error instanceof ServerError && !this.#hasMeasured && !this.signal.aborted ? this.fatal(error) : error;
  };

  /** `plan` is saved with the settings, less an address that changes with each start of the server. */
  async runAll(
    kind: string,
    { plan, hasOwnServer, ...more }: { plan: Plan; hasOwnServer?: boolean } & Record<string, unknown>,
    jobs: RunJobsOptions<Result>['jobs'],
    labelAt: (index: number) => string,
    { points = [this.plan], cleanUp }: { points?: PlanOptions[] } & Pick<RunJobsOptions<Result>, 'cleanUp'> = {},
  ): Promise<Experiment<Result>> {
    const { outputDir, resume, flushCache, onRunStart, onRunEnd } = this.options;
    const baseUrl = hasOwnServer || plan.simulated ? undefined : plan.endpoint.baseUrl;
    const savedPlan = { ...plan, endpoint: { ...plan.endpoint, baseUrl } };
    const experiment = await runJobs<Result>({
      kind,
      settings: { seed: plan.seed, ...more, flushCache, plan: savedPlan },
      inputs: inputsOf(points.map(({ workload }) => parsePlan({ workload }).workload)),
      jobs,
      cleanUp,
      outputDir,
      resume,
      signal: this.signal,
      onProgress: (event) => {
        const place = {
          label: labelAt(event.index),
          index: event.index,
          total: Array.isArray(jobs) ? jobs.length : null,
        };
        if (event.type === 'job-started') onRunStart?.(place);
        else onRunEnd?.({ ...place, record: event.record, isReused: event.type === 'job-reused' });
      },
    });
    if (!this.#setupError) return experiment;
    // So that the same command works once the mistake is put right.
    if (outputDir && !resume) {
      await rm(experimentFileOf(outputDir));
      await rmdir(outputDir).catch(() => {});
    }
    throw this.#setupError;
  }
}
