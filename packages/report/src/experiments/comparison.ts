import { PlanError } from '../../../core/src/index.js';
import { type ComparedPoint, type Comparison, type ComparisonRow, compare } from '../../../experiments/src/index.js';
import { figure, percent } from '../figures.js';
import { type Block, type Cell, present, type Section, type Tone } from '../page/page.js';
import { METRIC_NAMES } from '../run/run.js';
import type { Subject } from '../subjects.js';
import type { Wording } from '../wording.js';

const OUTCOMES: Record<Comparison['outcome'], [Tone, string]> = {
  passed: ['good', 'No figure regressed.'],
  regressed: ['bad', 'Regressed, by more than the noise and the tolerance.'],
  'cannot-tell': ['warn', 'Cannot tell whether it regressed.'],
};
const NAMES: Record<string, string> = {
  ...METRIC_NAMES,
  requestsPerSecond: 'Requests/s',
  outputTokensPerSecond: 'Output (tokens/s)',
  errorRate: 'Errors',
};

function nameOf(name: string, latencyUnit = ''): string {
  const [metric = '', statistic] = name.split('.');
  return `${NAMES[metric] ?? metric}${statistic ? ` ${statistic}${latencyUnit}` : ''}`;
}

const signed = (share: number): string =>
  percent(share)
    .replace(/^-(?=0\.0%)/, '')
    .replace(/^(?=\d)(?!0\.0%)/, '+');

function toned(text: string, { verdict, isWorse }: ComparisonRow): Cell {
  const tones: Partial<Record<ComparisonRow['verdict'], Tone | undefined>> = {
    regressed: 'bad',
    improved: 'good',
    unproven: isWorse ? 'warn' : undefined,
  };
  return { text, tone: tones[verdict] };
}

const verdictText = ({ verdict, isWorse }: ComparisonRow): string =>
  verdict === 'unproven' ? `${isWorse ? 'worse' : 'better'}, unproven` : verdict.replace('-', ' ');

function pointTable({ rows }: ComparedPoint, names: string[]): Block & { kind: 'table' } {
  const cells = rows.map((row) => {
    const { value, low, high } = row.change;
    const shown = row.figure === 'errorRate' ? percent : figure;
    const interval = low !== null && high !== null ? ` (${signed(low)} to ${signed(high)})` : '';
    const change = toned(signed(value) + interval, row);
    return [
      nameOf(row.figure, ' (ms)'),
      shown(row.baseline.mean),
      shown(row.candidate.mean),
      change,
      toned(verdictText(row), row),
    ];
  });
  return { kind: 'table', head: ['Figure', ...names, 'Change', 'Verdict'], rows: cells };
}

/** Many points get a row each, with only the changes. */
function changeTable(points: ComparedPoint[]): Block & { kind: 'table' } {
  const figures = [...new Set(points.flatMap(({ rows }) => rows.map((row) => row.figure)))];
  const cellOf = (row: ComparisonRow | undefined): Cell =>
    row
      ? toned(`${signed(row.change.value)}${row.verdict === 'same' ? '' : ` ${row.verdict.replace('-', ' ')}`}`, row)
      : '-';
  const rows = points.map(({ label, rows }) => [
    label,
    ...figures.map((name) => cellOf(rows.find((row) => row.figure === name))),
  ]);
  return { kind: 'table', head: ['Point', ...figures.map((name) => nameOf(name))], rows };
}

async function blocksOf(baseline: Subject, candidate: Subject, wording: Wording): Promise<Block[]> {
  // Folders that were put side by side on purpose are compared even if their workloads differ. A note says so.
  const { outcome, points, notes, tolerance } = await compare(baseline.path, candidate.path, { force: true });
  const [tone, headline] = OUTCOMES[outcome];
  const problems = points.flatMap(({ label, problems }) =>
    problems.map((problem) => present([label, problem]).join(': ')),
  );
  const table =
    points.length === 1 ? pointTable(points[0] as ComparedPoint, [baseline.name, candidate.name]) : changeTable(points);
  const caption = `The tolerance is ${percent(tolerance)}. A larger change is unproven with under three repeats on a side, and is not judged if a run is invalid or a percentile has too few samples.`;
  return [
    { kind: 'verdict', tone, headline, notes: [...problems, ...notes].map(wording.finding) },
    { ...table, caption },
  ];
}

/** Each subject against the first. */
export async function comparisonSections([baseline, ...candidates]: Subject[], wording: Wording): Promise<Section[]> {
  const sections: Section[] = [];
  for (const candidate of candidates) {
    const blocks = await blocksOf(baseline as Subject, candidate, wording).catch((error): Block[] => {
      if (!(error instanceof PlanError)) throw error;
      return [{ kind: 'note', text: `These cannot be compared. ${wording.finding(error.message)}` }];
    });
    sections.push({ heading: `From ${baseline?.name} to ${candidate.name}`, blocks });
  }
  return sections;
}
