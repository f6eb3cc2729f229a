import { createRequire } from 'node:module';
import type { Histogram } from 'hdr-histogram-js';

/** A distribution as it is saved: `buckets` alternates a value in microseconds and its count. */
export interface SavedDistribution {
  sumMs: number;
  minMs: number;
  maxMs: number;
  buckets: number[];
}

/** In milliseconds. Percentiles are nearest-rank. */
export interface Statistics {
  count: number;
  mean: number;
  min: number;
  p50: number;
  p90: number;
  p95: number;
  p99: number;
  max: number;
}

/** Three digits take 11 bits. */
const EXACT_BELOW_US = 2048;
/** From this many buckets in use, an array is about as small as a map, and several times as quick. */
const DENSE_FROM_BUCKETS = 2048;
const require = createRequire(import.meta.url);

export const roundToMicrosecond = (ms: number): number => Math.round(ms * 1000) / 1000;

export const roundIfKnown = (ms: number | null): number | null => (ms === null ? null : roundToMicrosecond(ms));

/** Whether no sample would lie above the percentile, so that it is only the maximum. */
export const hasTooFewSamples = (count: number, percentile: number): boolean => count * (100 - percentile) < 100;

/** The lowest value of the HdrHistogram bucket that holds `us`. */
function bucketOf(us: number): number {
  if (us < EXACT_BELOW_US) return us;
  if (us >= 2 ** 31) return bucketOf(Math.floor(us / 1024)) * 1024;
  const dropped = 21 - Math.clz32(us);
  return (us >> dropped) << dropped;
}

/** Buckets are numbered from 0 with no gaps: 2,048 exact ones, and then 1,024 for each doubling. */
function indexOf(bucketUs: number): number {
  const dropped = Math.max(0, 21 - Math.clz32(bucketUs));
  return dropped * 1024 + (bucketUs >> dropped);
}

function bucketAt(index: number): number {
  const dropped = Math.max(0, (index >> 10) - 1);
  return (index - dropped * 1024) << dropped;
}

/**
 * Durations, counted in HdrHistogram's buckets at three digits. Only the buckets in use are kept, since a run
 * holds many small distributions and a full histogram takes about 100 KB. Merging loses nothing.
 */
export class Distribution {
  count = 0;
  sumMs = 0;
  minMs = Number.POSITIVE_INFINITY;
  maxMs = 0;
  readonly #counts = new Map<number, number>();
  /** By bucket number. Once it is there, the map keeps only what is beyond 31 bits. */
  #dense: Float64Array | undefined;

  /** `sumMs` is what the `count` values add up to, if that is not exactly their product. */
  add(valueMs: number, count = 1, sumMs = valueMs * count): void {
    this.sumMs += sumMs;
    if (count === 0) return;
    if (valueMs < this.minMs) this.minMs = valueMs;
    if (valueMs > this.maxMs) this.maxMs = valueMs;
    this.#addToBucket(bucketOf(Math.max(0, Math.round(valueMs * 1000))), count);
  }

  merge({ sumMs, minMs, maxMs, buckets }: SavedDistribution): this {
    if (buckets.length === 0) return this;
    this.sumMs += sumMs;
    this.minMs = Math.min(this.minMs, minMs);
    this.maxMs = Math.max(this.maxMs, maxMs);
    for (let at = 0; at < buckets.length; at += 2) this.#addToBucket(buckets[at] as number, buckets[at + 1] as number);
    return this;
  }

  save(): SavedDistribution {
    const buckets: number[] = [];
    this.#forEachBucket((count, us) => buckets.push(us, count));
    const minMs = this.count > 0 ? roundToMicrosecond(this.minMs) : 0;
    return { sumMs: this.sumMs, minMs, maxMs: roundToMicrosecond(this.maxMs), buckets };
  }

  /** The values in microseconds. */
  toHistogram(): Histogram {
    // Loaded here, since it takes longer than all that comes before a run's first request.
    const { build } = require('hdr-histogram-js') as typeof import('hdr-histogram-js');
    const highestTrackableValue = Math.max(2, Math.ceil(this.maxMs * 1000));
    const histogram = build({ bitBucketSize: 64, numberOfSignificantValueDigits: 3, highestTrackableValue });
    this.#forEachBucket((count, us) => histogram.recordValueWithCount(us, count));
    return histogram;
  }

  /** The values at these percentiles, from 0 to 100, in milliseconds. */
  percentiles(wanted: readonly number[]): number[] {
    const histogram = this.toHistogram();
    const clamp = (ms: number): number => roundToMicrosecond(Math.min(this.maxMs, Math.max(this.minMs, ms)));
    return wanted.map((percentile) => clamp(histogram.getValueAtPercentile(percentile) / 1000));
  }

  statistics(): Statistics | null {
    if (this.count === 0) return null;
    const [p50, p90, p95, p99] = this.percentiles([50, 90, 95, 99]) as [number, number, number, number];
    const [min, max] = [roundToMicrosecond(this.minMs), roundToMicrosecond(this.maxMs)];
    return { count: this.count, mean: roundToMicrosecond(this.sumMs / this.count), min, p50, p90, p95, p99, max };
  }

  #addToBucket(us: number, count: number): void {
    this.count += count;
    if (this.#dense && us < 2 ** 31) {
      const index = indexOf(us);
      if (index >= this.#dense.length) {
        const longer = new Float64Array((index | 1023) + 1);
        longer.set(this.#dense);
        this.#dense = longer;
      }
      (this.#dense[index] as number) += count;
      return;
    }
    this.#counts.set(us, (this.#counts.get(us) ?? 0) + count);
    if (this.#dense || this.#counts.size < DENSE_FROM_BUCKETS) return;
    const sparse = [...this.#counts];
    this.#counts.clear();
    this.count = 0;
    this.#dense = new Float64Array(0);
    for (const bucket of sparse) this.#addToBucket(...bucket);
  }

  #forEachBucket(visit: (count: number, us: number) => void): void {
    this.#counts.forEach(visit);
    for (const [index, count] of this.#dense?.entries() ?? []) if (count > 0) visit(count, bucketAt(index));
  }
}
