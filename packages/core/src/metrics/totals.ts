import { Distribution, type Statistics } from './distribution.js';
import { latenciesOf, REQUEST_METRICS, type RequestMetric, type TurnRecord } from './record.js';

export const METRICS = ['ttft', 'ttftFromDue', 'firstAnswer', 'firstChunk', 'chunkGap', 'itl', 'tpot', 'e2e'] as const;
export type Metric = RequestMetric | 'chunkGap' | 'itl';

export const ratio = (part: number, whole: number): number | null => (whole > 0 ? part / whole : null);

/** Sums over measured requests: those of one turn, or all. Token sums cover the ones that succeeded. */
export class Totals {
  succeeded = 0;
  failed = 0;
  unfinished = 0;
  inputTokens = 0;
  outputTokens = 0;
  /** Requests whose counts are known. */
  withInput = 0;
  withOutput = 0;
  readonly latency = Object.fromEntries(METRICS.map((metric) => [metric, new Distribution()])) as Record<
    Metric,
    Distribution
  >;
  #cachedTokens: number | null = null;
  #expectedInputTokens = 0;
  #expectedCachedTokens = 0;

  add(record: TurnRecord, latencies = latenciesOf(record)): void {
    for (const metric of REQUEST_METRICS) {
      const latencyMs = latencies[metric];
      if (latencyMs !== null) this.latency[metric].add(latencyMs);
    }
    const { outcome, inputTokens, outputTokens, cachedTokens } = record;
    this[outcome.kind === 'ok' ? 'succeeded' : outcome.kind]++;
    if (outcome.kind !== 'ok') return;
    if (inputTokens !== null) this.withInput++;
    if (outputTokens !== null) this.withOutput++;
    this.inputTokens += inputTokens ?? 0;
    this.outputTokens += outputTokens ?? 0;
    // SGLang leaves a count of zero out, so once any reply has one, a missing count is zero.
    if (cachedTokens !== null) this.#cachedTokens = (this.#cachedTokens ?? 0) + cachedTokens;
    this.#expectedInputTokens += record.plannedInputTokens ?? inputTokens ?? 0;
    this.#expectedCachedTokens += record.expectedCachedTokens;
  }

  get reportsCache(): boolean {
    return this.#cachedTokens !== null;
  }

  cache(isReported = this.reportsCache): { expectedHitRate: number | null; observedHitRate: number | null } {
    return {
      expectedHitRate: ratio(this.#expectedCachedTokens, this.#expectedInputTokens),
      observedHitRate: isReported ? ratio(this.#cachedTokens ?? 0, this.inputTokens) : null,
    };
  }

  meanTokens(): { meanInput: number | null; meanOutput: number | null } {
    return {
      meanInput: ratio(this.inputTokens, this.withInput),
      meanOutput: ratio(this.outputTokens, this.withOutput),
    };
  }

  latencyMs(): Record<Metric, Statistics | null> {
    const entries = METRICS.map((metric) => [metric, this.latency[metric].statistics()]);
    return Object.fromEntries(entries);
  }
}
