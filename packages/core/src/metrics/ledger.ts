import { Distribution } from './distribution.js';
import { Draws } from './draws.js';
import { latenciesOf, meetsSlo, meetsTpotIfBuffered, type Slo, type TurnRecord } from './record.js';
import { Series } from './series.js';
import { MAX_TURN_ROWS, type StopCause, TICK_MS, type Tick } from './tick.js';
import { Totals } from './totals.js';

const MAX_CORRECTION_STEPS = 32;
const LUMP_MIN_FRAMES = 8;
/** No model decodes this fast: such frames were held back and sent together. */
export const LUMP_GAP_MS = 0.1;

/** The first and last of some times. */
class Span {
  fromMs = Number.POSITIVE_INFINITY;
  toMs = Number.NEGATIVE_INFINITY;

  add(atMs: number): void {
    if (atMs < this.fromMs) this.fromMs = atMs;
    if (atMs > this.toMs) this.toMs = atMs;
  }
}

/**
 * Adds up a run's records and ticks, in any order and in bounded memory. A live run, a saved one and the merge
 * of several all come to their summary through it.
 */
export class Ledger {
  readonly all = new Totals();
  readonly byTurn: Totals[] = [];
  readonly draws = new Draws();
  readonly failures = new Map<string, { count: number; sample: string }>();
  /** Over requests of any phase. */
  readonly counts = { records: 0, failed: 0, sent: 0, resends: 0, spentTokens: 0 };
  /** Over measured requests. */
  readonly measured = {
    sent: 0,
    missedSlots: 0,
    idleSlots: 0,
    conversations: 0,
    repeats: 0,
    unsentTurns: 0,
    metSlo: 0,
    metSloIfBuffered: 0,
    estimated: 0,
    withGaps: 0,
    batched: 0,
    batchedToEnd: 0,
    lumps: 0,
    maxTokens: 0,
    reasoningTokens: 0,
    plannedInputTokens: 0,
    /** The server's count of the prompts that have a planned length. */
    inputTokensOfPlanned: 0,
    templateTokens: 0,
    topUpTokens: 0,
    verifySteps: 0,
    verifiedTokens: 0,
  };
  readonly spans = { due: new Span(), start: new Span(), end: new Span(), tick: new Span() };
  readonly series = {
    successes: new Series(),
    sloMet: new Series(),
    inputTokens: new Series(),
    outputTokens: new Series(),
    starts: new Series(),
    ends: new Series(),
  };
  readonly client = {
    lag: new Distribution(),
    firstFrameDelay: new Distribution(),
    /** What TTFT would have been, had each first frame been read at once. */
    undelayedTtft: new Distribution(),
    readDelay: new Distribution(),
    timerDelay: new Distribution(),
    elapsedMs: 0,
    busyMs: 0,
  };
  readonly stopCauses = new Set<StopCause>();
  /** How long each warm-up request that never ended had been in flight. */
  readonly cancelledWarmUpMs: number[] = [];
  isUnsteady = false;
  readonly #slo: Slo | undefined;
  /** For each tick interval, the sum of the threads' peaks. */
  readonly #peaks = new Map<number, number>();
  readonly #latestPeaks = new Map<number, { interval: number; peak: number }>();

  constructor(slo: Slo | undefined) {
    this.#slo = slo;
  }

  addRecord(record: TurnRecord): void {
    const { outcome } = record;
    const hasMetSlo = this.#slo !== undefined && meetsSlo(record, this.#slo);
    this.counts.records++;
    this.counts.resends += record.resends;
    this.counts.spentTokens += (record.inputTokens ?? 0) + (record.outputTokens ?? 0);
    if (outcome.kind === 'failed') {
      this.failures.getOrInsert(outcome.reason, { count: 0, sample: outcome.message }).count++;
      this.counts.failed++;
    }
    this.#addArrivals(record, hasMetSlo);
    if (record.phase === 'measured') this.#addMeasured(record, hasMetSlo);
    else if (record.phase === 'warm-up' && outcome.kind === 'unfinished') {
      this.cancelledWarmUpMs.push(record.endMs - record.startMs);
    }
  }

  /** A thread's ticks must come in order. */
  addTick(tick: Tick): void {
    const { measured, client } = this;
    this.spans.tick.add(tick.atMs);
    this.counts.sent += tick.sent;
    measured.sent += tick.sentMeasured;
    measured.missedSlots += tick.missedSlots;
    measured.idleSlots += tick.idleSlots;
    for (let at = 0; at < tick.tokens.length; at += 2) {
      this.series.outputTokens.add(tick.tokens[at] as number, tick.tokens[at + 1] as number);
    }
    for (const [turn, { requests, chunkGap, itl }] of Object.entries(tick.gaps)) {
      measured.withGaps += requests;
      for (const { latency } of [this.all, this.#totalsOf(Number(turn))]) {
        latency.chunkGap.merge(chunkGap);
        latency.itl.merge(itl);
      }
    }
    if (tick.unsteady) this.isUnsteady = true;
    if (tick.stopped) this.stopCauses.add(tick.stopped);
    if (tick.peakInFlight > 0) this.#addPeak(tick);
    if (!tick.loop) return;
    client.readDelay.merge(tick.loop.readDelay);
    client.timerDelay.merge(tick.loop.timerDelay);
    client.elapsedMs += tick.loop.elapsedMs;
    client.busyMs += tick.loop.busyMs;
  }

  peakInFlight(): number {
    let peak = 0;
    for (const sum of this.#peaks.values()) peak = Math.max(peak, sum);
    return peak;
  }

  #addPeak({ thread, atMs, peakInFlight, stopped }: Tick): void {
    const interval = stopped ? Math.floor(atMs / TICK_MS) : Math.round(atMs / TICK_MS) - 1;
    const latest = this.#latestPeaks.get(thread);
    const counted = latest?.interval === interval ? latest.peak : 0;
    this.#peaks.set(interval, (this.#peaks.get(interval) ?? 0) + Math.max(0, peakInFlight - counted));
    this.#latestPeaks.set(thread, { interval, peak: Math.max(counted, peakInFlight) });
  }

  #totalsOf(turn: number): Totals {
    const row = Math.min(turn, MAX_TURN_ROWS - 1);
    this.byTurn[row] ??= new Totals();
    return this.byTurn[row];
  }

  #addArrivals(record: TurnRecord, hasMetSlo: boolean): void {
    const { series } = this;
    const { endMs, firstOutputMs, lastOutputMs, frames } = record;
    series.starts.add(record.startMs, 1);
    series.ends.add(endMs, 1);
    if (record.outcome.kind === 'ok') {
      series.successes.add(endMs, 1);
      series.inputTokens.add(endMs, record.inputTokens ?? 0);
      if (hasMetSlo) series.sloMet.add(endMs, 1);
    }
    // Ticks hold the tokens as they were counted on arrival. What the final count adds is spread over the frames.
    const uncounted = (record.outputTokens ?? record.streamedTokens) - record.streamedTokens;
    if (uncounted === 0) return;
    const steps = Math.max(1, Math.min(frames, MAX_CORRECTION_STEPS));
    const [fromMs, toMs] = [firstOutputMs ?? endMs, lastOutputMs ?? endMs];
    for (let step = 0; step < steps; step++) {
      series.outputTokens.add(fromMs + ((toMs - fromMs) * (step + 0.5)) / steps, uncounted / steps);
    }
  }

  #addMeasured(record: TurnRecord, hasMetSlo: boolean): void {
    const { measured, spans, client } = this;
    const latencies = latenciesOf(record);
    this.all.add(record, latencies);
    this.#totalsOf(record.turn).add(record, latencies);
    this.draws.add(record);
    spans.due.add(record.dueMs);
    spans.start.add(record.startMs);
    spans.end.add(record.endMs);
    if (record.lagMs !== null) client.lag.add(record.lagMs);
    if (record.readDelayMs !== null) client.firstFrameDelay.add(record.readDelayMs);
    if (latencies.ttft !== null) client.undelayedTtft.add(Math.max(0, latencies.ttft - (record.readDelayMs ?? 0)));
    if (record.turn === 0) measured.conversations++;
    if (record.turn === 0 && record.repeat) measured.repeats++;
    if (record.outcome.kind === 'failed') measured.unsentTurns += record.turns - record.turn - 1;
    if (record.outcome.kind !== 'ok') return;

    const { frames, plannedInputTokens, verifySteps } = record;
    if (hasMetSlo) measured.metSlo++;
    if (hasMetSlo && meetsTpotIfBuffered(record, this.#slo?.tpot)) measured.metSloIfBuffered++;
    if (record.estimated) measured.estimated++;
    if (record.reading !== 'stamped') measured.batched++;
    if (record.reading === 'batched-to-end') measured.batchedToEnd++;
    const streamMs = (record.lastOutputMs ?? 0) - (record.firstOutputMs ?? 0);
    if (
      frames > 0 &&
      Math.max(frames, record.outputTokens ?? 0) >= LUMP_MIN_FRAMES &&
      streamMs < LUMP_GAP_MS * frames
    ) {
      measured.lumps++;
    }
    measured.maxTokens += record.maxTokens;
    measured.reasoningTokens += record.reasoningTokens ?? 0;
    measured.topUpTokens += record.topUpTokens;
    if (plannedInputTokens !== null) {
      measured.plannedInputTokens += plannedInputTokens;
      measured.inputTokensOfPlanned += record.inputTokens ?? 0;
      measured.templateTokens += record.templateTokens ?? 0;
    }
    if (verifySteps !== null) {
      measured.verifySteps += verifySteps;
      measured.verifiedTokens += record.outputTokens ?? 0;
    }
  }
}
