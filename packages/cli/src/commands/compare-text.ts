import type { ComparedPoint, Comparison } from '../../../experiments/src/index.js';
import { cellsOf, headingsOf, notesOf, verdictText } from '../../../report/src/index.js';
import type { Flag } from '../command.js';
import { inFlagTerms, table, wrap } from '../terminal.js';

function pointText(point: ComparedPoint, flags: Flag[]): string {
  const problems = point.problems.map((problem) => `! ${wrap(inFlagTerms(problem, flags), 2)}`);
  return [table([headingsOf(point), ...point.rows.map(cellsOf)]), ...problems].join('\n');
}

export function comparisonText(comparison: Comparison, flags: Flag[]): string {
  const ending = [
    ...notesOf(comparison).map((note) => `- ${wrap(inFlagTerms(note, flags), 2)}`),
    wrap(`Verdict: ${verdictText(comparison)}`, 0),
  ];
  return [...comparison.points.map((point) => pointText(point, flags)), ending.join('\n')].join('\n\n');
}
