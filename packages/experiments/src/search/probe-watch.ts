import { latenciesOf, meetsSlo, type Slo, type Summary, type TurnRecord } from '../../../core/src/index.js';
import { quantileOf } from '../statistics.js';
import type { SearchRange } from './bracket.js';
import type { ProbeVerdict, Reading } from './results.js';
import { growthOf, type Sample, servedRateOf } from './trend.js';

export interface ProbeGoal {
  over: SearchRange['over'];
  load: number;
  durationSeconds: number;
  slo: Slo;
  sloAttainment: number;
  /** Only if the user set one. Otherwise a failed request is one more miss. */
  maxErrorRate: number | undefined;
}

const HOPELESS_MISSES = 20;
/** Enough replies to see how fast the server works. */
const MIN_REQUEST_TIMES = 4;
const CHECK_EVERY_MS = 250;
/** Up to here, the growth of the wait gives the capacity more exactly than a count does. */
const GENTLE_GROWTH = 0.25;
/** A wait that grew by this many times the client's own delay is the server's, whatever the verdict. */
const FAR_BEHIND = 10;

const tailDelayMsOf = ({ firstFrameDelayMs, eventLoopDelayMs, scheduleLagMs }: Summary['client']): number =>
  Math.max(firstFrameDelayMs?.p99 ?? 0, eventLoopDelayMs?.p99 ?? 0, scheduleLagMs?.p99 ?? 0);

/** By how long the worst limit was missed. `tpot` is for each token, so it counts `decodeTokens` times. */
const excessMsOf = (pressure: Reading['pressure'], slo: Slo, decodeTokens: number): number =>
  Math.max(
    ...Object.entries(pressure).map(
      ([metric, ratio]) => (ratio - 1) * (slo[metric as keyof Slo] ?? 0) * (metric === 'tpot' ? decodeTokens : 1),
    ),
  );

/** A valid run may still have a tail that is partly the client's, and an SLO is judged on the tail. */
function isWithinClientDelay({ verdict, client, tokens }: Summary, pressure: Reading['pressure'], slo: Slo): boolean {
  if (!verdict.findings.some(({ code }) => code === 'client-tail-delay')) return false;
  return excessMsOf(pressure, slo, (tokens.meanOutput ?? 1) - 1) <= tailDelayMsOf(client);
}

/** Follows one probe's requests, says when it is hopeless, and reads its result. */
export class ProbeWatch {
  readonly #goal: ProbeGoal;
  readonly #succeeded: Sample[] = [];
  readonly #measured: Sample[] = [];
  readonly #latencies: Map<keyof Slo, number[]>;
  readonly #counts = { measured: 0, missed: 0, failed: 0, missedInARow: 0 };
  #firstMeasuredMs: number | undefined;
  #lastDueMs = 0;
  #lastEndMs = 0;
  #nextCheckMs = 0;
  #isHopeless = false;

  constructor(goal: ProbeGoal) {
    this.#goal = goal;
    const limited = Object.entries(goal.slo).filter(([, limitMs]) => limitMs !== undefined);
    this.#latencies = new Map(limited.map(([metric]) => [metric as keyof Slo, []]));
  }

  /** Says whether the probe should stop now. */
  add(record: TurnRecord): boolean {
    const { outcome, dueMs, endMs, phase } = record;
    if (this.#isHopeless || outcome.kind === 'unfinished') return this.#isHopeless;
    const counts = this.#counts;
    const hasMissed = !meetsSlo(record, this.#goal.slo);
    const sample = { dueMs, firstMs: (record.firstOutputMs ?? endMs) - dueMs, wholeMs: endMs - dueMs };
    counts.missedInARow = hasMissed ? counts.missedInARow + 1 : 0;
    this.#lastEndMs = Math.max(this.#lastEndMs, endMs);
    this.#lastDueMs = Math.max(this.#lastDueMs, dueMs);
    if (outcome.kind === 'ok') this.#succeeded.push(sample);
    else counts.failed++;
    if (phase === 'measured') {
      this.#firstMeasuredMs ??= dueMs;
      counts.measured++;
      if (hasMissed) counts.missed++;
      if (outcome.kind === 'ok') this.#measured.push(sample);
      const latencies = latenciesOf({ ...record, reading: 'stamped' });
      for (const [metric, values] of this.#latencies) if (latencies[metric] !== null) values.push(latencies[metric]);
    }
    if (endMs >= this.#nextCheckMs) {
      this.#nextCheckMs = endMs * 1.05 + CHECK_EVERY_MS;
      this.#isHopeless = this.#seemsHopeless();
    }
    return this.#isHopeless;
  }

  #seemsHopeless(): boolean {
    const { over, load, durationSeconds, sloAttainment } = this.#goal;
    const { measured, missed, missedInARow, failed } = this.#counts;
    const [first] = this.#succeeded;
    if (!first) return failed >= HOPELESS_MISSES && measured > 0;
    if (this.#lastEndMs - first.dueMs < MIN_REQUEST_TIMES * first.wholeMs) return false;
    // An overloaded server may never finish warming up. A cold one also misses, but gets faster.
    if (measured === 0)
      return over === 'rate' && missedInARow >= HOPELESS_MISSES && growthOf(this.#succeeded) > GENTLE_GROWTH;
    const elapsedSeconds = (this.#lastEndMs - (this.#firstMeasuredMs ?? 0)) / 1000;
    // A closed loop's count is not fixed, so it is taken as twice what the pace so far would give.
    const expected = (over === 'rate' ? load : (2 * measured) / elapsedSeconds) * durationSeconds;
    return missed >= Math.max(HOPELESS_MISSES, measured / 4) && missed > (1 - sloAttainment) * expected;
  }

  #verdictOf({ verdict, slo, errorRate, client }: Summary, growth: number): ProbeVerdict {
    const { measured, missed, failed } = this.#counts;
    // A probe that was cut short may have measured nothing, through no fault of the client.
    const invalidating = verdict.findings.filter(({ code, invalidates }) => invalidates && code !== 'nothing-measured');
    const faults = invalidating.filter(({ code }) => code !== 'slo-unproven');
    const isProven = faults.length === invalidating.length;
    if (faults.length > 0) {
      const isServerFarBehind = growth > GENTLE_GROWTH && growth * this.#lastDueMs > FAR_BEHIND * tailDelayMsOf(client);
      if (!isServerFarBehind || faults.some(({ code }) => code === 'client-limit')) return 'client-limited';
    }
    if (growth > 0) return 'queue-grew';
    const hasTooManyErrors = (errorRate ?? 0) > (this.#goal.maxErrorRate ?? 1);
    if (slo?.met && !this.#isHopeless && !hasTooManyErrors) return isProven ? 'met' : 'slo-unproven';
    const failedMeasured = measured - this.#measured.length;
    return (hasTooManyErrors && failed > 0) || 2 * failedMeasured > missed ? 'requests-failed' : 'slo-missed';
  }

  #ceilingOf(verdict: ProbeVerdict, growth: number, pressure: Reading['pressure']): number | null {
    const { over, load, slo } = this.#goal;
    if (verdict === 'met' || verdict === 'client-limited' || verdict === 'slo-unproven') return null;
    // A server that sheds load keeps its queue short, which hides how far over it is.
    if (growth > 0 && growth <= GENTLE_GROWTH && this.#counts.failed === 0) return load / (1 + growth);
    const served = servedRateOf(this.#succeeded, this.#isHopeless ? this.#lastEndMs : this.#lastDueMs);
    if (over === 'rate') return verdict === 'slo-missed' ? null : served;
    // Little's law: at a full server, each user fewer takes 1 / throughput off the wait.
    const excessMs = excessMsOf(pressure, slo, 0);
    return served && excessMs > 0 ? Math.max(1, load - (served * excessMs) / 1000) : null;
  }

  read(summary: Summary): Reading {
    const { over, load, slo, sloAttainment } = this.#goal;
    const samples = this.#isHopeless || this.#measured.length === 0 ? this.#succeeded : this.#measured;
    const growth = over === 'rate' ? growthOf(samples) : 0;
    const known = [...this.#latencies].filter(([, values]) => values.length > 0);
    const pressure = Object.fromEntries(
      known.map(([metric, values]) => [metric, quantileOf(values, sloAttainment) / (slo[metric] as number)]),
    );
    const isFarOff = this.#isHopeless || growth > GENTLE_GROWTH || 2 * this.#counts.missed > this.#counts.measured;
    let verdict = this.#verdictOf(summary, growth);
    if (verdict === 'slo-missed' && !isFarOff && isWithinClientDelay(summary, pressure, slo))
      verdict = 'client-limited';
    const times = samples.map(({ wholeMs }) => wholeMs / 1000);
    return {
      load,
      verdict,
      stoppedEarly: this.#isHopeless,
      isClearMiss: isFarOff && verdict !== 'met' && verdict !== 'client-limited',
      pressure,
      ceiling: this.#ceilingOf(verdict, growth, pressure),
      requestSeconds: times.length > 0 ? quantileOf(times, 0.5) : null,
      wasIdle: summary.load.peakInFlight <= 1,
    };
  }
}
