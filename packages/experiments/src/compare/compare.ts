import { z } from 'zod';
import { checkOptions, hasTooFewSamples, type Metric, meanOf, type Summary } from '../../../core/src/index.js';
import { type FigureName, figureOf } from '../figures.js';
import { alphaForMany, type Difference, differenceOf, type Estimate, marginOf } from '../statistics.js';
import { type Pair, pairUp } from './pairs.js';
import { readSide, type Side } from './sides.js';

export interface CompareOptions {
  /** The share by which a figure may worsen. Default 0.05. */
  tolerance?: number | undefined;
  /** Compares runs of different workloads. */
  force?: boolean | undefined;
}

/**
 * `same`: within the tolerance. `noise`: beyond it, but not beyond the noise. `unproven`: beyond it, with too few
 * repeats to know the noise. `not-judged`: a run is invalid, or a percentile rests on too few requests.
 */
export type RowVerdict = 'regressed' | 'improved' | 'same' | 'noise' | 'unproven' | 'not-judged';

export interface ComparisonRow {
  figure: FigureName;
  baseline: Estimate;
  candidate: Estimate;
  /** As a share of the baseline; for `errorRate`, the plain difference. The interval is null under three repeats. */
  change: { value: number; low: number | null; high: number | null };
  isWorse: boolean;
  verdict: RowVerdict;
}

export interface ComparedPoint {
  /** Empty for two plain runs. */
  label: string;
  repeats: { baseline: number; candidate: number };
  /** Why the point is not judged. */
  problems: string[];
  rows: ComparisonRow[];
}

export interface Comparison {
  kind: 'comparison';
  outcome: 'passed' | 'regressed' | 'cannot-tell';
  tolerance: number;
  points: ComparedPoint[];
  notes: string[];
}

const MIN_REPEATS = 3;
const THROUGHPUT: FigureName[] = ['requestsPerSecond', 'outputTokensPerSecond'];
const LATENCY: FigureName[] = ['ttft.p50', 'ttft.p99', 'tpot.p50', 'tpot.p99', 'itl.p99', 'e2e.p50', 'e2e.p99'];
/** Findings that move a side's figures without making it invalid. */
const SKEWING = ['cache-above-plan', 'short-replies', 'long-replies', 'input-length', 'server-overloaded'];

const optionsSchema = z.strictObject({
  tolerance: z.number().min(0).lt(1, 'is a share: 0.05 is 5%').default(0.05),
  force: z.boolean().default(false),
});

type Measured = Pick<ComparisonRow, 'figure' | 'baseline' | 'candidate'> & { isJudged: boolean; noise?: Difference };

function restsOnEnough(figure: FigureName, summaries: Summary[]): boolean {
  const [metric, statistic] = figure.split('.');
  return (
    statistic !== 'p99' ||
    summaries.every(({ latencyMs }) => !hasTooFewSamples(latencyMs[metric as Metric]?.count ?? 0, 99))
  );
}

function noiseOf(figure: FigureName, before: number[], after: number[], summaries: Summary[]): Difference {
  // Speeds change by factors, so they are compared as logarithms.
  if (figure !== 'errorRate') return differenceOf(before.map(Math.log), after.map(Math.log));
  // Runs that happen to fail equally often are no steadier than counting allows.
  const share = meanOf([...before, ...after]);
  return differenceOf(
    before,
    after,
    (share * (1 - share)) / meanOf(summaries.map(({ requests }) => requests.measured)),
  );
}

function measure(pair: Pair, figure: FigureName): Measured[] {
  const [baseline, candidate] = [figureOf(pair.baseline.summaries, figure), figureOf(pair.candidate.summaries, figure)];
  if (!baseline || !candidate) return [];
  if (figure !== 'errorRate' && [...baseline.samples, ...candidate.samples].includes(0)) return [];
  const summaries = [...pair.baseline.summaries, ...pair.candidate.summaries];
  const isJudged =
    pair.baseline.problems.length + pair.candidate.problems.length === 0 && restsOnEnough(figure, summaries);
  const hasRepeats = Math.min(baseline.samples.length, candidate.samples.length) >= MIN_REPEATS;
  const noise = isJudged && hasRepeats ? noiseOf(figure, baseline.samples, candidate.samples, summaries) : undefined;
  return [{ figure, baseline, candidate, isJudged, noise }];
}

function judge({ isJudged, noise, ...row }: Measured, tolerance: number, alpha: number): ComparisonRow {
  const { figure, baseline, candidate } = row;
  const isAbsolute = figure === 'errorRate';
  const asChange = isAbsolute ? (value: number): number => value : Math.expm1;
  const value = noise ? asChange(noise.value) : (candidate.mean - baseline.mean) / (isAbsolute ? 1 : baseline.mean);
  const margin = noise ? marginOf(noise, alpha) : 0;
  const [low, high] = noise ? [asChange(noise.value - margin), asChange(noise.value + margin)] : [null, null];
  const isWorse = THROUGHPUT.includes(figure) ? value < 0 : value > 0;

  function verdictOf(): RowVerdict {
    if (!isJudged) return 'not-judged';
    if (Math.abs(value) <= tolerance * (isAbsolute ? baseline.mean : 1) + 1e-12) return 'same';
    if (!noise) return 'unproven';
    if (Math.abs(noise.value) <= margin) return 'noise';
    return isWorse ? 'regressed' : 'improved';
  }
  return { ...row, change: { value, low, high }, isWorse, verdict: verdictOf() };
}

function skewsOf({ baseline, candidate }: Pair): string[] {
  return Object.entries({ baseline, candidate }).flatMap(([side, { label, summaries }]) => {
    const findings = summaries.flatMap(({ verdict }) => verdict.findings);
    const found = SKEWING.flatMap((code) => findings.find((finding) => finding.code === code) ?? []);
    return found.map(({ message }) => `In the ${side}${label && ` at ${label}`}: ${message}`);
  });
}

function simulationNote(pairs: Pair[]): string[] {
  const summaries = pairs.flatMap(({ baseline, candidate }) => [...baseline.summaries, ...candidate.summaries]);
  const finding = summaries.flatMap(({ verdict }) => verdict.findings).find(({ code }) => code === 'simulated');
  return finding ? [finding.message] : [];
}

function outcomeOf(points: ComparedPoint[]): Comparison['outcome'] {
  const rows = points.flatMap((point) => point.rows);
  if (rows.some(({ verdict }) => verdict === 'regressed')) return 'regressed';
  const isUnproven = rows.some(({ verdict, isWorse }) => verdict === 'unproven' && isWorse);
  return isUnproven || points.some(({ problems }) => problems.length > 0) ? 'cannot-tell' : 'passed';
}

/** Says whether `candidate` is worse than `baseline` by more than both the noise and the tolerance. */
export async function compare(baseline: Side, candidate: Side, options: CompareOptions = {}): Promise<Comparison> {
  const { tolerance, force } = checkOptions(optionsSchema, options);
  const { pairs, notes } = pairUp(await readSide(baseline), await readSide(candidate), force);
  const figures: FigureName[] = [...LATENCY, ...THROUGHPUT, 'errorRate'];
  const measured = pairs.map((pair) => ({ pair, rows: figures.flatMap((figure) => measure(pair, figure)) }));
  const alpha = alphaForMany(measured.flatMap(({ rows }) => rows.flatMap(({ noise }) => noise ?? [])));
  const points = measured.map(({ pair, rows }) => ({
    label: [...new Set([pair.baseline.label, pair.candidate.label])].filter(Boolean).join(' against '),
    repeats: { baseline: pair.baseline.summaries.length, candidate: pair.candidate.summaries.length },
    problems: [
      ...pair.baseline.problems.slice(0, 1).map((problem) => `Baseline: ${problem}`),
      ...pair.candidate.problems.slice(0, 1).map((problem) => `Candidate: ${problem}`),
    ],
    rows: rows.map((row) => judge(row, tolerance, alpha)),
  }));
  return {
    kind: 'comparison',
    outcome: outcomeOf(points),
    tolerance,
    points,
    notes: [...notes, ...simulationNote(pairs), ...pairs.flatMap(skewsOf)],
  };
}
