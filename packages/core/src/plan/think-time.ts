import { randomFor } from '../random.js';
import { type Length, type Limits, lengthSchema, lengthsOf } from '../workloads/lengths.js';
import { MAX_SECONDS } from './fields.js';

export const PAUSE_LIMITS: Limits = { min: 0, max: MAX_SECONDS, isWhole: false };

export const thinkTimeSchema = lengthSchema(PAUSE_LIMITS);

interface Thinking {
  thinkTimeSeconds: Length;
}

export const meanThinkSeconds = ({ thinkTimeSeconds }: Thinking): number =>
  lengthsOf(thinkTimeSeconds, PAUSE_LIMITS).mean;

/** The pause before a conversation's turn, which depends on neither timing nor sharding. */
export function thinkTimer(
  { thinkTimeSeconds }: Thinking,
  seedKey: string,
): (session: { origin: string; index: number; turn: number }) => number {
  if (typeof thinkTimeSeconds === 'number') return () => thinkTimeSeconds * 1000;
  const { draw } = lengthsOf(thinkTimeSeconds, PAUSE_LIMITS);
  return ({ origin, index, turn }) => draw(randomFor(seedKey, 'think', origin, index, turn)) * 1000;
}
