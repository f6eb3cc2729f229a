import { PlanError } from '../../../core/src/index.js';
import { type ComparedPoint, type Comparison, type ComparisonRow, compare } from '../../../experiments/src/index.js';
import type { Block, Cell, Section, Tone } from '../page/page.js';
import type { Subject } from '../subjects.js';
import type { Wording } from '../wording.js';
import { cellsOf, headingsOf, notesOf, verdictText } from './comparison-words.js';

const TONES: Record<Comparison['outcome'], Tone> = { passed: 'good', regressed: 'bad', 'cannot-tell': 'warn' };
const CHANGE_COLUMN = 3;

function toneOf({ verdict, isWorse }: ComparisonRow): Tone | undefined {
  if (verdict === 'regressed' || verdict === 'improved') return isWorse ? 'bad' : 'good';
  return verdict === 'unproven' && isWorse ? 'warn' : undefined;
}

function tableOf(point: ComparedPoint): Block {
  const rows = point.rows.map((row) =>
    cellsOf(row).map((text, column): Cell => (column < CHANGE_COLUMN ? text : { text, tone: toneOf(row) })),
  );
  return { kind: 'table', head: headingsOf(point), rows };
}

async function blocksOf(baseline: Subject, candidate: Subject, wording: Wording): Promise<Block[]> {
  // Folders that were put side by side on purpose are compared even if their workloads differ. A note says so.
  const comparison = await compare(baseline.path, candidate.path, { force: true });
  const { outcome, points } = comparison;
  const problems = points.flatMap(({ label, problems }) =>
    problems.map((problem) => (label ? `${label}: ${problem}` : problem)),
  );
  const notes = [...problems, ...notesOf(comparison)].map(wording.finding);
  return [
    { kind: 'verdict', tone: TONES[outcome], headline: `Verdict: ${verdictText(comparison)}`, notes },
    ...points.map(tableOf),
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
    sections.push({ heading: `Baseline: ${baseline?.name}. Candidate: ${candidate.name}`, blocks });
  }
  return sections;
}
