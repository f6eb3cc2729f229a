import { open, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { latenciesOf, roundedTo, type Summary, type TurnRecord, toJsonFile, visitRun } from '../../core/src/index.js';
import { type CsvCell, csvOf } from '../../experiments/src/index.js';
import { snakeCase } from './exports/csv.js';
import { sampleOf } from './sample.js';

const COLUMNS =
  'request_id,successful,ttft,request_latency,num_input_tokens,num_output_tokens,decode_speed,submit_time,first_token_time,finish_time,error';

export interface LmcacheExport {
  writesCsv: boolean;
  isQuiet: boolean;
}

/** Milliseconds, and tokens a second. A reply of one token has no decode speed. */
function figuresOf(record: TurnRecord): Record<'ttft_ms' | 'decode_speed' | 'request_latency_ms', number | null> {
  const { ttft, tpot, e2e } = latenciesOf(record);
  return { ttft_ms: ttft, decode_speed: tpot ? 1000 / tpot : null, request_latency_ms: e2e };
}

function rowOf(record: TurnRecord, { startedAt, plan, workload }: Summary): CsvCell[] {
  const { outcome, sessionId, conversation, turn } = record;
  const { ttft_ms, decode_speed, request_latency_ms } = figuresOf(record);

  const seconds = (ms: number | null, fromMs = 0): number | null =>
    roundedTo(ms === null ? null : (fromMs + ms) / 1000, 6);
  const times = [record.sentMs ?? record.startMs, record.firstOutputMs, record.finishMs ?? record.endMs];
  const round =
    plan.workload.kind === 'multi-round-chat' ? `_r${conversation + turn * Number(workload.facts.users)}` : '';
  const errors = { ok: '', unfinished: 'unfinished: the run ended first' };
  return [
    sessionId + round,
    outcome.kind === 'ok' ? 'True' : 'False',
    seconds(ttft_ms),
    seconds(request_latency_ms),
    record.inputTokens,
    record.outputTokens,
    roundedTo(decode_speed, 6),
    ...times.map((ms) => seconds(ms, Date.parse(startedAt))),
    outcome.kind === 'failed' ? `${outcome.reason}: ${outcome.message}` : errors[outcome.kind],
  ];
}

function configOf({ plan }: Summary, folder: string, { writesCsv, isQuiet }: LmcacheExport): Record<string, unknown> {
  const { kind, kvCacheVolume, tokensPerGbKvcache = null, ...own } = plan.workload as Record<string, unknown>;
  return {
    engine_url: plan.endpoint.baseUrl,
    model: plan.endpoint.model ?? null,
    workload: kind,
    kv_cache_volume_gb: kvCacheVolume,
    tokens_per_gb_kvcache: tokensPerGbKvcache,
    seed: plan.seed,
    output_dir: folder,
    export_csv: writesCsv,
    export_json: true,
    quiet: isQuiet,
    ignore_eos: plan.endpoint.ignoreEos,
    workload_options: Object.fromEntries(Object.entries(own).map(([name, value]) => [snakeCase(name), value])),
  };
}

function resultsOf({ requests, tokens, window }: Summary, columns: Record<string, number[]>): Record<string, unknown> {
  const elapsedSeconds = window && (window.toMs - window.fromMs) / 1000;
  const statistics = Object.entries(columns).flatMap(([name, values]) => {
    const { mean, percentile } = sampleOf(values);
    // A percentile names the slow tail, which for a speed is the low end.
    const slowerThan = (p: number): number | null => percentile(name === 'decode_speed' ? 100 - p : p);
    return [[`mean_${name}`, mean], ...[50, 90, 99].map((p) => [`p${p}_${name}`, slowerThan(p)])];
  });
  const failedInAll = requests.failed + requests.unfinished;
  const failed = requests.measured - requests.succeeded;
  return {
    total_requests: requests.measured,
    successful_requests: requests.succeeded,
    failed_requests: failed,
    failed_warmup_requests: failedInAll - failed,
    elapsed_time: elapsedSeconds,
    input_throughput: elapsedSeconds && tokens.input / elapsedSeconds,
    output_throughput: elapsedSeconds && tokens.output / elapsedSeconds,
    total_input_tokens: tokens.input,
    total_output_tokens: tokens.output,
    ...Object.fromEntries(statistics),
  };
}

/** Adds `bench_results.csv` and `bench_summary.json`, in the shapes of LMCache's engine benchmark, to a run's folder. */
export async function writeLmcacheResult(summary: Summary, folder: string, options: LmcacheExport): Promise<void> {
  const columns: Record<string, number[]> = { ttft_ms: [], decode_speed: [], request_latency_ms: [] };
  const csv = options.writesCsv ? await open(join(folder, 'bench_results.csv'), 'w') : undefined;
  const rows: CsvCell[][] = [COLUMNS.split(',')];
  function onRecord(record: TurnRecord): void {
    if (record.phase !== 'measured') return;
    if (csv) rows.push(rowOf(record, summary));
    if (record.outcome.kind !== 'ok') return;
    for (const [name, value] of Object.entries(figuresOf(record))) if (value !== null) columns[name]?.push(value);
  }
  const flush = async (): Promise<void> => csv?.writeFile(csvOf(rows.splice(0)));
  try {
    await visitRun(folder, { onRecord, onChunk: flush });
    await flush();
  } finally {
    await csv?.close();
  }
  const { plan, verdict } = summary;
  const content = { config: configOf(summary, folder, options), results: resultsOf(summary, columns) };
  await writeFile(join(folder, 'bench_summary.json'), toJsonFile({ ...content, simulated: plan.simulated, verdict }));
}
