import FlatQueue from 'flatqueue';
import type { ConversationLoop, TurnEnd } from './conversation-loop.js';
import type { Session } from './session.js';

/** Its multiples spread evenly over [0, 1), however few are taken. */
const GOLDEN_RATIO = (Math.sqrt(5) - 1) / 2;

/**
 * Chooses the turn for a slot that no conversation owns: the one that has waited longest, else a new conversation's.
 *
 * Conversations that start together stay in step, so in warm-up new ones start spread over their turns. One
 * that takes the place of a finished conversation starts at its first turn, as it will ever after.
 */
export class TurnPool {
  readonly #loop: ConversationLoop;
  /** By when they are ready. In warm-up it also holds, as null, the places of finished conversations. */
  readonly #waiting = new FlatQueue<Session | null>();
  #staggered = 0;

  constructor(loop: ConversationLoop) {
    this.#loop = loop;
  }

  /** When a waiting conversation is next ready. */
  get nextReadyMs(): number | undefined {
    return this.#waiting.peekValue();
  }

  take(nowMs: number): Session | undefined {
    const loop = this.#loop;
    const isReturn = (this.nextReadyMs ?? Number.POSITIVE_INFINITY) <= nowMs;
    if (isReturn && loop.warmUp) loop.warmUp.isLoadBuilt = true;
    loop.judgeWarmUp();
    if (isReturn) return this.#waiting.pop() ?? loop.open();
    return loop.open((turns) => Math.floor(((this.#staggered++ * GOLDEN_RATIO) % 1) * turns));
  }

  giveBack(session: Session, { endMs, isOver, delayMs }: TurnEnd): void {
    if (!isOver || this.#loop.warmUp) this.#waiting.push(isOver ? null : session, endMs + delayMs);
  }
}
