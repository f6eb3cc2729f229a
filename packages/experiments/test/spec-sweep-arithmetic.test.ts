import { parse } from 'csv-parse/sync';
import { expect, test } from 'vitest';
import { aggregateSpecSweep, specSweepCsv } from '../src/index.js';
import { figuresOf } from '../src/spec-sweep/measure.js';
import { BASELINE, mtpMode } from '../src/spec-sweep/modes.js';
import { planSamples, turnsIn } from '../src/spec-sweep/sample-plan.js';

const range = (from: number, length: number) => Array.from({ length }, (_, index) => from + index);
const indicesOf = (samples: (readonly string[])[]) => samples.map(([text]) => Number(text));

test.each([
  ['gsm8k', 1319, 1, 1, undefined, [1319, 1319], range(0, 8), [8]],
  ['gsm8k', 1319, 1, 32, undefined, [1319, 1319], range(0, 64), range(64, 32)],
  ['humaneval', 164, 1, 32, undefined, [1148, 1148], range(0, 64), range(64, 32)],
  ['mt-bench', 80, 2, 32, undefined, [560, 1120], range(0, 32), range(32, 32)],
  ['gsm8k', 1319, 1, 4, 5, [5, 5], [0, 1, 2, 3, 4, 0, 1, 2], [3, 4, 0, 1]],
])('plans %s (%i samples of %i turns) at concurrency %i', (_name, size, turns, slots, numSamples, counts, up, down) => {
  const dataset = range(0, size).map((index) => Array(turns).fill(String(index)));
  const plan = planSamples(dataset, slots, {
    numSamples,
    minGenerationTurnsPerConfig: 1024,
    minWarmupGenerationTurns: 8,
  });
  expect([plan.measured.length, turnsIn(plan.measured)]).toEqual(counts);
  expect(indicesOf(plan.warmUp)).toEqual(up);
  expect(indicesOf(plan.warmDown)).toEqual(down);
});

const turn = (outputTokens: number, verifySteps: number | null, acceptLength: number | null = null) => ({
  startMs: 1000,
  endMs: 1000 + 20 * outputTokens,
  outputTokens,
  verifySteps,
  acceptLength,
});

test('acceptance length is the mean over turns, beside the pooled ratio', () => {
  expect(figuresOf([turn(100, 25), turn(30, 15)])).toEqual({
    acceptLength: 3,
    pooledAcceptLength: 130 / 40,
    verifySteps: 40,
    outputTokens: 130,
    wallSeconds: 2,
    outputTokensPerSecond: 65,
  });
});

test("a turn without verify steps gives the server's own figure, or none", () => {
  expect(figuresOf([turn(100, 25, 9), turn(10, null, 2), turn(1, null)])).toMatchObject({
    acceptLength: 3,
    pooledAcceptLength: 4,
  });
  expect(figuresOf([turn(5, null)])).toMatchObject({ acceptLength: null, pooledAcceptLength: null });
});

function job(mode, concurrency: number, run: number, outcome: object | string, workload = 'gsm8k') {
  const parameters = { workload, backend: 'flashinfer', tp: 8, mode, concurrency, run, runsPerConfig: 1 };
  const common = { id: `${mode.key}-${concurrency}-${run}`, startedAt: '', durationSeconds: 1, parameters };
  if (typeof outcome === 'string') return { ...common, status: 'failed' as const, error: outcome };
  return {
    ...common,
    status: 'finished' as const,
    result: { ...figuresOf([turn(50, null)]), findings: [], ...outcome },
  };
}

const JOBS = [
  job(BASELINE, 1, 1, { outputTokensPerSecond: 100 }),
  job(BASELINE, 32, 1, 'ServerError: died\n  out of memory'),
  job(mtpMode(3), 1, 1, { outputTokensPerSecond: 240, acceptLength: 3, outputTokens: 10, verifySteps: 3 }),
  job(mtpMode(3), 1, 2, 'ServerError: HTTP 500'),
  job(mtpMode(3), 1, 3, { outputTokensPerSecond: 260, acceptLength: 3.5, outputTokens: 11, verifySteps: 4 }),
  job(mtpMode(3), 32, 1, { outputTokensPerSecond: 900, acceptLength: 2 }),
  job(mtpMode(3), 1, 1, { outputTokensPerSecond: 500 }, '=other.csv'),
  { ...job(mtpMode(5), 1, 1, {}), status: 'interrupted' as const },
];

test('repeats are averaged over their successes, and compared with their own baseline', () => {
  expect(aggregateSpecSweep(JOBS)).toMatchObject([
    { status: 'ok', speedUp: null, outputTokensPerSecondStd: null },
    { status: 'failed', outputTokensPerSecond: null, outputTokens: null },
    { status: 'partial_failed', successfulRuns: [1, 3], speedUp: 2.5, outputTokens: 10, verifySteps: 4 },
    { speedUp: null, acceptLength: 2, acceptLengthAtConcurrency1: 3.25 },
    { workload: '=other.csv', speedUp: null },
  ]);
});

test('the CSV keeps its column order, six decimals, and a line for each row', () => {
  const csv = specSweepCsv(aggregateSpecSweep(JOBS));
  expect(csv.trimEnd().split('\n')).toHaveLength(6);
  expect(csv.split('\n')[0]).toBe(
    'workload,backend,tp,mode,mtp_num_steps,dflash_block_size,concurrency,source_sample_count,source_generation_turn_count,' +
      'runs_per_config,successful_runs,failed_runs,status,successful_run_numbers,failed_run_numbers,failure_messages,' +
      'measured_sample_count,measured_generation_turn_count,output_toks_per_s,output_toks_per_s_std,latency_s,latency_s_std,' +
      'output_tokens,speedup_vs_baseline,accept_length_mean_from_conc1,accept_length_mean_this_conc,' +
      'accept_length_mean_this_conc_std,spec_verify_ct_sum,accept_length_pooled,dataset_copies,findings',
  );
  const rows = parse(csv, { columns: true });
  expect(rows[2]).toMatchObject({
    successful_run_numbers: '1,3',
    failure_messages: 'run=2 ServerError: HTTP 500',
    output_toks_per_s_std: '14.142136',
    speedup_vs_baseline: '2.500000',
    dflash_block_size: '',
  });
  expect(rows[4]).toMatchObject({ workload: "'=other.csv" });
});
