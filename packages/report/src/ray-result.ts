import { open } from 'node:fs/promises';
import {
  Distribution,
  latenciesOf,
  roundedTo,
  type Summary,
  type Tick,
  type TurnRecord,
  visitRun,
} from '../../core/src/index.js';
import { type Sample, sampleOf, sampleOfDistribution } from './sample.js';

const rounded = (value: number | null | undefined, decimals = 2): number | null => roundedTo(value, decimals);

/** Scripts expect numbers here, so upstream's stand-ins for a short reply stay, and `chunks` tells where. */
function rawMetricOf(
  record: TurnRecord,
): Record<'ttft_ms' | 'fc_ms' | 'e2e_latency_ms', number> & Record<string, unknown> {
  const { ttft, firstChunk, e2e } = latenciesOf({ ...record, reading: 'stamped' });
  const { frames, firstOutputMs, lastOutputMs } = record;
  return {
    session_id: record.sessionId,
    turn: record.turn,
    ttft_ms: rounded(ttft ?? e2e) ?? 0,
    fc_ms: rounded(firstChunk ?? e2e) ?? 0,
    itl_ms: rounded(frames > 1 ? ((lastOutputMs ?? 0) - (firstOutputMs ?? 0)) / (frames - 1) : 0),
    e2e_latency_ms: rounded(e2e) ?? 0,
    input_tokens: record.inputTokens,
    output_tokens: record.outputTokens,
    start_time_ms: rounded(record.sentMs),
    chunks: frames,
  };
}

class Columns {
  readonly ttft: number[] = [];
  readonly fc: number[] = [];
  readonly e2e: number[] = [];
  readonly gaps = new Distribution();

  samples(): Record<'ttft' | 'fc' | 'itl' | 'e2e_latency', Sample> {
    const itl = sampleOfDistribution(this.gaps);
    return { ttft: sampleOf(this.ttft), fc: sampleOf(this.fc), itl, e2e_latency: sampleOf(this.e2e) };
  }
}

function specOf({ plan: { load }, workload: { facts, shape }, plan }: Summary): Record<string, unknown> {
  const settings = plan.workload as Record<string, unknown>;
  const {
    userTokens,
    sharedTokens,
    uniqueTokens,
    effectiveIsl,
    effectiveHitRate,
    perTurn = [],
  } = facts as Record<string, number> & {
    perTurn?: { total: number; cached: number }[];
  };
  return {
    num_sessions: load.numSessions ?? null,
    duration_s: load.durationSeconds ?? null,
    num_turns: shape?.meanTurns ?? null,
    osl: shape?.meanOutputTokens ?? null,
    think_time: load.thinkTimeSeconds,
    concurrency: load.concurrency ?? null,
    request_rate: load.requestRate ?? null,
    shared_system_prompt_ratio: settings.sharedSystemPromptRatio ?? null,
    user_tokens_per_turn: userTokens ?? null,
    system_prompt_tokens: sharedTokens === undefined ? null : sharedTokens + (uniqueTokens ?? 0),
    shared_system_prompt: sharedTokens ?? null,
    unique_system_prompt: uniqueTokens ?? null,
    effective_isl: rounded(effectiveIsl, 1),
    effective_hit_rate: rounded(effectiveHitRate, 4),
    per_turn: perTurn.map(({ total, cached }, at) => ({
      turn: at + 1,
      total,
      cached,
      new: total - cached,
      hit_rate: rounded(cached / total, 4),
    })),
  };
}

function headOf(summary: Summary, all: Columns, byTurn: Columns[]): Record<string, unknown> {
  const { plan, window, requests, throughput, tokens } = summary;
  const samples = all.samples();
  const latencies = Object.entries(samples).flatMap(([name, { mean, percentile }]) => [
    [`avg_${name}_ms`, rounded(mean)],
    ...[50, 90, 99].map((p) => [`p${p}_${name}_ms`, rounded(percentile(p))]),
  ]);
  const perTurn = summary.perTurn.flatMap(({ turn, requests: { succeeded }, tokens: { meanInput } }) => {
    if (succeeded === 0) return [];
    const { ttft, fc, itl } = (byTurn[turn - 1] ?? new Columns()).samples();
    const means = { avg_ttft_ms: ttft.mean, avg_fc_ms: fc.mean, avg_itl_ms: itl.mean, p50_fc_ms: fc.percentile(50) };
    const tails = { p99_ttft_ms: ttft.percentile(99), p99_fc_ms: fc.percentile(99), p99_itl_ms: itl.percentile(99) };
    const figures = Object.entries({ ...means, ...tails }).map(([name, value]) => [name, rounded(value)]);
    return { turn, count: succeeded, avg_isl: rounded(meanInput, 1), ...Object.fromEntries(figures) };
  });
  return {
    config: { concurrency: plan.load.concurrency ?? null, request_rate: plan.load.requestRate ?? null },
    first_chunk_threshold: plan.firstChunkThreshold,
    spec: specOf(summary),
    benchmark: {
      total_requests: requests.succeeded,
      duration_s: rounded(window && (window.toMs - window.fromMs) / 1000),
      warmup_s: rounded(window && window.fromMs / 1000),
      discarded_warmup_requests: requests.warmup,
      failed_requests: requests.failed,
      unfinished_requests: requests.unfinished,
      failures: summary.failures,
    },
    stats: {
      measured_request_rate: rounded(throughput.requestsPerSecond),
      throughput_tok_s: rounded(throughput.outputTokensPerSecond, 1),
      avg_input_tokens: rounded(tokens.meanInput, 1),
      avg_output_tokens: rounded(tokens.meanOutput, 1),
      ...Object.fromEntries(latencies),
      std_itl_ms: rounded(samples.itl.deviation),
    },
    per_turn: perTurn,
    simulated: plan.simulated,
    verdict: summary.verdict,
  };
}

/** Writes a saved run in the JSON shape of Ray's multi-turn benchmark, by that tool's definitions. */
export async function writeRayResult(summary: Summary, folder: string, path: string): Promise<void> {
  const all = new Columns();
  const byTurn: Columns[] = [];
  const lastRow = (summary.perTurn.at(-1)?.turn ?? 1) - 1;
  const columnsOf = (turn: number): Columns[] => {
    const row = Math.min(turn, lastRow);
    byTurn[row] ??= new Columns();
    return [all, byTurn[row]];
  };
  let text = '{\n  "raw_metrics": [';
  function onRecord(record: TurnRecord): void {
    if (record.phase !== 'measured' || record.outcome.kind !== 'ok') return;
    const metric = rawMetricOf(record);
    text += `${all.ttft.length > 0 ? ',' : ''}\n    ${JSON.stringify(metric)}`;
    for (const columns of columnsOf(record.turn)) {
      columns.ttft.push(metric.ttft_ms);
      columns.fc.push(metric.fc_ms);
      columns.e2e.push(metric.e2e_latency_ms);
    }
  }
  function onTick({ gaps }: Tick): void {
    for (const [turn, { chunkGap }] of Object.entries(gaps)) {
      for (const columns of columnsOf(Number(turn))) columns.gaps.merge(chunkGap);
    }
  }
  const file = await open(path, 'w');
  const flush = async (): Promise<void> => {
    await file.writeFile(text);
    text = '';
  };
  try {
    await visitRun(folder, { onRecord, onTick, onChunk: flush });
    text += `\n  ],${JSON.stringify(headOf(summary, all, byTurn), null, 2).slice(1)}\n`;
    await flush();
  } finally {
    await file.close();
  }
}
