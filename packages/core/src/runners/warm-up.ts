import { sumOf } from '../basics.js';
import type { Session } from './session.js';

const MIN_LIMIT_MS = 10_000;
const LIMIT_CYCLES = 5;

export function entropyBits(counts: Iterable<number>): number {
  const all = [...counts].filter((count) => count > 0);
  const total = sumOf(all);
  return all.reduce((bits, count) => bits - (count / total) * Math.log2(count / total), 0);
}

/** Judges when a server is under the asked load: the opening wave is over, and the turns are mixed. */
export class WarmUp {
  /** The runner says when the load has built up: every slot is past its opening, or a first turn has come back. */
  isLoadBuilt = false;
  readonly #live = new Map<Session, number>();
  readonly #liveByTurn = new Map<number, number>();
  readonly #wave = new Set<Session>();
  #liveTurns = 0;
  #isWaveOpen = true;
  #lastOpeningMs: number;
  #longestCycleMs = 0;

  constructor(lastOpeningMs: number) {
    this.#lastOpeningMs = lastOpeningMs;
  }

  noteStart(session: Session, nowMs: number): void {
    this.#leave(session);
    this.#live.set(session, session.turn);
    this.#liveByTurn.set(session.turn, (this.#liveByTurn.get(session.turn) ?? 0) + 1);
    this.#liveTurns += session.conversation.turns.length;
    if (!this.#isWaveOpen) return;
    this.#wave.add(session);
    this.#lastOpeningMs = Math.max(this.#lastOpeningMs, nowMs);
  }

  /** `cycleMs` is the request's time and the pause that follows it. */
  noteEnd(session: Session, isOver: boolean, cycleMs: number): void {
    this.#isWaveOpen = false;
    this.#wave.delete(session);
    this.#longestCycleMs = Math.max(this.#longestCycleMs, cycleMs);
    if (isOver) this.#leave(session);
  }

  judge(nowMs: number): 'steady' | 'out-of-time' | undefined {
    if (this.#isWaveOpen) return undefined;
    if (this.isLoadBuilt && this.#wave.size === 0 && this.#areTurnsMixed()) return 'steady';
    const limitMs = Math.max(MIN_LIMIT_MS, LIMIT_CYCLES * this.#longestCycleMs);
    return nowMs - this.#lastOpeningMs > limitMs ? 'out-of-time' : undefined;
  }

  #areTurnsMixed(): boolean {
    const live = this.#live.size;
    return (
      live === 0 || entropyBits(this.#liveByTurn.values()) >= Math.log2(Math.min(this.#liveTurns / live, live)) / 2
    );
  }

  #leave(session: Session): void {
    const turn = this.#live.get(session);
    if (turn === undefined) return;
    this.#live.delete(session);
    this.#liveByTurn.set(turn, (this.#liveByTurn.get(turn) as number) - 1);
    this.#liveTurns -= session.conversation.turns.length;
  }
}
