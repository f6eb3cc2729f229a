export interface SearchRange {
  over: 'rate' | 'concurrency';
  /** The widest bracket that ends the search, as a share of its lower end. */
  precision: number;
  maxLoad: number;
}

interface Tried {
  load: number;
  verdict: string;
}

export interface Bracket<Probe> {
  met: Probe | undefined;
  missed: Probe | undefined;
  isConfirmed: boolean;
  /** The last probe of each load, from the lightest up. */
  latest: Probe[];
}

export const hasMet = ({ verdict }: Tried): boolean => verdict === 'met';

/** The last probe of a load speaks for it, and no load counts as met above one that missed. */
export function bracketOf<Probe extends Tried>(probes: readonly Probe[]): Bracket<Probe> {
  const latest = [...new Map(probes.map((probe) => [probe.load, probe])).values()].sort((a, b) => a.load - b.load);
  const missed = latest.find((probe) => !hasMet(probe));
  const met = latest.findLast(({ load }) => load < (missed?.load ?? Number.POSITIVE_INFINITY));
  const isConfirmed = probes.filter((probe) => probe.load === met?.load && hasMet(probe)).length >= 2;
  return { met, missed, isConfirmed, latest };
}

export const isNarrow = (met: number, missed: number, { over, precision }: SearchRange): boolean =>
  missed <= met * (1 + precision) + 1e-9 || (over === 'concurrency' && missed <= met + 1);
