import { shareOf } from '../shard.js';
import { arrivalsOf } from './arrivals.js';
import { MAX_BURST_MS } from './clock.js';
import type { ConversationLoop } from './conversation-loop.js';
import { Queue } from './queue.js';
import { TurnPool } from './turn-pool.js';
import { WarmUp } from './warm-up.js';

/**
 * The token bucket: one turn for each slot of a fixed schedule, whatever the server does. A slot that cannot
 * be sent yet waits and keeps its due time. Only a bucket of limited depth drops the oldest.
 */
export function runAtRate(loop: ConversationLoop, requestsPerSecond: number): void {
  const { clock, startMs, phases } = loop;
  const { load, shard, seedKey, schedule } = loop.job;
  const nextArrivalMs = arrivalsOf(requestsPerSecond, load, seedKey, shard);
  const maxInFlight = shareOf(load.maxInFlight ?? Number.POSITIVE_INFINITY, shard);
  const depth = load.burst && Math.max(1, shareOf(load.burst, shard));
  const pool = new TurnPool(loop);
  const bucket = new Queue<number>();
  let upcomingMs = startMs + nextArrivalMs();
  let inFlight = 0;
  /** Slots that were due before this had to wait for the cap, which is not the client's delay. */
  let uncappedAtMs = Number.NEGATIVE_INFINITY;
  let isArmed = false;
  let wakeAtMs: number | undefined;
  /** Since the last request. They were idle only if a turn is still to come. */
  let passedSlots = 0;
  if (schedule.warmUp === 'auto') loop.warmUp = new WarmUp(startMs);

  const isMeasured = (dueMs: number): boolean => phases.at(dueMs) === 'measured' && !phases.isPastDeadline(dueMs);

  function fill(nowMs: number): void {
    while (upcomingMs <= nowMs && (depth || bucket.length === 0)) {
      bucket.push(upcomingMs);
      upcomingMs = startMs + nextArrivalMs();
      if (depth && bucket.length > depth && isMeasured(bucket.shift() as number)) loop.tally.missedSlots++;
    }
  }

  /** A slot with no turn to send passes if no conversation is to come. Otherwise it takes the first turn that is ready. */
  function passOrWait(dueMs: number): boolean {
    const { nextReadyMs } = pool;
    if (loop.isOutOfConversations) passedSlots += Number(isMeasured(dueMs));
    else if (nextReadyMs !== undefined && nextReadyMs !== wakeAtMs) {
      wakeAtMs = nextReadyMs;
      clock.at(wakeAtMs, loop.onSupply);
    }
    return loop.isOutOfConversations;
  }

  function countIdleSlots(): void {
    loop.tally.idleSlots += passedSlots;
    passedSlots = 0;
  }

  /** Says whether the slot is used up. */
  function send(dueMs: number, nowMs: number): boolean {
    const session = pool.take(nowMs);
    if (!session) return passOrWait(dueMs);
    if (passedSlots > 0) countIdleSlots();
    inFlight++;
    loop.takeTurn(session, dueMs, Math.max(dueMs, uncappedAtMs), (end) => {
      pool.giveBack(session, end);
      if (inFlight-- === maxInFlight) uncappedAtMs = end.endMs;
      if (!isArmed) pump();
    });
    return true;
  }

  function arm(dueMs: number): void {
    isArmed = true;
    clock.at(dueMs, () => {
      isArmed = false;
      pump();
    });
  }

  function pump(): void {
    const untilMs = clock.nowMs() + MAX_BURST_MS;
    while (loop.isDispatching && inFlight < maxInFlight) {
      const nowMs = clock.nowMs();
      fill(nowMs);
      const dueMs = bucket.peek();
      if (dueMs === undefined || nowMs > untilMs) return void arm(dueMs === undefined ? upcomingMs : nowMs);
      if (!loop.admits(dueMs) || !send(dueMs, nowMs)) return;
      bucket.shift();
    }
  }

  loop.onSupply = () => isArmed || pump();
  loop.onDeadline = () => {
    if (pool.nextReadyMs !== undefined) countIdleSlots();
    for (let dueMs = bucket.shift(); dueMs !== undefined; dueMs = bucket.shift()) {
      if (!phases.isPastDeadline(dueMs)) loop.tally.missedSlots++;
    }
    for (; !phases.isPastDeadline(upcomingMs); upcomingMs = startMs + nextArrivalMs()) loop.tally.missedSlots++;
  };
  arm(upcomingMs);
}
