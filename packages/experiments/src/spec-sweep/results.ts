import { type Finding, meanOf, roundHalfToEven } from '../../../core/src/index.js';
import type { Experiment, JobRecord } from '../jobs.js';
import { varianceOf } from '../statistics.js';

export const SPEC_SWEEP_KIND = 'spec-sweep';

export type SpecMode = {
  /** `baseline`, `mtp_s3`, `dflash`, `dflash_b16`. */
  key: string;
  /** For people: `Baseline`, `MTP steps=3`. */
  name: string;
  /** `other` is a running server with another algorithm, and `unknown` one that does not say. */
  algorithm: 'none' | 'mtp' | 'dflash' | 'other' | 'unknown';
  mtpNumSteps?: number;
  dflashBlockSize?: number;
};

/** What the repeats of one configuration have in common. */
export type SpecConfiguration = {
  workload: string;
  /** Of attention. This and `tp` are null for a running server that does not say. */
  backend: string | null;
  tp: number | null;
  mode: SpecMode;
  concurrency: number;
  sourceSamples: number;
  sourceTurns: number;
  measuredSamples: number;
  measuredTurns: number;
  /** How often the dataset is gone through. Copies after the first can hit the prefix cache. */
  datasetCopies: number;
  warmUpTurns: number;
  warmDownTurns: number;
  runsPerConfig: number;
};

/** A job's `parameters` in `experiment.json`. Runs count from 1. */
export type SpecJobParameters = SpecConfiguration & { run: number };

export interface SpecJobResult {
  /** From the first measured request's start to the last one's end. */
  wallSeconds: number;
  outputTokens: number;
  outputTokensPerSecond: number;
  /** The mean over turns of tokens per verify step. */
  acceptLength: number | null;
  /** The tokens of all turns that had verify steps, over those steps. */
  pooledAcceptLength: number | null;
  verifySteps: number;
  findings: Finding[];
  /** The measured run's records, below the experiment's folder. */
  runFolder?: string;
}

export type SpecSweepExperiment = Experiment<SpecJobResult>;

/** One configuration. Figures are means over its successful runs, and null where there is none. */
export interface SpecSweepRow extends SpecConfiguration {
  status: 'ok' | 'partial_failed' | 'failed';
  successfulRuns: number[];
  failures: { run: number; error: string }[];
  outputTokensPerSecond: number | null;
  outputTokensPerSecondStd: number | null;
  wallSeconds: number | null;
  wallSecondsStd: number | null;
  outputTokens: number | null;
  /** Over the baseline of the same workload, backend, tp and concurrency. */
  speedUp: number | null;
  acceptLength: number | null;
  acceptLengthStd: number | null;
  acceptLengthAtConcurrency1: number | null;
  pooledAcceptLength: number | null;
  verifySteps: number | null;
  findings: Finding[];
}

export interface SpecSweep extends SpecSweepExperiment {
  rows: SpecSweepRow[];
}

export const mean = (values: number[]): number | null => (values.length > 0 ? meanOf(values) : null);
const deviation = (values: number[]): number | null => (values.length > 1 ? Math.sqrt(varianceOf(values)) : null);

const wholeMean = (values: number[]): number | null => (values.length > 0 ? roundHalfToEven(meanOf(values)) : null);

const parametersOf = (job: JobRecord<SpecJobResult>): SpecJobParameters => job.parameters as SpecJobParameters;

const keyOf = ({ workload, backend, tp }: SpecConfiguration, modeKey: string, concurrency: number): string =>
  JSON.stringify([workload, backend, tp, modeKey, concurrency]);

function rowOf(jobs: JobRecord<SpecJobResult>[]): SpecSweepRow {
  const { run: _run, ...configuration } = parametersOf(jobs[0] as JobRecord<SpecJobResult>);
  const finished = jobs.filter((job) => job.status === 'finished');
  const failed = jobs.filter((job) => job.status === 'failed');
  const valuesOf = (name: Exclude<keyof SpecJobResult, 'findings' | 'runFolder'>): number[] =>
    finished.map(({ result }) => result[name]).filter((value) => value !== null);
  const findings = finished.flatMap(({ result }) => result.findings);
  return {
    ...configuration,
    runsPerConfig: Math.max(configuration.runsPerConfig, jobs.length),
    status: failed.length === 0 ? 'ok' : finished.length > 0 ? 'partial_failed' : 'failed',
    successfulRuns: finished.map((job) => parametersOf(job).run),
    failures: failed.map((job) => ({ run: parametersOf(job).run, error: job.error })),
    outputTokensPerSecond: mean(valuesOf('outputTokensPerSecond')),
    outputTokensPerSecondStd: deviation(valuesOf('outputTokensPerSecond')),
    wallSeconds: mean(valuesOf('wallSeconds')),
    wallSecondsStd: deviation(valuesOf('wallSeconds')),
    outputTokens: wholeMean(valuesOf('outputTokens')),
    speedUp: null,
    acceptLength: mean(valuesOf('acceptLength')),
    acceptLengthStd: deviation(valuesOf('acceptLength')),
    acceptLengthAtConcurrency1: null,
    pooledAcceptLength: mean(valuesOf('pooledAcceptLength')),
    verifySteps: wholeMean(valuesOf('verifySteps')),
    findings: [...new Map(findings.map((finding) => [finding.code, finding])).values()],
  };
}

/** A row for each configuration, in first-seen order. The jobs may come from several experiments. */
export function aggregateSpecSweep(jobs: readonly JobRecord<SpecJobResult>[]): SpecSweepRow[] {
  const uninterrupted = jobs.filter(({ status }) => status !== 'interrupted');
  const groups = Map.groupBy(uninterrupted, (job) => {
    const parameters = parametersOf(job);
    return keyOf(parameters, parameters.mode.key, parameters.concurrency);
  });
  const rows = new Map([...groups].map(([key, group]) => [key, rowOf(group)]));
  for (const row of rows.values()) {
    const baseline = rows.get(keyOf(row, 'baseline', row.concurrency));
    if (baseline?.outputTokensPerSecond && baseline !== row && row.outputTokensPerSecond !== null) {
      row.speedUp = row.outputTokensPerSecond / baseline.outputTokensPerSecond;
    }
    row.acceptLengthAtConcurrency1 = rows.get(keyOf(row, row.mode.key, 1))?.acceptLength ?? null;
  }
  return [...rows.values()];
}
