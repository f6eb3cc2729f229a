import type { TurnRecord } from './record.js';
import { MAX_TURN_ROWS } from './tick.js';

/** What the workload drew for the measured requests, whatever became of them. */
export interface Drawn {
  /** How many conversations were to have each number of turns. */
  conversationsByTurns: Record<number, number>;
  /** At each turn, the planned tokens that no cache could hold. Null for a turn that was never sent or counted. */
  meanNewTokensByTurn: (number | null)[];
}

export class Draws {
  readonly #conversationsByTurns: Drawn['conversationsByTurns'] = {};
  readonly #byTurn: { requests: number; newTokens: number }[] = [];

  add({ turn, turns, plannedInputTokens, expectedCachedTokens }: TurnRecord): void {
    if (turn === 0) this.#conversationsByTurns[turns] = (this.#conversationsByTurns[turns] ?? 0) + 1;
    if (plannedInputTokens === null || turn >= MAX_TURN_ROWS) return;
    this.#byTurn[turn] ??= { requests: 0, newTokens: 0 };
    const sums = this.#byTurn[turn];
    sums.requests++;
    sums.newTokens += plannedInputTokens - expectedCachedTokens;
  }

  summary(): Drawn {
    return {
      conversationsByTurns: { ...this.#conversationsByTurns },
      meanNewTokensByTurn: Array.from(this.#byTurn, (sums) => (sums ? sums.newTokens / sums.requests : null)),
    };
  }
}
