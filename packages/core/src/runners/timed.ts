import { shareOf } from '../shard.js';
import type { ConversationLoop } from './conversation-loop.js';
import { Queue } from './queue.js';
import type { Session } from './session.js';

/** Starts each turn at its own due time, or after its conversation's previous reply if that comes later. */
export function runTimed(loop: ConversationLoop): void {
  const { clock, startMs } = loop;
  const maxInFlight = shareOf(loop.job.load.maxInFlight ?? Number.POSITIVE_INFINITY, loop.job.shard);
  const capped = new Queue<{ session: Session; dueMs: number }>();
  let inFlight = 0;
  let lastOpeningMs = startMs;
  let isStarved = false;

  function missCapped(): void {
    while (loop.isDispatching && capped.shift()) loop.tally.missedSlots++;
  }

  function send(session: Session, dueMs: number, readyMs: number): void {
    if (loop.phases.isPastDeadline(dueMs)) missCapped();
    if (!loop.admits(dueMs)) return;
    if (inFlight === maxInFlight) return void capped.push({ session, dueMs });
    inFlight++;
    loop.takeTurn(session, dueMs, readyMs, ({ endMs, isOver, delayMs }) => {
      inFlight--;
      const waiting = capped.shift();
      if (waiting) send(waiting.session, waiting.dueMs, endMs);
      if (isOver) return;
      const nextReadyMs = endMs + delayMs;
      const nextDueMs = session.next.dueMs === undefined ? nextReadyMs : startMs + session.next.dueMs;
      const sendMs = Math.max(nextDueMs, nextReadyMs);
      clock.at(sendMs, () => send(session, nextDueMs, sendMs));
    });
  }

  function openNext(): void {
    const session = loop.open();
    isStarved = !session;
    if (!session) return;
    const dueMs = session.next.dueMs === undefined ? lastOpeningMs : startMs + session.next.dueMs;
    lastOpeningMs = dueMs;
    clock.at(dueMs, () => {
      send(session, dueMs, dueMs);
      if (loop.isDispatching) openNext();
    });
  }

  loop.onDeadline = missCapped;
  loop.onSupply = () => isStarved && openNext();
  openNext();
}
