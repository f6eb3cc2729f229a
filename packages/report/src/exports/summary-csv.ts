import { METRICS, type Summary } from '../../../core/src/index.js';
import { type CsvCell, csvOf } from '../../../experiments/src/index.js';
import { gpustackRows } from '../experiments/gpustack-page.js';
import { runsOf, type Subject } from '../subjects.js';
import { snakeCase } from './csv.js';

type Row = Record<string, CsvCell>;

function summaryRow(summary: Summary): Row {
  const { plan, requests, throughput, tokens, cache, slo, window } = summary;
  const latencies = METRICS.flatMap((metric) =>
    (['mean', 'p50', 'p90', 'p95', 'p99', 'max'] as const).map((statistic) => [
      `${snakeCase(metric)}_${statistic}_ms`,
      summary.latencyMs[metric]?.[statistic],
    ]),
  );
  return {
    started_at: summary.startedAt,
    model: plan.endpoint.model,
    workload: summary.workload.description,
    simulated: plan.simulated,
    concurrency: summary.pacing.kind === 'closed' ? summary.pacing.slots : null,
    request_rate: summary.pacing.kind === 'rate' ? summary.pacing.requestsPerSecond : null,
    seed: summary.seed,
    outcome: summary.outcome,
    valid: summary.verdict.valid,
    findings: summary.verdict.findings.map(({ code }) => code).join(' '),
    window_s: window && (window.toMs - window.fromMs) / 1000,
    succeeded: requests.succeeded,
    failed: requests.failed,
    unfinished: requests.unfinished,
    requests_per_s: throughput.requestsPerSecond,
    output_tokens_per_s: throughput.outputTokensPerSecond,
    input_tokens_per_s: throughput.inputTokensPerSecond,
    mean_input_tokens: tokens.meanInput,
    mean_output_tokens: tokens.meanOutput,
    expected_hit_rate: cache.expectedHitRate,
    observed_hit_rate: cache.observedHitRate,
    slo_attainment: slo?.attainment,
    goodput_per_s: slo?.goodputPerSecond,
    ...Object.fromEntries(latencies),
  };
}

function rowsOf(subject: Subject): Row[] {
  if (subject.kind === 'spec-sweep') {
    return subject.rows.map((row) => ({
      experiment: subject.name,
      workload: row.workload,
      backend: row.backend,
      tp: row.tp,
      mode: row.mode.key,
      concurrency: row.concurrency,
      outcome: row.status,
      output_tokens_per_s: row.outputTokensPerSecond,
      output_tokens_per_s_std: row.outputTokensPerSecondStd,
      speed_up: row.speedUp,
      accept_length: row.acceptLength,
    }));
  }
  if (subject.kind === 'gpustack') {
    return gpustackRows([subject]).map(({ run, profile, loadType, load, outcome, figures }) => ({
      experiment: subject.name,
      run,
      profile,
      load_type: loadType,
      load,
      outcome,
      ...figures?.requests,
      requests_per_s: figures?.throughput.requestsPerSecond,
      output_tokens_per_s: figures?.throughput.outputTokensPerSecond,
      input_tokens_per_s: figures?.throughput.inputTokensPerSecond,
      ...Object.fromEntries(
        Object.entries(figures?.latencyMs ?? {}).flatMap(([metric, statistics]) =>
          Object.entries(statistics).map(([statistic, ms]) => [`${metric}_${statistic}_ms`, ms]),
        ),
      ),
    }));
  }
  return runsOf(subject).map(({ name, summary }) => ({ run: name, ...summaryRow(summary) }));
}

/** A row for each run, configuration or benchmark. */
export function summaryCsv(subjects: Subject[]): string {
  const rows = subjects.flatMap(rowsOf);
  const columns = [...new Set(rows.flatMap(Object.keys))];
  return csvOf([columns, ...rows.map((row) => columns.map((name) => row[name]))]);
}
