import { MAX_SECONDS } from '../basics.js';
import { randomFor } from '../random.js';
import { type Length, type Limits, lengthsOf } from '../workloads/lengths.js';

export const PAUSE_LIMITS: Limits = { min: 0, max: MAX_SECONDS, isWhole: false };

interface Thinking {
  thinkTimeSeconds: Length;
}

export const meanThinkSeconds = ({ thinkTimeSeconds }: Thinking): number =>
  lengthsOf(thinkTimeSeconds, PAUSE_LIMITS).mean;

export interface ThinkTimer {
  meanMs: number;
  /** The pause before a conversation's turn, which depends on neither timing nor sharding. */
  msBefore(session: { origin: string; index: number; turn: number }): number;
}

export function thinkTimer({ thinkTimeSeconds }: Thinking, seedKey: string): ThinkTimer {
  const { mean, draw } = lengthsOf(thinkTimeSeconds, PAUSE_LIMITS);
  const meanMs = mean * 1000;
  if (typeof thinkTimeSeconds === 'number') return { meanMs, msBefore: () => meanMs };
  return {
    meanMs,
    msBefore: ({ origin, index, turn }) => draw(randomFor(seedKey, 'think', origin, index, turn)) * 1000,
  };
}
