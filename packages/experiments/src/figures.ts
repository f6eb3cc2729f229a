import { METRICS, type Metric, type Summary } from '../../core/src/index.js';
import { type Estimate, estimateOf } from './statistics.js';

const STATISTICS = ['mean', 'p50', 'p90', 'p95', 'p99'] as const;
const SHARES = ['errorRate', 'sloAttainment', 'hitRate'] as const;

/** Latencies, such as `ttft.p99`, are in milliseconds. */
export type FigureName =
  | `${Metric}.${(typeof STATISTICS)[number]}`
  | (typeof SHARES)[number]
  | 'requestsPerSecond'
  | 'outputTokensPerSecond'
  | 'inputTokensPerSecond'
  | 'goodputPerSecond';

export type Figures = Record<FigureName, Estimate | null>;

const READERS = {
  requestsPerSecond: ({ throughput }) => throughput.requestsPerSecond,
  outputTokensPerSecond: ({ throughput }) => throughput.outputTokensPerSecond,
  inputTokensPerSecond: ({ throughput }) => throughput.inputTokensPerSecond,
  goodputPerSecond: ({ slo }) => slo?.goodputPerSecond,
  sloAttainment: ({ slo }) => slo?.attainment,
  errorRate: ({ errorRate }) => errorRate,
  hitRate: ({ cache }) => cache.observedHitRate,
  ...Object.fromEntries(
    METRICS.flatMap((metric) =>
      STATISTICS.map((name) => [`${metric}.${name}`, ({ latencyMs }: Summary) => latencyMs[metric]?.[name]]),
    ),
  ),
} as Record<FigureName, (summary: Summary) => number | null | undefined>;

/** One figure over the repeats of a run; null if none of them has it. */
export function figureOf(summaries: readonly Summary[], name: FigureName): Estimate | null {
  const samples = summaries.flatMap((summary) => READERS[name](summary) ?? []);
  return samples.length > 0 ? estimateOf(samples, SHARES.some((share) => share === name) ? 1 : undefined) : null;
}

export const figuresOf = (summaries: readonly Summary[]): Figures =>
  Object.fromEntries(Object.keys(READERS).map((name) => [name, figureOf(summaries, name as FigureName)])) as Figures;
