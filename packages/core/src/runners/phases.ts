import type { Phase } from '../metrics/record.js';
import type { Session } from './session.js';

export interface Schedule {
  warmUp: 'auto' | number;
  durationSeconds: number | undefined;
  /**
   * With automatic warm-up: measure the workload's conversations whole, and no others. Otherwise every request
   * in the duration counts, since waiting for fresh conversations to reach their later turns would skew it.
   */
  measuresMainOnly: boolean;
}

/** Slot times are sums of fractions, so the slot at the very deadline may compute as just before it. */
const ROUNDING_MS = 1e-6;

/** Which requests are measured. It only ever moves forwards. */
export class Phases {
  readonly isAuto: boolean;
  /** No request due from then on is measured. With automatic warm-up it is set by the first that is. */
  deadlineMs = Number.POSITIVE_INFINITY;
  hasMeasured = false;
  isClosed = false;
  /** When warm-up ends, or ended. */
  warmAtMs = Number.POSITIVE_INFINITY;
  readonly durationMs: number;
  readonly #measuresMainOnly: boolean;

  constructor({ warmUp, durationSeconds = Number.POSITIVE_INFINITY, measuresMainOnly }: Schedule, startMs: number) {
    this.isAuto = warmUp === 'auto';
    this.durationMs = durationSeconds * 1000;
    this.#measuresMainOnly = measuresMainOnly;
    if (warmUp === 'auto') return;
    this.warmAtMs = startMs + warmUp * 1000;
    this.deadlineMs = startMs + this.durationMs;
  }

  at(nowMs: number): Phase {
    if (this.isClosed) return 'cool-down';
    return nowMs < this.warmAtMs ? 'warm-up' : 'measured';
  }

  isPastDeadline(dueMs: number): boolean {
    return dueMs >= this.deadlineMs - ROUNDING_MS;
  }

  /** The phase of a request that starts now. */
  enter({ origin, conversation }: Session, dueMs: number, nowMs: number, isMainUsedUp: boolean): Phase {
    const phase = this.at(nowMs);
    if (phase !== 'measured') return phase;
    const isMeasurable = origin === 'main' || (origin === 'spare' && !this.#measuresMainOnly);
    if (!isMeasurable || conversation.measured === false) {
      return this.hasMeasured && isMainUsedUp ? 'cool-down' : 'warm-up';
    }
    if (this.isAuto && !this.hasMeasured) this.deadlineMs = dueMs + this.durationMs;
    this.hasMeasured = true;
    return 'measured';
  }
}
