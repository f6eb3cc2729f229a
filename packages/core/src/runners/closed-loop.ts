import { shareOf, unsplitIndex } from '../shard.js';
import type { Pacing } from '../workloads/workload.js';
import type { ConversationLoop, TurnEnd } from './conversation-loop.js';
import type { Session } from './session.js';
import { TurnPool } from './turn-pool.js';
import { WarmUp } from './warm-up.js';

const FIRST_BACK_OFF_MS = 100;
const MAX_BACK_OFF_MS = 5000;
/** Covers a limit by the minute. A user who waited out a daily quota would never come back. */
const MAX_RETRY_AFTER_MS = 60_000;
/** Slots that open in one clump stay in one, and a thread cannot stamp many hundreds of first tokens at once. */
const OPENING_GAP_MS = 0.5;
const UNPACED_OPENINGS = 64;

interface Slot {
  /** In this shard. */
  position: number;
  session: Session | undefined;
  sent: number;
  refusals: number;
}

/** Keeps a fixed number of slots busy: each sends its next turn once its last has ended. */
export function runClosedLoop(loop: ConversationLoop, { slots, heldBy }: Extract<Pacing, { kind: 'closed' }>): void {
  const { clock, startMs } = loop;
  const { load, shard, schedule } = loop.job;
  const ownSlots = shareOf(slots, shard);
  const thinkMs = heldBy === 'conversation' ? loop.think.meanMs : 0;
  const rampMs = load.rampIntervalSeconds === undefined ? thinkMs / slots : load.rampIntervalSeconds * 1000;
  const openingGapMs = load.rampIntervalSeconds === undefined ? OPENING_GAP_MS : 0;
  const maxJitterMs = (load.warmUpJitterMaxSeconds ?? Number.POSITIVE_INFINITY) * 1000;
  const pool = heldBy === 'request' ? new TurnPool(loop) : undefined;
  /** Slots that found no conversation, with the time since when they have wanted one. */
  const starved = new Map<Slot, number>();
  let slotsPastOpening = 0;
  if (schedule.warmUp === 'auto') loop.warmUp = new WarmUp(startMs + (slots - 1) * rampMs);

  function sessionFor(slot: Slot): Session | undefined {
    if (pool) return pool.take(clock.nowMs());
    if (loop.warmUp) loop.warmUp.isLoadBuilt = slotsPastOpening + Number(slot.sent === 1) === ownSlots;
    loop.judgeWarmUp();
    if (slot.session || slot.sent > 0) return slot.session ?? loop.open();
    return loop.open((turns) =>
      ownSlots >= turns ? slot.position % turns : Math.floor((slot.position * turns) / ownSlots),
    );
  }

  function send(slot: Slot, dueMs: number): void {
    if (!loop.admits(clock.nowMs())) return;
    const session = sessionFor(slot);
    if (!session) {
      if (!loop.isOutOfConversations) starved.set(slot, dueMs);
      else if (pool?.nextReadyMs !== undefined) sendAt(slot, pool.nextReadyMs);
      return;
    }
    // The opening requests are all due at once, and their order is no delay of the client's.
    const readyMs = slot.sent === 0 ? null : dueMs;
    if (++slot.sent === 2) slotsPastOpening++;
    loop.takeTurn(session, dueMs, readyMs, (end) => {
      pool?.giveBack(session, end);
      slot.session = pool || end.isOver ? undefined : session;
      const pauseMs = (slot.session ? end.delayMs : 0) + jitterMs(slot, end) + backOffMs(slot, end);
      if (pauseMs > 0) sendAt(slot, end.endMs + pauseMs);
      else send(slot, end.endMs);
    });
  }

  function sendAt(slot: Slot, dueMs: number): void {
    clock.at(dueMs, () => send(slot, dueMs));
  }

  /** Spreads the slots evenly over one request's time, once, so that they do not stay in step. */
  function jitterMs(slot: Slot, { record }: TurnEnd): number {
    if (!loop.warmUp || slot.sent > 1) return 0;
    return (Math.min(maxJitterMs, record.endMs - record.startMs) * unsplitIndex(slot.position, shard)) / slots;
  }

  function backOffMs(slot: Slot, { record, retryAfterMs }: TurnEnd): number {
    slot.refusals = record.outcome.kind === 'failed' && record.streamedTokens === 0 ? slot.refusals + 1 : 0;
    if (slot.refusals === 0) return 0;
    if (retryAfterMs) return Math.min(MAX_RETRY_AFTER_MS, retryAfterMs);
    return Math.min(MAX_BACK_OFF_MS, FIRST_BACK_OFF_MS * 2 ** (slot.refusals - 1));
  }

  /** One at a time, so that the opening does not hold up the first tokens of its own earliest requests. */
  function open(position: number): void {
    if (position === ownSlots || !loop.isDispatching || loop.isOutOfConversations) return;
    const dueMs = startMs + unsplitIndex(position, shard) * rampMs;
    if (dueMs > clock.nowMs()) return void clock.at(dueMs, () => open(position));
    const soonestMs = startMs + (position - UNPACED_OPENINGS) * openingGapMs;
    if (soonestMs > clock.nowMs()) return void clock.near(soonestMs, () => open(position));
    send({ position, session: undefined, sent: 0, refusals: 0 }, dueMs);
    clock.whenFree(() => open(position + 1));
  }

  loop.onSupply = () => {
    for (const [slot, dueMs] of starved) {
      starved.delete(slot);
      send(slot, dueMs);
      if (starved.has(slot)) return;
    }
  };
  clock.at(startMs, () => open(0));
}
