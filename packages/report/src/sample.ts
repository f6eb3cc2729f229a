import type { Distribution } from '../../core/src/index.js';

/** Statistics as NumPy gives them, for exports in the formats of tools that use it. Null if there are no values. */
export interface Sample {
  mean: number | null;
  /** The population's. */
  deviation: number | null;
  /** Interpolates linearly at rank (count - 1) × p / 100. */
  percentile(p: number): number | null;
}

/** `counts[i]` says how often `values[i]` occurs; without it, once. */
export function sampleOf(values: readonly number[], counts?: readonly number[]): Sample {
  const order = counts && [...values.keys()].sort((a, b) => (values[a] as number) - (values[b] as number));
  const sorted = Float64Array.from(values).sort();
  const countAt = (at: number): number => (order ? (counts[order[at] as number] as number) : 1);
  const sumOf = (term: (value: number) => number): number =>
    sorted.reduce((sum, value, at) => sum + term(value) * countAt(at), 0);
  const total = sumOf(() => 1);
  if (total === 0) return { mean: null, deviation: null, percentile: () => null };
  const mean = sumOf((value) => value) / total;

  function valueAt(rank: number): number {
    let at = 0;
    for (let passed = countAt(0); passed <= rank; passed += countAt(at)) at++;
    return sorted[at] as number;
  }
  return {
    mean,
    deviation: Math.sqrt(sumOf((value) => (value - mean) ** 2) / total),
    percentile(p) {
      const rank = ((total - 1) * p) / 100;
      const below = valueAt(Math.floor(rank));
      return below + (valueAt(Math.ceil(rank)) - below) * (rank % 1);
    },
  };
}

/** In milliseconds. The mean is exact, and the rest is as fine as the buckets. */
export function sampleOfDistribution(distribution: Distribution): Sample {
  const { buckets } = distribution.save();
  const valuesMs = buckets.filter((_, at) => at % 2 === 0).map((us) => us / 1000);
  const counts = buckets.filter((_, at) => at % 2 === 1);
  return {
    ...sampleOf(valuesMs, counts),
    mean: distribution.count > 0 ? distribution.sumMs / distribution.count : null,
  };
}
