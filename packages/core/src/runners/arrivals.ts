import { randomGamma } from 'd3-random';
import type { LoadPlan } from '../plan/plan.js';
import { randomFor } from '../random.js';
import { type Shard, unsplitIndex } from '../shard.js';

export const DEFAULT_GAMMA_SHAPE = 0.5;

/** Gives, on each call, when this shard's next slot is due, in milliseconds from the start of the load. */
export function arrivalsOf(
  requestsPerSecond: number,
  { arrival = 'constant', gammaShape = DEFAULT_GAMMA_SHAPE }: Pick<LoadPlan, 'arrival' | 'gammaShape'>,
  seedKey: string,
  shard: Shard,
): () => number {
  let position = 0;
  if (arrival === 'constant') return () => (unsplitIndex(position++, shard) * 1000) / requestsPerSecond;
  // A gamma of shape 1 is the exponential gap of a Poisson process.
  const shape = arrival === 'poisson' ? 1 : gammaShape;
  const drawGapMs = randomGamma.source(randomFor(seedKey, 'arrivals'))(shape, 1000 / requestsPerSecond / shape);
  let slot = 0;
  let dueMs = 0;
  return () => {
    for (const wanted = unsplitIndex(position++, shard); slot < wanted; slot++) dueMs += drawGapMs();
    return dueMs;
  };
}
