import { type Bracket, bracketOf, hasMet, isNarrow, type SearchRange } from './bracket.js';
import type { Reading } from './results.js';

const MAX_FACTOR = 8;
/** From here on steps are smaller, since a far overshoot would swamp the client too. */
const HEAVY_LOAD = 100;
const MIN_RATE = 0.01;
/** Loads this close say the same thing twice. */
const NEAR = 1.3;
/** A little under the estimate, so that the probe after it can close the bracket from above. */
const AIM_BELOW = 0.35;

type Metric = keyof Reading['pressure'];

/**
 * The load at which the line through two probes reaches a limit. With users, latency grows in proportion. With a
 * rate it goes as 1 / (1 - utilisation), both in a queue and in a batch that slows as it fills, so its inverse is used.
 */
function crossingOf(a: Reading, b: Reading, over: SearchRange['over']): number {
  const straight = (pressure: number): number => (over === 'rate' ? -1 / pressure : pressure);
  const crossings = Object.entries(b.pressure).map(([metric, to]) => {
    const from = a.pressure[metric as Metric] ?? to;
    const rise = straight(to) - straight(from);
    return rise > 0 ? b.load + ((straight(1) - straight(to)) * (b.load - a.load)) / rise : Number.POSITIVE_INFINITY;
  });
  return Math.min(...crossings.filter((load) => !Number.isNaN(load)));
}

/** Where the SLO will probably stop being met. Infinity if nothing hints at it. */
function estimateOf({ met, missed, latest }: Bracket<Reading>, over: SearchRange['over']): number {
  const isInside = (load: number): boolean => load * NEAR > (met?.load ?? 0);
  const estimates = latest.flatMap(({ ceiling }) => (ceiling !== null && isInside(ceiling) ? ceiling : [])).slice(0, 1);
  const steady = latest.filter(({ verdict }) => verdict === 'met' || verdict === 'slo-missed');
  const isMissSteady = missed?.verdict === 'slo-missed';
  // Behind a full server, latency is flat up to the ceiling, and a line through the two sides would fall short.
  const isQueueing =
    isMissSteady && missed.ceiling !== null && (missed.pressure.tpot ?? 0) <= 1 && isInside(missed.ceiling);
  if (met && isMissSteady && !isQueueing) estimates.push(crossingOf(met, missed, over));
  // A batch that is still filling has the TPOT of the rate that it serves, not of the rate that was sent.
  const { tpot = 0 } = missed?.pressure ?? {};
  if (met && missed?.verdict === 'queue-grew' && tpot > 1 && (missed.ceiling ?? 0) > met.load) {
    estimates.push(crossingOf(met, { ...missed, load: missed.ceiling as number, pressure: { tpot } }, over));
  }
  const lighter = met && steady.findLast(({ load }) => load * NEAR <= met.load);
  if (met && lighter && !isMissSteady) estimates.push(crossingOf(lighter, met, over));
  const heavier = missed && steady.find(({ load }) => load > missed.load);
  if (!met && isMissSteady && heavier && !isQueueing) estimates.push(crossingOf(missed, heavier, over));
  return Math.min(...estimates);
}

/** One hiccup can fail a probe, so a miss that no other backs up is tried again before it bounds the answer. */
function isDoubtful(missed: Reading, probes: readonly Reading[]): boolean {
  const isBacking = (other: Reading): boolean =>
    other !== missed &&
    !hasMet(other) &&
    (other.load <= missed.load * NEAR || (other.ceiling ?? Number.POSITIVE_INFINITY) <= missed.load * NEAR);
  return !missed.isClearMiss && !probes.some(isBacking);
}

function rounded(load: number, over: SearchRange['over'], round: (value: number) => number): number {
  if (over === 'concurrency') return round(load);
  const unit = 10 ** (Math.floor(Math.log10(load)) - 2);
  return Number((round(Number((load / unit).toFixed(6))) * unit).toPrecision(3));
}

function between(
  bracket: Bracket<Reading>,
  probes: readonly Reading[],
  { over, precision, maxLoad }: SearchRange,
): number {
  const { met, missed } = bracket;
  const [low, high] = [met?.load ?? 0, missed?.load ?? Number.POSITIVE_INFINITY];
  const middle =
    met && missed
      ? Math.sqrt(low * high)
      : met
        ? low * (low < HEAVY_LOAD ? MAX_FACTOR : MAX_FACTOR / 2)
        : high / MAX_FACTOR;
  // A load that passed once and then missed is at the edge, and that miss's figures may be a hiccup's.
  const isAtEdge = probes.some((probe) => probe.load === high && hasMet(probe));
  const estimate = isAtEdge ? high : estimateOf(bracket, over);
  const leastWhole = over === 'concurrency' ? 1 : 0;
  // Past the second, each probe that creeps the same way doubles the step, so a bad estimate costs little more than halving.
  const stepFrom = (bound: number, isMet: boolean): number => {
    const isCreeping = (probe: Reading): boolean =>
      hasMet(probe) === isMet && Math.max(probe.load / bound, bound / probe.load) < NEAR;
    const streak = probes.length - 1 - probes.findLastIndex((probe) => !isCreeping(probe));
    return (1 + precision) ** (2 ** Math.max(0, streak - 2));
  };
  const [up, down] = [low * stepFrom(low, true), high / stepFrom(high, false)];
  let next = rounded(middle, over, Math.round);
  if (estimate > low / NEAR && estimate < high * NEAR) {
    if (estimate <= up) next = rounded(Math.min(up, middle), over, Math.floor);
    else if (estimate >= down) next = rounded(Math.max(down, middle), over, Math.ceil);
    else next = rounded(estimate * (1 - AIM_BELOW * precision), over, Math.floor);
  }
  if (!missed) next = Math.min(next, rounded(middle, over, Math.round));
  next = Math.min(maxLoad, high - leastWhole, Math.max(next, low + leastWhole, MIN_RATE));
  return next > low && next < high ? next : Math.min(maxLoad, middle);
}

/** The load to try after these probes, or undefined if the search is over. */
export function nextLoad(probes: readonly Reading[], range: SearchRange): number | undefined {
  const bracket = bracketOf(probes);
  const { met, missed, isConfirmed } = bracket;
  const isAtFloor = missed && !met && (missed.wasIdle || missed.load <= (range.over === 'rate' ? MIN_RATE : 1));
  const isClosed = met && (missed ? isNarrow(met.load, missed.load, range) : met.load >= range.maxLoad);
  // A narrow miss far from any load that met is a surprise, and closing in on a false one would waste the search.
  const isSurprise = missed && missed.load > (met?.load ?? 0) * NEAR;
  if (missed && (isAtFloor || isClosed || isSurprise) && isDoubtful(missed, probes)) return missed.load;
  if (!isAtFloor && !isClosed) return between(bracket, probes, range);
  return isConfirmed ? undefined : met?.load;
}
