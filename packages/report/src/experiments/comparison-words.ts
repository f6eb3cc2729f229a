// A comparison's words, the same in the terminal and in a report.
import { figure, percent } from '../../../core/src/index.js';
import type { ComparedPoint, Comparison, ComparisonRow } from '../../../experiments/src/index.js';

const NAMES: Record<string, string> = {
  requestsPerSecond: 'Requests/s',
  outputTokensPerSecond: 'Output tokens/s',
  errorRate: 'Failure rate',
};
const VERDICTS: Record<ComparisonRow['verdict'], string> = {
  regressed: 'REGRESSED',
  improved: 'improved',
  same: '',
  noise: 'within noise',
  unproven: 'too few repeats',
  'not-judged': 'not judged',
};

const nameOf = (name: string): string =>
  NAMES[name] ?? `${name.replace(/^\w+\./, (metric) => `${metric.slice(0, -1).toUpperCase()} `)} ms`;
const signed = (share: number): string => (share > 100 ? '>+10000%' : `${share >= 0 ? '+' : ''}${percent(share)}`);

export const headingsOf = ({ label, repeats }: ComparedPoint): string[] => [
  label,
  `Baseline (${repeats.baseline})`,
  `Candidate (${repeats.candidate})`,
  'Change',
  '95% interval',
  '',
];

export function cellsOf({
  figure: name,
  baseline,
  candidate,
  change: { value, low, high },
  verdict,
}: ComparisonRow): string[] {
  const show = name === 'errorRate' ? percent : figure;
  const interval = low === null || high === null ? '-' : `${signed(low)} to ${signed(high)}`;
  return [nameOf(name), show(baseline.mean), show(candidate.mean), signed(value), interval, VERDICTS[verdict]];
}

export function verdictText({ outcome, points, tolerance }: Comparison): string {
  const worse = (wanted: ComparisonRow['verdict']): number =>
    points.flatMap(({ rows }) => rows).filter(({ verdict, isWorse }) => verdict === wanted && isWorse).length;
  const limit = `the tolerance of ${percent(tolerance)}`;
  if (outcome === 'regressed')
    return `REGRESSED. ${worse('regressed')} figure(s) are worse by more than both the noise and ${limit}.`;
  if (outcome === 'passed') {
    const doubt =
      worse('noise') > 0
        ? ` ${worse('noise')} figure(s) are beyond ${limit} but within the noise: more repeats would settle them.`
        : '';
    return `no regression.${doubt || ` No judged figure is worse by more than ${limit}.`}`;
  }
  return worse('unproven') > 0
    ? `cannot tell. ${worse('unproven')} figure(s) are worse by more than ${limit}, but telling that from noise takes three runs a side: use sweep --repeats 3.`
    : 'cannot tell, since some runs are invalid or missing.';
}

export function notesOf({ points, notes }: Comparison): string[] {
  const isThin = points.some(
    ({ rows, problems }) => problems.length === 0 && rows.some(({ verdict }) => verdict === 'not-judged'),
  );
  return [...notes, ...(isThin ? ['A p99 is judged only if it rests on 100 samples in each run.'] : [])];
}
