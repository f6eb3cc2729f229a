import { meanOf, sumOf } from '../../../core/src/index.js';
import { differenceOf, marginOf, quantileOf } from '../statistics.js';

/** One request that succeeded. Times are in milliseconds, and waits count from when it was due. */
export interface Sample {
  dueMs: number;
  firstMs: number;
  wholeMs: number;
}

const MIN_SAMPLES = 12;
/** A queue's wait grows by the share that the load exceeds capacity. Less than this is within any bracket. */
const MIN_SLOPE = 0.01;
const TREND_ALPHA = 0.002;
/** With this many request times in view, the first third is left out, since a batch may still be filling. */
const LONG_VIEW_REQUESTS = 6;

function slopeOf(early: Sample[], late: Sample[], wait: 'firstMs' | 'wholeMs'): number {
  const [before, after] = [early, late].map((part) => part.map((sample) => sample[wait])) as [number[], number[]];
  const rise = differenceOf(before, after);
  // Waits in a queue are not independent, which a t test assumes, so the two ranges must also stand apart.
  const isClear = rise.value > marginOf(rise, TREND_ALPHA) && quantileOf(after, 0.1) > quantileOf(before, 0.9);
  const dueOf = (part: Sample[]): number => meanOf(part.map(({ dueMs }) => dueMs));
  return isClear ? rise.value / (dueOf(late) - dueOf(early)) : 0;
}

/** By how many seconds a second the wait grew, or 0 if it held steady. */
export function growthOf(samples: readonly Sample[]): number {
  if (samples.length < MIN_SAMPLES) return 0;
  const sorted = samples.toSorted((a, b) => a.dueMs - b.dueMs);
  const viewMs = (sorted.at(-1) as Sample).dueMs - (sorted[0] as Sample).dueMs;
  const requestMs = quantileOf(
    sorted.map(({ wholeMs }) => wholeMs),
    0.5,
  );
  const isLong = viewMs >= LONG_VIEW_REQUESTS * requestMs && sorted.length >= 2 * MIN_SAMPLES;
  const seen = isLong ? sorted.slice(Math.floor(sorted.length / 3)) : sorted;
  const quarter = Math.ceil(seen.length / 4);
  const [early, late] = [seen.slice(0, quarter), seen.slice(-quarter)];
  const slope = Math.max(slopeOf(early, late, 'firstMs'), slopeOf(early, late, 'wholeMs'));
  return slope >= MIN_SLOPE ? slope : 0;
}

/**
 * Requests completed a second. Neither the wait for the first reply nor the drain counts. Requests that start together
 * end together, so it counts over whole request times, and fades in and out over one more.
 */
export function servedRateOf(samples: readonly Sample[], untilMs: number): number | null {
  const ends = samples.map(({ dueMs, wholeMs }) => dueMs + wholeMs);
  // The earliest met no queue.
  const requestMs = Math.min(...samples.slice(0, MIN_SAMPLES).map(({ wholeMs }) => wholeMs));
  const viewMs = untilMs - (ends[0] ?? untilMs);
  if (viewMs <= requestMs) return null;
  // The newest half, since a server's batch fills over the first.
  const spanMs = Math.max(1, Math.floor(viewMs / requestMs / 2)) * requestMs;
  const fadeMs = Math.min(requestMs, viewMs - spanMs);
  const weightAt = (ageMs: number): number =>
    Math.max(0, Math.min(1, ageMs / fadeMs, (spanMs + fadeMs - ageMs) / fadeMs));
  const ended = sumOf(ends, (endMs) => weightAt(untilMs - endMs));
  return ended > 0 ? (ended * 1000) / spanMs : null;
}
