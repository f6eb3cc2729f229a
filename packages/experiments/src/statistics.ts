import jStat from 'jstat';
import { meanOf } from '../../core/src/index.js';

/** A figure over repeated runs. Its 95% confidence interval is null with one run. */
export interface Estimate {
  mean: number;
  low: number | null;
  high: number | null;
  /** One for each run. */
  samples: number[];
}

/** A difference between two means, with what is needed to put an interval on it. */
export interface Difference {
  value: number;
  standardError: number;
  degreesOfFreedom: number;
}

const ALPHA = 0.05;

export const varianceOf = (values: readonly number[]): number => jStat.variance(values as number[], true);

/** Nearest-rank, like a run's own percentiles. */
export const quantileOf = (values: readonly number[], share: number): number =>
  Float64Array.from(values).sort()[Math.max(0, Math.ceil(share * values.length - 1e-9) - 1)] ?? Number.NaN;

/** Half the width of a two-sided interval that misses with probability `alpha`. */
export const marginOf = ({ standardError, degreesOfFreedom }: Omit<Difference, 'value'>, alpha = ALPHA): number =>
  standardError === 0 ? 0 : standardError * jStat.studentt.inv(1 - alpha / 2, degreesOfFreedom);

/** Student's interval for the mean of a figure that lies between 0 and `most`. */
export function estimateOf(samples: number[], most = Number.POSITIVE_INFINITY): Estimate {
  const mean = meanOf(samples);
  if (samples.length < 2) return { mean, low: null, high: null, samples };
  const standardError = Math.sqrt(varianceOf(samples) / samples.length);
  const margin = marginOf({ standardError, degreesOfFreedom: samples.length - 1 });
  return { mean, low: Math.max(0, mean - margin), high: Math.min(most, mean + margin), samples };
}

/**
 * The difference of means, `after` less `before`; each side needs two values. With sides of one size it is Student's,
 * which then stands unequal variances well and is far keener on three runs. Otherwise it is Welch's.
 */
export function differenceOf(before: readonly number[], after: readonly number[], leastVariance = 0): Difference {
  const [a, b] = [before, after].map((side) => Math.max(leastVariance, varianceOf(side)) / side.length) as [
    number,
    number,
  ];
  const welch = (a + b) ** 2 / (a ** 2 / (before.length - 1) + b ** 2 / (after.length - 1));
  return {
    value: meanOf(after) - meanOf(before),
    standardError: Math.sqrt(a + b),
    degreesOfFreedom: before.length === after.length ? 2 * (before.length - 1) : welch,
  };
}

/**
 * The level at which to judge each of many differences, by Benjamini and Hochberg's rule. Where nothing has
 * changed, the chance that any of them stands out stays at `ALPHA`, however many there are.
 */
export function alphaForMany(all: readonly Difference[]): number {
  // A figure that never moved, such as a failure rate of 0, cannot raise a false alarm.
  const differences = all.filter(({ value, standardError }) => value !== 0 || standardError > 0);
  for (let found = differences.length; ;) {
    const alpha = (ALPHA * Math.max(1, found)) / Math.max(1, differences.length);
    const standingOut = differences.filter((difference) => Math.abs(difference.value) > marginOf(difference, alpha));
    if (standingOut.length >= found) return alpha;
    found = standingOut.length;
  }
}
