import { figure } from '../../../core/src/index.js';
import { counted, groupedNotes, outcomeCell } from '../experiments/notes.js';
import type { Block, Page, Section } from '../page/page.js';
import type { Wording } from '../wording.js';
import type { ShownRun } from './run.js';
import { chartSections, loadText } from './run-page.js';

const MAX_NAMES_IN_TITLE = 3;

function runTable(runs: ShownRun[]): Block {
  const rows = runs.map(({ name, summary }) => {
    const { latencyMs, throughput, requests } = summary;
    const figures = [
      latencyMs.ttft?.p50,
      latencyMs.ttft?.p99,
      latencyMs.itl?.p50,
      latencyMs.e2e?.p50,
      throughput.outputTokensPerSecond,
    ];
    const counts = [requests.succeeded, requests.failed].map((count) => figure(count, 0));
    return [name, outcomeCell(summary.outcome), loadText(summary), ...figures.map((value) => figure(value)), ...counts];
  });
  const head = [
    'Run',
    'Outcome',
    'Load',
    'TTFT p50 (ms)',
    'TTFT p99 (ms)',
    'ITL p50 (ms)',
    'E2E p50 (ms)',
    'Output (tokens/s)',
    'Succeeded',
    'Failed',
  ];
  return { kind: 'table', head, rows, textColumns: 3 };
}

/** Several runs on shared charts. */
export function overlayPage(runs: ShownRun[], comparisons: Section[], wording: Wording): Page {
  const distinct = (textOf: (run: ShownRun) => string | undefined): string => [...new Set(runs.map(textOf))].join('; ');
  const invalid = runs.filter(({ summary }) => !summary.verdict.valid).length;
  const passed = runs.filter(({ summary }) => summary.outcome === 'passed').length;
  const findings = runs.flatMap(({ name, summary }) =>
    summary.verdict.findings.map(({ code, message }) => ({
      about: name,
      key: code,
      message: wording.finding(message),
    })),
  );
  const verdict: Block = {
    kind: 'verdict',
    tone: passed === runs.length ? 'good' : 'bad',
    headline: `${passed} of ${counted(runs.length, 'run')} passed. ${invalid > 0 ? `${invalid} invalid.` : 'Each is valid.'}`,
    notes: groupedNotes(findings, runs.length),
  };
  return {
    title:
      runs.length > MAX_NAMES_IN_TITLE ? counted(runs.length, 'run') : runs.map(({ name }) => name).join(' against '),
    subtitle: `${distinct(({ summary }) => summary.plan.endpoint.model)} · ${distinct(({ summary }) => summary.workload.description)}`,
    sections: [
      { blocks: [verdict, runTable(runs)] },
      ...comparisons,
      ...chartSections(runs),
      {
        heading: 'Repeat them',
        blocks: runs.flatMap(({ name, summary, path }): Block[] => [
          { kind: 'note', text: name },
          { kind: 'code', text: wording.command(summary, path) },
        ]),
      },
    ],
  };
}
