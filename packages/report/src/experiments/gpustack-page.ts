import { distinct, figure } from '../../../core/src/index.js';
import type { GpustackFigures, GpustackJobParameters } from '../../../experiments/src/index.js';
import type { Chart } from '../page/chart.js';
import { type Block, chartsBlock, joined, type Page, present, type Section } from '../page/page.js';
import { nameWithin, type Subject } from '../subjects.js';
import type { Wording } from '../wording.js';
import { counted, gpustackLoadText, groupedNotes, outcomeCell, UNFINISHED } from './notes.js';

/** One load of one benchmark. A profile that chooses its own loads has several. */
export interface GpustackRow extends GpustackJobParameters {
  outcome: string;
  isRecommended: boolean;
  figures: GpustackFigures | undefined;
}

export function gpustackRows(subjects: Subject<'gpustack'>[]): GpustackRow[] {
  return subjects.flatMap((subject) =>
    subject.experiment.jobs.flatMap((job): GpustackRow[] => {
      const parameters = job.parameters as GpustackJobParameters;
      const result = job.status === 'failed' ? undefined : job.result;
      const outcome = job.status === 'finished' ? job.result.outcome : job.status;
      const row = { ...parameters, run: nameWithin(subjects, subject, parameters.run), outcome };
      if (!result?.points.length) return [{ ...row, isRecommended: false, figures: result }];
      return result.points.map(({ load, ...figures }) => ({
        ...row,
        load,
        isRecommended: load !== null && load === result.recommendedLoad,
        figures,
      }));
    }),
  );
}

const loadText = ({ load, loadType }: GpustackRow): string => (load === null ? '-' : gpustackLoadText(load, loadType));

const rankOf = ({ load }: GpustackRow): number => (load !== null && load > 0 ? load : Number.MAX_VALUE);

function profileSection(profile: string, rows: GpustackRow[], runs: string[]): Section {
  const byLoad = rows.toSorted((a, b) => rankOf(a) - rankOf(b));
  const chart = (metric: 'ttft' | 'tpot'): Chart => ({
    title: `Mean ${metric.toUpperCase()} against throughput`,
    x: { label: 'Output of all users (tokens/s)' },
    y: { label: `${metric.toUpperCase()} (ms)` },
    isScatter: true,
    series: runs.map((name, color) => ({
      name,
      color,
      points: byLoad.flatMap((row) => {
        const [x, y] = [row.figures?.throughput.outputTokensPerSecond, row.figures?.latencyMs[metric].mean];
        if (row.run !== name || typeof x !== 'number' || typeof y !== 'number') return [];
        const isDoubtful = row.outcome !== 'passed' && row.outcome !== 'slo-missed';
        return {
          x,
          y,
          name: loadText(row),
          label: loadText(row),
          mark: isDoubtful ? 'cross' : row.isRecommended ? 'ring' : undefined,
        };
      }),
    })),
  });
  const most = Math.max(1e-9, ...rows.map(({ figures }) => figures?.throughput.outputTokensPerSecond ?? 0));
  const cells = byLoad.map((row) => {
    const { requests, throughput, latencyMs } = row.figures ?? {};
    const output = throughput?.outputTokensPerSecond;
    const rest = [
      throughput?.requestsPerSecond,
      latencyMs?.ttft.mean,
      latencyMs?.ttft.p99,
      latencyMs?.tpot.mean,
      latencyMs?.tpot.p99,
      latencyMs?.e2e.mean,
    ];
    return [
      row.run,
      joined(loadText(row), row.isRecommended && 'recommended'),
      outcomeCell(row.outcome),
      { text: figure(output), bar: (output ?? 0) / most },
      ...rest.map((value) => figure(value)),
      figure(requests?.succeeded, 0),
      figure(requests?.failed, 0),
    ];
  });
  const head = [
    'Run',
    'Load',
    'Outcome',
    'Output (tokens/s)',
    'Requests/s',
    'TTFT mean (ms)',
    'TTFT p99 (ms)',
    'TPOT mean (ms)',
    'TPOT p99 (ms)',
    'E2E mean (ms)',
    'Succeeded',
    'Failed',
  ];
  const charts = chartsBlock([chart('ttft'), chart('tpot')]);
  const key =
    'A point is labelled with its load. A ring is a recommended load, and a cross a benchmark that failed or is invalid.';
  return {
    heading: `Profile: ${profile}`,
    blocks: [charts && { ...charts, key }, { kind: 'table', head, rows: cells, textColumns: 3 }],
  };
}

export function gpustackPage(subjects: Subject<'gpustack'>[], wording: Wording): Page {
  const rows = gpustackRows(subjects);
  const jobs = subjects.flatMap((subject) =>
    subject.experiment.jobs.map((job) => ({ ...job, id: nameWithin(subjects, subject, job.id) })),
  );
  const results = jobs.flatMap((job) => (job.status === 'finished' ? job.result : []));
  const passed = results.filter(({ outcome }) => outcome === 'passed').length;
  const unfinished = subjects.map(({ experiment }) => UNFINISHED[experiment.status]).find(Boolean);
  const notes = jobs.flatMap((job) =>
    (job.status === 'failed' ? [job.error] : (job.result?.notes ?? [])).map((note) => ({
      about: job.id,
      message: wording.finding(note),
    })),
  );
  const verdict: Block = {
    kind: 'verdict',
    tone: passed < jobs.length ? 'bad' : unfinished ? 'warn' : 'good',
    headline: present([`${passed} of ${counted(jobs.length, 'benchmark')} passed.`, unfinished]).join(' '),
    notes: groupedNotes(notes, jobs.length),
  };

  const engines = distinct(
    results.map(({ engine }) =>
      engine === 'gpustack' ? "measured by GPUStack's own benchmark" : 'measured by turnpace',
    ),
  );
  const runs = distinct(rows.map(({ run }) => run));
  return {
    title: 'GPUStack benchmarks',
    subtitle: [
      ...subjects.map(({ name }) => name),
      ...engines,
      ...distinct(present(results.map(({ gpus }) => gpus))),
    ].join(' · '),
    sections: [
      { blocks: [verdict] },
      ...distinct(rows.map(({ profile }) => profile)).map((name) =>
        profileSection(
          name,
          rows.filter(({ profile }) => profile === name),
          runs,
        ),
      ),
    ],
  };
}
