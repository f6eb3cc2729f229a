import { performance } from 'node:perf_hooks';
import { Distribution, type SavedDistribution } from '../metrics/distribution.js';
import type { SystemClock } from './clock.js';
import { CoreWait } from './core-wait.js';

/** How one thread's event loop fared since it was last asked. */
export interface LoopReport {
  elapsedMs: number;
  busyMs: number;
  /** How long bytes waited to be read. */
  readDelay: SavedDistribution;
  /** How late a timer ran, sampled evenly over time. */
  timerDelay: SavedDistribution;
}

const MIN_LOOK_GAP_MS = 0.1;
/** A shorter gap cannot hide a wait that matters, and asking the kernel takes microseconds. */
const MIN_CORE_WAIT_GAP_MS = 0.75;
/** The bytes that wake a thread wait for all of it, and those that follow for half on average. */
const CORE_WAIT_SHARE = 0.75;
const TIMER_RESOLUTION_MS = 1;
/** Delays only have to be told from 1 ms, and coarse ones make small files. */
const roughly = (ms: number): number => (ms < 2 ? Math.round(ms * 20) / 20 : Math.round(ms * 2) / 2);

export const loopTurn = (): number => performance.nodeTiming.uvMetricsInfo.loopCount;

/**
 * Estimates the client's own delay. Bytes that woke an idle loop waited only for the thread to get a core, and
 * the others came during the previous turn of the loop, on average halfway. A timer's lateness is a second
 * witness, and the only one of a missing core where the system does not count that.
 */
export class LoopWatch {
  readonly #clock: SystemClock;
  readonly #coreWait = new CoreWait();
  #lookedAtMs = 0;
  #turnStartMs = 0;
  #arrivalMs = 0;
  #loopCount = 0;
  #idleMs = 0;
  #sampledAtMs = 0;
  #restAtSampleMs = 0;
  #elapsedMs = 0;
  #busyMs = 0;
  #readDelay = new Distribution();
  #timerDelay = new Distribution();

  constructor(clock: SystemClock) {
    this.#clock = clock;
    this.restart();
  }

  /** Forgets the past, as it must when the clock's origin has moved. */
  restart(): void {
    this.#lookedAtMs = this.#turnStartMs = this.#arrivalMs = this.#sampledAtMs = this.#clock.nowMs();
    this.#restAtSampleMs = this.#restMs();
    this.#coreWait.takeMs();
    this.takeReport();
  }

  /** How long the bytes that are being read now are thought to have waited. */
  readDelayMs(nowMs: number): number {
    if (this.noteWork(nowMs)) this.#readDelay.add(roughly(nowMs - this.#arrivalMs));
    return nowMs - this.#arrivalMs;
  }

  /** How long the present turn of the loop has taken. */
  turnSoFarMs(nowMs: number): number {
    this.noteWork(nowMs);
    return nowMs - this.#turnStartMs;
  }

  /** Marks the loop as at work now. Returns false if it was looked at a moment ago. */
  noteWork(nowMs: number): boolean {
    if (nowMs - this.#lookedAtMs < MIN_LOOK_GAP_MS) return false;
    const gapMs = nowMs - this.#lookedAtMs;
    const coreWaitMs = gapMs > MIN_CORE_WAIT_GAP_MS ? Math.min(gapMs, this.#coreWait.takeMs()) : 0;
    this.#lookedAtMs = nowMs;
    const loopCount = loopTurn();
    if (loopCount === this.#loopCount) return true;
    const { idleTime } = performance.nodeTiming;
    const turnMs = (nowMs - this.#turnStartMs) / (loopCount - this.#loopCount);
    this.#arrivalMs = nowMs - Math.max(CORE_WAIT_SHARE * coreWaitMs, idleTime > this.#idleMs ? 0 : turnMs / 2);
    // The core may have been lost just after the poll, and then what came meanwhile is read only next turn.
    this.#turnStartMs = nowMs - coreWaitMs;
    this.#loopCount = loopCount;
    this.#idleMs = idleTime;
    return true;
  }

  /** Called by a timer that repeats every `intervalMs`. */
  sample(intervalMs: number): { elapsedMs: number; busyShare: number } {
    const nowMs = this.#clock.nowMs();
    const restMs = this.#restMs();
    const elapsedMs = nowMs - this.#sampledAtMs;
    const busyMs = Math.max(0, elapsedMs - (restMs - this.#restAtSampleMs));
    this.#sampledAtMs = nowMs;
    this.#restAtSampleMs = restMs;
    this.#elapsedMs += elapsedMs;
    this.#busyMs += busyMs;
    // A stall also swallows the samples that fell due during it.
    let lateMs = Math.max(0, elapsedMs - intervalMs - TIMER_RESOLUTION_MS);
    for (; lateMs >= 0; lateMs -= intervalMs) this.#timerDelay.add(roughly(lateMs));
    this.noteWork(nowMs);
    // Short waits must not add up, to be taken for one long one later.
    this.#coreWait.takeMs();
    return { elapsedMs, busyShare: busyMs / elapsedMs };
  }

  takeReport(): LoopReport {
    const delays = { readDelay: this.#readDelay.save(), timerDelay: this.#timerDelay.save() };
    const report = { elapsedMs: this.#elapsedMs, busyMs: this.#busyMs, ...delays };
    this.#elapsedMs = this.#busyMs = 0;
    this.#readDelay = new Distribution();
    this.#timerDelay = new Distribution();
    return report;
  }

  close(): void {
    this.#coreWait.close();
  }

  #restMs(): number {
    return performance.nodeTiming.idleTime + this.#clock.nappedMs;
  }
}
