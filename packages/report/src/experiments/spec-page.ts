import { figure } from '../../../core/src/index.js';
import type { SpecSweepRow } from '../../../experiments/src/index.js';
import type { Chart, Point } from '../page/chart.js';
import { type Block, chartsBlock, joined, type Page, present, type Section } from '../page/page.js';
import { nameWithin, type Subject } from '../subjects.js';
import type { Wording } from '../wording.js';
import { counted, groupedNotes, outcomeCell, UNFINISHED } from './notes.js';

type Row = SpecSweepRow & { group: string };

const times = (speedUp: number | null): string => (speedUp === null ? '-' : `${figure(speedUp, 2)}×`);

function groupSection(group: string, rows: Row[], modes: string[]): Section {
  const loads = [...new Set(rows.map(({ concurrency }) => concurrency))].sort((a, b) => a - b);
  const chart = (title: string, label: string, read: (row: Row) => number | null): Chart => ({
    title,
    // Concurrencies are usually doubled, so they are set at even steps.
    x: {
      label: 'Concurrency (requests)',
      min: -0.3,
      max: loads.length - 0.7,
      ticks: loads.map((load, at) => [at, String(load)]),
    },
    y: { label },
    series: modes.map((name, color) => ({
      name,
      color,
      points: loads.map((load, x): Point => {
        const row = rows.find(({ mode, concurrency }) => mode.name === name && concurrency === load);
        return { x, y: row ? read(row) : null, name: `Concurrency ${load}` };
      }),
    })),
  });
  const most = Math.max(...rows.map(({ speedUp }) => speedUp ?? 1));
  const cells = rows
    .toSorted((a, b) => a.concurrency - b.concurrency)
    .map(
      ({
        mode,
        concurrency,
        status,
        speedUp,
        outputTokensPerSecond,
        outputTokensPerSecondStd,
        acceptLength,
        successfulRuns,
      }) => {
        const shown = mode.key === 'baseline' && outputTokensPerSecond ? 1 : speedUp;
        return [
          mode.name,
          String(concurrency),
          { text: times(shown), bar: (shown ?? 0) / most },
          figure(outputTokensPerSecond) +
            (outputTokensPerSecondStd === null ? '' : ` ±${figure(outputTokensPerSecondStd)}`),
          figure(acceptLength),
          String(successfulRuns.length),
          outcomeCell(status === 'partial_failed' ? 'some runs failed' : status),
        ];
      },
    );
  const head = ['Mode', 'Concurrency', 'Speed-up', 'Output (tokens/s)', 'Accepted (tokens a step)', 'Runs', 'Outcome'];
  const speedUps = chart('Speed-up', 'Over the baseline (×)', ({ speedUp }) => speedUp);
  return {
    heading: group,
    blocks: [
      chartsBlock([
        { ...speedUps, limits: [{ at: 1, label: 'no gain' }] },
        chart('Throughput', 'Output (tokens/s)', ({ outputTokensPerSecond }) => outputTokensPerSecond),
      ]),
      { kind: 'table', head, rows: cells, caption: 'Means over the runs, ± their standard deviation.' },
    ],
  };
}

export function specPage(subjects: Subject<'spec-sweep'>[], wording: Wording): Page {
  const rows = subjects.flatMap((subject) =>
    subject.rows.map((row) => ({
      ...row,
      group: nameWithin(subjects, subject, joined(row.workload, row.backend, row.tp !== null && `tp ${row.tp}`)),
    })),
  );
  const groups = [...new Set(rows.map(({ group }) => group))];
  const nameOf = ({ mode, concurrency, group }: Row): string =>
    joined(`${mode.name} at concurrency ${concurrency}`, groups.length > 1 && group);
  const modes = [...new Set(rows.map(({ mode }) => mode.name))];
  const [best] = rows.filter(({ speedUp }) => speedUp !== null).sort((a, b) => (b.speedUp ?? 0) - (a.speedUp ?? 0));
  const failed = rows.filter(({ status }) => status !== 'ok').length;
  const invalid = rows.filter(({ findings }) => findings.some(({ invalidates }) => invalidates)).length;
  const unfinished = subjects.map(({ status }) => UNFINISHED[status]).find(Boolean);
  const notes = rows.flatMap((row) => [
    ...row.failures.map(({ error }) => ({ about: nameOf(row), message: wording.finding(error) })),
    ...row.findings.map(({ code, message }) => ({ about: nameOf(row), key: code, message: wording.finding(message) })),
  ]);
  const verdict: Block = {
    kind: 'verdict',
    tone: failed + invalid > 0 ? 'bad' : unfinished ? 'warn' : 'good',
    headline: present([
      best
        ? `The best speed-up is ${times(best.speedUp)}: ${nameOf(best)}.`
        : 'No speed-up is known: it takes a baseline and another mode.',
      failed && `${counted(failed, 'configuration')} had failures.`,
      invalid && `${counted(invalid, 'configuration')} had an invalid run.`,
      unfinished,
    ]).join(' '),
    notes: groupedNotes(notes, rows.length),
  };
  return {
    title: 'Speculative decoding',
    subtitle: `${subjects.map(({ name }) => name).join(', ')} · ${counted(rows.length, 'configuration')}`,
    sections: [
      { blocks: [verdict] },
      ...groups.map((name) =>
        groupSection(
          name,
          rows.filter(({ group }) => group === name),
          modes,
        ),
      ),
    ],
  };
}
