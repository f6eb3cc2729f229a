import type { FigureName, Sweep, SweepCurve, SweepPoint } from '../../../experiments/src/index.js';
import { estimateText } from '../../../report/src/index.js';
import type { Flag } from '../command.js';
import { findingText, inFlagTerms, percent, table, wrap } from '../terminal.js';

const COLUMNS: [heading: string, name: FigureName][] = [
  ['Requests/s', 'requestsPerSecond'],
  ['Tokens/s', 'outputTokensPerSecond'],
  ['TTFT p50', 'ttft.p50'],
  ['TTFT p99', 'ttft.p99'],
  ['TPOT p50', 'tpot.p50'],
  ['E2E p50', 'e2e.p50'],
];
const SHARE_COLUMNS: typeof COLUMNS = [
  ['Cached', 'hitRate'],
  ['SLO met', 'sloAttainment'],
  ['Failed', 'errorRate'],
];
const MARKS = { passed: '', pending: 'unfinished', failed: 'FAILED', invalid: '', 'slo-missed': 'SLO missed' };
const KNEE_NOTES: Partial<Record<SweepCurve['knee'], string>> = {
  below: 'The knee is at or below the lightest load',
  above: 'The knee is at or above the heaviest load',
};

function pointsTable({ points }: Sweep): string {
  const shares = SHARE_COLUMNS.filter(([, name]) =>
    points.some(({ figures }) => (name === 'errorRate' ? figures[name]?.mean : figures[name])),
  );
  const rowOf = ({ label, figures, outcome, isKnee, isValid, runs }: SweepPoint): string[] => [
    label || 'as given',
    ...COLUMNS.map(([, name]) => estimateText(figures[name])),
    ...shares.map(([, name]) => percent(figures[name]?.mean)),
    [isKnee && 'knee', runs.length > 0 && !isValid && 'INVALID', MARKS[outcome]].filter(Boolean).join(', '),
  ];
  return table([['Point', ...[...COLUMNS, ...shares].map(([heading]) => heading), ''], ...points.map(rowOf)]);
}

/** Each kind of finding once, in the words of its first point. */
function findingLines({ points }: Sweep, flags: Flag[]): string[] {
  const codes = new Set(points.flatMap(({ findings }) => findings.map(({ code }) => code)));
  return [...codes].flatMap((code) => {
    const [first, ...others] = points.filter(({ findings }) => findings.some((finding) => finding.code === code));
    const finding = first?.findings.find((candidate) => candidate.code === code);
    const where = `${first?.label}${others.length > 0 ? `, and ${others.length} more` : ''}`;
    return finding ? findingText(finding, code === 'simulated' ? '' : where, flags) : [];
  });
}

function errorLines({ points }: Sweep, flags: Flag[]): string[] {
  const labelsByError = new Map<string, string[]>();
  for (const { label, errors, runs } of points) {
    const refusals = runs
      .filter(({ summary }) => summary.outcome === 'failed')
      .flatMap(({ summary }) => Object.keys(summary.failures));
    const all = [...errors, ...(refusals.length > 0 ? [`Requests failed: ${[...new Set(refusals)].join(', ')}.`] : [])];
    for (const error of all) labelsByError.getOrInsert(error, []).push(label || 'the sweep');
  }
  return [...labelsByError].map(([error, labels]) => `! At ${labels.join('; ')}: ${inFlagTerms(error, flags)}`);
}

export function sweepText(sweep: Sweep, flags: Flag[]): string {
  const { repeats, seed, curves } = sweep;
  const spread =
    repeats > 1
      ? `Means of ${repeats} runs, ± their 95% confidence interval.`
      : 'One run a point, so no intervals: raise --repeats.';
  const kneeText = curves.some(({ knee }) => knee === 'found')
    ? ' The knee has the most throughput for its latency.'
    : '';
  const notes = [
    wrap(`Latencies are in ms. ${spread}${kneeText} Seed ${seed}.`, 0),
    ...curves.flatMap(({ knee, label }) => (KNEE_NOTES[knee] ? `${KNEE_NOTES[knee]}${label && ` for ${label}`}.` : [])),
  ];
  const problems = [...errorLines(sweep, flags), ...findingLines(sweep, flags)];
  return [pointsTable(sweep), notes.join('\n'), problems.join('\n')].filter(Boolean).join('\n\n');
}
