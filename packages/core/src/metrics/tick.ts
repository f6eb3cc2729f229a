import type { Reply } from '../endpoints/reply.js';
import type { LoopReport } from '../runners/loop-watch.js';
import { Distribution, roundToMicrosecond, type SavedDistribution } from './distribution.js';
import type { Phase, TurnRecord } from './record.js';

export const STOP_CAUSES = ['conversations', 'duration', 'token-budget', 'interrupted'] as const;
export type StopCause = (typeof STOP_CAUSES)[number];

/** What one thread counted since its last tick. With the records, ticks are all that a summary is made from. */
export interface Tick {
  thread: number;
  atMs: number;
  phase: Phase;
  sent: number;
  sentMeasured: number;
  inFlight: number;
  peakInFlight: number;
  /** Measured slots that were dropped, and those that found no turn to send. */
  missedSlots: number;
  idleSlots: number;
  /** Alternates a time and the output tokens that arrived about then. */
  tokens: number[];
  /** By turn, of the measured requests that succeeded. */
  gaps: Record<number, { requests: number; chunkGap: SavedDistribution; itl: SavedDistribution }>;
  loop?: LoopReport;
  /** Automatic warm-up hit its bound first. */
  unsteady?: true;
  /** On a thread's last tick. */
  stopped?: StopCause;
}

export const TICK_MS = 500;
/** Later turns share the last row. */
export const MAX_TURN_ROWS = 128;
const TOKEN_BIN_MS = 5;
const BACKLOG_STEPS = 4;

interface Gaps {
  requests: number;
  chunkGap: Distribution;
  itl: Distribution;
}

/** Counts towards the next tick. */
export class Tally {
  sent = 0;
  sentMeasured = 0;
  peakInFlight = 0;
  missedSlots = 0;
  idleSlots = 0;
  readonly #tokens: number[] = [];
  readonly #tokensAtByBin = new Map<number, number>();
  readonly #gaps = new Map<number, Gaps>();

  /** Tokens that were left unread on purpose came evenly between the two times. */
  addTokens(tokens: number, fromMs: number, toMs: number): void {
    const steps = fromMs === toMs ? 1 : Math.min(tokens, BACKLOG_STEPS);
    for (let step = 0; step < steps; step++) {
      const atMs = fromMs + ((toMs - fromMs) * (step + 0.5)) / steps;
      const bin = Math.floor(atMs / TOKEN_BIN_MS);
      let at = this.#tokensAtByBin.get(bin);
      if (at === undefined) {
        at = this.#tokens.push(roundToMicrosecond(atMs), 0) - 1;
        this.#tokensAtByBin.set(bin, at);
      }
      (this.#tokens[at] as number) += Math.floor((tokens + step) / steps);
    }
  }

  addGaps({ turn, decodeTokens }: TurnRecord, { gapsMs, gapTokens }: Reply): void {
    if (!gapsMs) return;
    const row = Math.min(turn, MAX_TURN_ROWS - 1);
    const gaps = this.#gaps.getOrInsertComputed(row, () => ({
      requests: 0,
      chunkGap: new Distribution(),
      itl: new Distribution(),
    }));
    gaps.requests++;
    const tokensPerFrame = decodeTokens / gapsMs.length;
    let waitedMs = 0;
    for (let at = 0; at < gapsMs.length; at++) {
      const gapMs = gapsMs[at] as number;
      gaps.chunkGap.add(gapMs);
      waitedMs += gapMs;
      const tokens = gapTokens ? (gapTokens[at] as number) : tokensPerFrame;
      if (tokens === 0) continue;
      // Histograms take whole counts, so a fraction of a token is carried to the next frame.
      const count = gapTokens ? tokens : Math.round((at + 1) * tokens) - Math.round(at * tokens);
      gaps.itl.add(waitedMs / tokens, count, waitedMs);
      waitedMs = 0;
    }
  }

  save(): Omit<Tick, 'thread' | 'atMs' | 'phase' | 'inFlight'> {
    const gaps: Tick['gaps'] = {};
    for (const [turn, { requests, chunkGap, itl }] of this.#gaps) {
      gaps[turn] = { requests, chunkGap: chunkGap.save(), itl: itl.save() };
    }
    return { ...this, tokens: this.#tokens, gaps };
  }
}
