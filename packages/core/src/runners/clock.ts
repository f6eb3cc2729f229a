import FlatQueue from 'flatqueue';
import { MAX_TIMER_MS } from '../basics.js';
import { Queue } from './queue.js';

/** Time, as the runners see it. Tests pass a fake one. */
export interface Clock {
  nowMs: () => number;
  /** Runs `task` at `dueMs`, to within tens of microseconds, and never in the caller's stack. */
  at(dueMs: number, task: () => void): void;
  /** The same to within a few milliseconds, which costs less. */
  near(dueMs: number, task: () => void): void;
  /** Runs tasks in order, with the sockets read between any two. */
  whenFree(task: () => void): void;
}

/** Node's timers tick in milliseconds and may be one late, so the last stretch is waited out in naps. */
const NAP_FROM_MS = 1.25;
/** Sockets go unread during a nap. */
const MAX_NAP_MS = 0.08;
/** Linux wakes a sleeper about this late. */
const WAKE_SLACK_MS = 0.07;
/** How long overdue work may run before the sockets get their turn. */
export const MAX_BURST_MS = 0.25;

/** Milliseconds on a monotonic scale that all threads of a process share. */
export const processTimeMs = (): number => Number(process.hrtime.bigint()) / 1e6;

export class SystemClock implements Clock {
  /** Time spent in naps, which the event loop counts as work. */
  nappedMs = 0;
  readonly #tasks = new FlatQueue<() => void>();
  readonly #backlog = new Queue<() => void>();
  readonly #timers = new Set<NodeJS.Timeout>();
  readonly #napCell = new Int32Array(new SharedArrayBuffer(4));
  #originMs = performance.now();
  #timer: NodeJS.Timeout | undefined;
  #isPolling = false;
  #isBacklogArmed = false;
  #isClosed = false;

  get hasBacklog(): boolean {
    return this.#backlog.length > 0;
  }

  readonly nowMs = (): number => performance.now() - this.#originMs;

  /** Makes `processMs`, on the scale of `processTimeMs`, the clock's zero. */
  setOrigin(processMs: number): void {
    // The first call is slow, and its time would shift the origin.
    processTimeMs();
    this.#originMs = performance.now() + (processMs - processTimeMs());
  }

  at(dueMs: number, task: () => void): void {
    if (this.#isClosed) return;
    const isFirst = dueMs < (this.#tasks.peekValue() ?? Number.POSITIVE_INFINITY);
    this.#tasks.push(task, dueMs);
    if (isFirst && !this.#isPolling) this.#arm();
  }

  near(dueMs: number, task: () => void): void {
    if (this.#isClosed) return;
    const timer = setTimeout(
      () => {
        this.#timers.delete(timer);
        if (this.nowMs() < dueMs) this.near(dueMs, task);
        else task();
      },
      Math.min(MAX_TIMER_MS, Math.max(1, Math.ceil(dueMs - this.nowMs()))),
    );
    this.#timers.add(timer);
  }

  whenFree(task: () => void): void {
    this.#backlog.push(task);
    this.#armBacklog();
  }

  /** Drops every waiting task. */
  close(): void {
    this.#isClosed = true;
    this.#tasks.clear();
    for (const timer of [this.#timer, ...this.#timers]) clearTimeout(timer);
  }

  /** Runs the oldest waiting task, and says whether there was one. */
  #catchUp(): boolean {
    const task = this.#isClosed ? undefined : this.#backlog.shift();
    task?.();
    return task !== undefined;
  }

  #armBacklog(): void {
    if (this.#isBacklogArmed || this.#isClosed || !this.hasBacklog) return;
    this.#isBacklogArmed = true;
    setImmediate(this.#runBacklog);
  }

  readonly #runBacklog = (): void => {
    this.#isBacklogArmed = false;
    this.#catchUp();
    this.#armBacklog();
  };

  #arm(): void {
    clearTimeout(this.#timer);
    this.#timer = undefined;
    const dueMs = this.#tasks.peekValue();
    const sleepMs = dueMs === undefined ? undefined : Math.floor(dueMs - this.nowMs() - NAP_FROM_MS + 0.5);
    this.#isPolling = sleepMs !== undefined && sleepMs < 1;
    if (this.#isPolling) setImmediate(this.#poll);
    else if (sleepMs !== undefined) this.#timer = setTimeout(this.#poll, Math.min(MAX_TIMER_MS, sleepMs));
  }

  readonly #poll = (): void => {
    const tasks = this.#tasks;
    this.#isPolling = true;
    let nowMs = this.nowMs();
    const dueMs = tasks.peekValue() ?? nowMs;
    if (dueMs - nowMs > WAKE_SLACK_MS) {
      if (this.hasBacklog) return void this.#arm();
      Atomics.wait(this.#napCell, 0, 0, Math.min(MAX_NAP_MS, dueMs - nowMs - WAKE_SLACK_MS));
      this.nappedMs += this.nowMs() - nowMs;
    } else {
      while (nowMs < dueMs) nowMs = this.nowMs();
      const untilMs = nowMs + MAX_BURST_MS;
      // Judged against the time of waking, so that a task which queues itself again waits for the next poll.
      while ((tasks.peekValue() ?? Number.POSITIVE_INFINITY) <= nowMs && this.nowMs() < untilMs) tasks.pop()?.();
      // Timed work starts requests in bursts, so their ends get as much time, or they would pile up.
      const catchUpUntilMs = 2 * this.nowMs() - nowMs;
      while (nowMs < catchUpUntilMs && this.#catchUp()) nowMs = this.nowMs();
    }
    this.#arm();
  };
}
