import { existsSync } from 'node:fs';
import { mkdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import {
  cannotWrite,
  differencesOf,
  FORMAT_VERSION,
  messageOf,
  newerFormatProblem,
  PlanError,
  TurnpaceError,
  toJsonFile,
} from '../../core/src/index.js';
import { Checkpoints } from './checkpoints.js';
import { type FolderLock, lockFolder } from './folder-lock.js';
import { changeBetween, type Digests, digestsOf, type Input } from './inputs.js';

export const EXPERIMENT_FILE = 'experiment.json';

export interface Job<Result> {
  /** Unique in the experiment, and the same on every attempt: it is how a resumed experiment knows the job. */
  id: string;
  /** What sets this job apart, saved beside its outcome. */
  parameters?: Record<string, unknown>;
  /** Resolves with plain JSON data. An error's message is saved, so it must hold no secret. */
  run(): Promise<Result>;
}

type JobOutcome<Result> =
  | { status: 'finished'; result: Result }
  | { status: 'failed'; error: string; fatal?: true }
  | { status: 'interrupted'; result?: Result };

export type JobRecord<Result> = JobOutcome<Result> & {
  id: string;
  parameters?: Record<string, unknown>;
  startedAt: string;
  durationSeconds: number;
};

/** The content of `experiment.json`. */
export interface Experiment<Result = unknown> {
  formatVersion: typeof FORMAT_VERSION;
  kind: string;
  settings: Record<string, unknown>;
  /** SHA-256 of each dataset or trace, by the name it was given. Absent if there is none, and in older files. */
  inputDigests?: Digests;
  /** `stopped` follows a fatal failure. A file that says `running` may belong to a process that was killed. */
  status: 'running' | 'complete' | 'interrupted' | 'stopped';
  jobs: JobRecord<Result>[];
}

/** Chooses the next job from the outcomes so far, or ends the experiment. A resumed experiment replays these calls. */
export type NextJob<Result> = (
  earlier: readonly JobRecord<Result>[],
) => Job<Result> | undefined | Promise<Job<Result> | undefined>;

export type JobProgress<Result> =
  | { type: 'job-started'; id: string; index: number }
  | { type: 'job-ended' | 'job-reused'; record: JobRecord<Result>; index: number };

export interface RunJobsOptions<Result> {
  kind: string;
  /** Everything that decides the results, and never a secret. Resuming with other settings is refused. */
  settings: Record<string, unknown>;
  /** Resuming is refused, and the experiment stops, if one of these has changed. */
  inputs?: readonly Input[];
  jobs: readonly Job<Result>[] | NextJob<Result>;
  /** Nothing is written without it. */
  outputDir?: string | undefined;
  /** Keeps the finished jobs in `outputDir`; failed and interrupted ones run again. */
  resume?: boolean | undefined;
  /** No job starts once it is aborted. Ending the job in hand is up to that job. */
  signal?: AbortSignal | undefined;
  onProgress?: ((progress: JobProgress<Result>) => void) | undefined;
  /** Called once no other experiment can use `outputDir`, before anything there is read or saved. */
  prepareFolder?(outputDir: string): Promise<void>;
  /** Called however the jobs end, while `outputDir` is still kept from other experiments. */
  cleanUp?(): Promise<void> | undefined;
}

/** Thrown by a job when the jobs after it must not start. */
export class FatalJobError extends TurnpaceError {
  override name = 'FatalJobError';
}

/** The output folder cannot be used as asked, or holds no readable experiment. */
export class ExperimentFileError extends PlanError {
  override name = 'ExperimentFileError';
}

/** Runs jobs one after another and saves as it goes. A failed job is data. */
export async function runJobs<Result>(options: RunJobsOptions<Result>): Promise<Experiment<Result>> {
  const lock = await takeFolder(options);
  try {
    return await runInFolder(options, lock).finally(options.cleanUp);
  } finally {
    await lock?.release();
  }
}

async function takeFolder<Result>({ outputDir, resume }: RunJobsOptions<Result>): Promise<FolderLock | undefined> {
  if (outputDir === undefined) return undefined;
  // For its message: a resume must not create the folder that it fails to find.
  if (resume) await readExperiment(outputDir);
  await mkdir(outputDir, { recursive: true }).catch((cause) => {
    throw cannotWrite(`to ${outputDir}`, cause, 'outputDir');
  });
  return lockFolder(outputDir);
}

async function runInFolder<Result>(options: RunJobsOptions<Result>, lock?: FolderLock): Promise<Experiment<Result>> {
  const experiment = await openExperiment(options);
  const checkpoints = new Checkpoints(options.outputDir && join(options.outputDir, EXPERIMENT_FILE), experiment, lock);
  try {
    await runRemaining(options, experiment, checkpoints);
  } catch (error) {
    // The first error is the one to report.
    await checkpoints.save().catch(() => {});
    throw error;
  }
  await checkpoints.save();
  return experiment;
}

async function runRemaining<Result>(
  { jobs, inputs = [], signal, onProgress }: RunJobsOptions<Result>,
  experiment: Experiment<Result>,
  checkpoints: Checkpoints,
): Promise<void> {
  const nextJob: NextJob<Result> = typeof jobs === 'function' ? jobs : (earlier) => jobs[earlier.length];
  const savedPlaces = new Map(experiment.jobs.map(({ id }, place) => [id, place]));
  const usedIds = new Set<string>();
  const earlier: JobRecord<Result>[] = [];
  while (experiment.status === 'running') {
    const job = signal?.aborted ? undefined : await nextJob(earlier);
    if (!job || signal?.aborted) {
      experiment.status = signal?.aborted ? 'interrupted' : 'complete';
      break;
    }
    if (usedIds.has(job.id)) throw new Error(`Two jobs have the id "${job.id}".`);
    usedIds.add(job.id);
    const index = earlier.length;
    const place = savedPlaces.get(job.id) ?? experiment.jobs.length;
    let record = experiment.jobs[place];
    if (record?.status === 'finished') {
      onProgress?.({ type: 'job-reused', record, index });
    } else {
      onProgress?.({ type: 'job-started', id: job.id, index });
      record = await runJob(job, () => refuseChanged(inputs, experiment), signal);
      experiment.jobs[place] = record;
      if (record.status === 'failed' && record.fatal) experiment.status = 'stopped';
      await checkpoints.afterJob(record.durationSeconds);
      onProgress?.({ type: 'job-ended', record, index });
    }
    earlier.push(record);
  }
}

/** Each job reads its files anew, so one that is edited between two jobs would split the results as a resume could. */
async function refuseChanged(inputs: readonly Input[], { inputDigests = {} }: Experiment): Promise<void> {
  const change = await digestsOf(inputs).then((now) => changeBetween(inputDigests, now), messageOf);
  if (change) throw new FatalJobError(`${change}\nRestore it and go on through \`resume\`, or use a new folder.`);
}

async function runJob<Result>(
  job: Job<Result>,
  check: () => Promise<void>,
  signal: AbortSignal | undefined,
): Promise<JobRecord<Result>> {
  const startedAt = new Date().toISOString();
  const startMs = performance.now();
  let outcome: JobOutcome<Result>;
  try {
    await check();
    const result = await job.run();
    // A benchmark resolves with partial figures when aborted, and those must not pass for a finished job.
    outcome = { status: signal?.aborted ? 'interrupted' : 'finished', result };
  } catch (error) {
    if (error instanceof FatalJobError) outcome = { status: 'failed', error: error.message, fatal: true };
    else if (signal?.aborted) outcome = { status: 'interrupted' };
    else outcome = { status: 'failed', error: messageOf(error) };
  }
  const durationSeconds = (performance.now() - startMs) / 1000;
  return { id: job.id, ...(job.parameters && { parameters: job.parameters }), startedAt, durationSeconds, ...outcome };
}

async function openExperiment<Result>(options: RunJobsOptions<Result>): Promise<Experiment<Result>> {
  const { kind, inputs = [], outputDir, resume } = options;
  // Compared with a saved copy on resume, so first lose whatever JSON loses.
  const settings: Record<string, unknown> = JSON.parse(JSON.stringify(options.settings));
  const digests = inputs.length > 0 ? { inputDigests: await digestsOf(inputs) } : {};
  const fresh: Experiment<Result> = {
    formatVersion: FORMAT_VERSION,
    kind,
    settings,
    ...digests,
    status: 'running',
    jobs: [],
  };
  if (outputDir === undefined) {
    if (resume)
      throw new ExperimentFileError('To resume, give the output folder of the earlier experiment as `outputDir`.');
    return fresh;
  }
  await options.prepareFolder?.(outputDir);
  if (!resume) {
    await claimFolder(outputDir, fresh);
    return fresh;
  }
  const saved = await readExperiment<Result>(outputDir);
  if (saved.kind !== kind) {
    throw new ExperimentFileError(`Cannot resume: ${outputDir} holds a "${saved.kind}" experiment, not "${kind}".`);
  }
  const change = changeBetween(saved.inputDigests ?? {}, fresh.inputDigests ?? {});
  if (change) throw new ExperimentFileError(`Cannot resume ${outputDir}: ${change} Restore it, or use a new folder.`);
  const changed = differencesOf(saved.settings, settings).map(({ path }) => path);
  if (changed.length > 0) {
    throw new ExperimentFileError(
      `Cannot resume ${outputDir} with different settings (${changed.join(', ')}). Restore them, or use a new folder.`,
    );
  }
  return { ...saved, ...digests, status: 'running' };
}

async function claimFolder(outputDir: string, experiment: Experiment): Promise<void> {
  try {
    await writeFile(join(outputDir, EXPERIMENT_FILE), toJsonFile(experiment), { flag: 'wx' });
  } catch (cause) {
    if ((cause as NodeJS.ErrnoException).code !== 'EEXIST') throw cannotWrite(`to ${outputDir}`, cause, 'outputDir');
    throw new ExperimentFileError(
      `${outputDir} already holds an experiment. Go on with it through \`resume\`, or use a new folder.`,
      { cause },
    );
  }
}

const experimentSchema = z.looseObject({
  formatVersion: z.literal(FORMAT_VERSION),
  kind: z.string(),
  settings: z.looseObject({}),
  inputDigests: z.record(z.string(), z.string()).optional(),
  jobs: z.array(z.looseObject({ id: z.string(), status: z.enum(['finished', 'failed', 'interrupted']) })),
});

/** The `experiment.json` that a path means. A folder's own name may end in `.json`. */
export const experimentFileOf = (folderOrFile: string): string =>
  /\.json$/i.test(folderOrFile) && !existsSync(join(folderOrFile, EXPERIMENT_FILE))
    ? folderOrFile
    : join(folderOrFile, EXPERIMENT_FILE);

/** Reads an output folder's `experiment.json`, or that file itself. The caller checks `kind` before trusting results. */
export async function readExperiment<Result = unknown>(folderOrFile: string): Promise<Experiment<Result>> {
  const path = experimentFileOf(folderOrFile);
  let content: unknown;
  try {
    content = JSON.parse(new TextDecoder().decode(await readFile(path)));
  } catch (cause) {
    throw new ExperimentFileError(`Cannot read the experiment in ${path}: ${messageOf(cause)}`, { cause });
  }
  const newer = newerFormatProblem(path, content);
  if (newer) throw new ExperimentFileError(newer);
  const { error } = experimentSchema.safeParse(content);
  if (error) throw new ExperimentFileError(`${path} is not an experiment file:\n${z.prettifyError(error)}`);
  return content as Experiment<Result>;
}

/** Reads an experiment that must be of one kind. */
export async function readExperimentOfKind<Result>(kind: string, folderOrFile: string): Promise<Experiment<Result>> {
  const experiment = await readExperiment<Result>(folderOrFile);
  if (experiment.kind === kind) return experiment;
  throw new ExperimentFileError(`${folderOrFile} holds a "${experiment.kind}" experiment, not a ${kind}.`);
}
