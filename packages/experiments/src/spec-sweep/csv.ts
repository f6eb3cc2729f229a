import { printable } from '../../../core/src/index.js';
import { type CsvCell, csvOf } from '../csv.js';
import type { SpecSweepRow } from './results.js';

const decimal = (value: number | null): string | undefined => value?.toFixed(6);

const COLUMNS: Record<string, (row: SpecSweepRow) => CsvCell> = {
  workload: (row) => row.workload,
  backend: (row) => row.backend,
  tp: (row) => row.tp,
  mode: (row) => row.mode.key,
  mtp_num_steps: (row) => row.mode.mtpNumSteps,
  dflash_block_size: (row) => row.mode.dflashBlockSize,
  concurrency: (row) => row.concurrency,
  source_sample_count: (row) => row.sourceSamples,
  source_generation_turn_count: (row) => row.sourceTurns,
  runs_per_config: (row) => row.runsPerConfig,
  successful_runs: (row) => row.successfulRuns.length,
  failed_runs: (row) => row.failures.length,
  status: (row) => row.status,
  successful_run_numbers: (row) => row.successfulRuns.join(','),
  failed_run_numbers: (row) => row.failures.map(({ run }) => run).join(','),
  failure_messages: (row) => row.failures.map(({ run, error }) => `run=${run} ${printable(error)}`).join(' | '),
  measured_sample_count: (row) => row.measuredSamples,
  measured_generation_turn_count: (row) => row.measuredTurns,
  output_toks_per_s: (row) => decimal(row.outputTokensPerSecond),
  output_toks_per_s_std: (row) => decimal(row.outputTokensPerSecondStd),
  latency_s: (row) => decimal(row.wallSeconds),
  latency_s_std: (row) => decimal(row.wallSecondsStd),
  output_tokens: (row) => row.outputTokens,
  speedup_vs_baseline: (row) => decimal(row.speedUp),
  accept_length_mean_from_conc1: (row) => decimal(row.acceptLengthAtConcurrency1),
  accept_length_mean_this_conc: (row) => decimal(row.acceptLength),
  accept_length_mean_this_conc_std: (row) => decimal(row.acceptLengthStd),
  spec_verify_ct_sum: (row) => row.verifySteps,
  // Ours come last, so that scripts which read the columns above by position still work.
  accept_length_pooled: (row) => decimal(row.pooledAcceptLength),
  dataset_copies: (row) => row.datasetCopies,
  findings: (row) => row.findings.map(({ code }) => code).join(','),
};

export function specSweepCsv(rows: readonly SpecSweepRow[]): string {
  const cells = rows.map((row) => Object.values(COLUMNS).map((cellOf) => cellOf(row)));
  return csvOf([Object.keys(COLUMNS), ...cells]);
}
