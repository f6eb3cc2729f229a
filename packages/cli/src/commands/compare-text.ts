import type { ComparedPoint, Comparison, ComparisonRow } from '../../../experiments/src/index.js';
import type { Flag } from '../command.js';
import { figure, inFlagTerms, percent, table, wrap } from '../terminal.js';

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

function pointText({ label, repeats, rows, problems }: ComparedPoint, flags: Flag[]): string {
  const cells = rows.map(({ figure: name, baseline, candidate, change: { value, low, high }, verdict }) => {
    const show = name === 'errorRate' ? percent : figure;
    const interval = low === null || high === null ? '-' : `${signed(low)} to ${signed(high)}`;
    return [nameOf(name), show(baseline.mean), show(candidate.mean), signed(value), interval, VERDICTS[verdict]];
  });
  const headings = [
    label,
    `Baseline (${repeats.baseline})`,
    `Candidate (${repeats.candidate})`,
    'Change',
    '95% interval',
    '',
  ];
  return [table([headings, ...cells]), ...problems.map((problem) => `! ${wrap(inFlagTerms(problem, flags), 2)}`)].join(
    '\n',
  );
}

function verdictText({ outcome, points, tolerance }: Comparison): string {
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

export function comparisonText(comparison: Comparison, flags: Flag[]): string {
  const { points, notes } = comparison;
  const isThin = points.some(
    ({ rows, problems }) => problems.length === 0 && rows.some(({ verdict }) => verdict === 'not-judged'),
  );
  const allNotes = [...notes, ...(isThin ? ['A p99 is judged only if it rests on 100 samples in each run.'] : [])];
  const ending = [
    ...allNotes.map((note) => `- ${wrap(inFlagTerms(note, flags), 2)}`),
    wrap(`Verdict: ${verdictText(comparison)}`, 0),
  ];
  return [...points.map((point) => pointText(point, flags)), ending.join('\n')].join('\n\n');
}
