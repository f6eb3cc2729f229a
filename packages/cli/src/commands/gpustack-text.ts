import { isRecord } from '../../../core/src/index.js';
import type {
  GpustackExperiment,
  GpustackFigures,
  GpustackPlan,
  GpustackProgress,
  GpustackResult,
  JobRecord,
} from '../../../experiments/src/index.js';
import { gpustackLoadText } from '../../../report/src/index.js';
import { figure, table } from '../terminal.js';

type PlannedRun = GpustackPlan['runs'][number];

const duration = (seconds: number): string =>
  seconds < 120 ? `${figure(seconds, seconds < 10 ? 1 : 0)} s` : `${figure(seconds / 60, 0)} min`;

function settingsText(value: unknown): string {
  if (!isRecord(value)) {
    return typeof value === 'string' ? value : JSON.stringify(value);
  }
  const pairs = Object.entries(value).map(([key, inner]) => {
    const text = settingsText(inner);
    return isRecord(inner) ? `${key}(${text})` : `${key}=${text}`;
  });
  return pairs.join(' ');
}

function runText({ name, model, startSeconds, warmUpRequests, stopModel, benchmarks }: PlannedRun): string {
  const repository = model.huggingface_repo_id ?? model.model_scope_model_id ?? model.local_path;
  const backend = [model.backend, model.backend_version, ...model.backend_parameters].filter(Boolean).join(' ');
  const lines = [
    `Run ${name}`,
    `  deploy   ${repository} (${model.source}) as ${model.name}, within ${duration(startSeconds)}`,
    `  backend  ${backend}`,
    model.env && `  env      ${settingsText(model.env)}`,
    warmUpRequests > 0 && `  warm up  ${warmUpRequests} request(s)`,
    ...benchmarks.map(
      ({ id, request: { profile: _profile, ...request }, deadlineSeconds }) =>
        `  measure  ${id}, within ${duration(deadlineSeconds)}\n           ${settingsText(request)}`,
    ),
    `  then     ${stopModel ? 'scale down' : 'leave it running'}`,
  ];
  return lines.filter(Boolean).join('\n');
}

export function planText({ engine, runs, outputDir }: GpustackPlan): string {
  const count = runs.flatMap((run) => run.benchmarks).length;
  const heading = `${runs.length} run(s) and ${count} benchmark(s), measured by ${engine}, saved to ${outputDir}`;
  return [heading, ...runs.map(runText)].join('\n\n');
}

const statusOf = (job: JobRecord<GpustackResult> | undefined): string =>
  job?.status === 'finished' ? job.result.outcome : (job?.status ?? 'not run');

export function progressText(progress: Exclude<GpustackProgress, { type: 'planned' }>): string {
  switch (progress.type) {
    case 'state-started':
      return `${progress.subject}: ${progress.state} ...`;
    case 'state-ended':
      return `${progress.subject}: ${progress.state} took ${duration(progress.seconds)}`;
    case 'note':
      return `${progress.subject}: ${progress.message}`;
    case 'warning':
      return `Warning: ${progress.message}`;
    case 'request':
      return `${progress.method} ${progress.url}`;
    case 'job-started':
      return `Benchmark ${progress.index + 1}: ${progress.id}`;
    case 'job-reused':
      return `${progress.record.id}: kept from before`;
    case 'job-ended': {
      const { record } = progress;
      const error = record.status === 'failed' ? `. ${record.error}` : '';
      return `${record.id}: ${statusOf(record)} after ${duration(record.durationSeconds)}${error}`;
    }
  }
}

const HEADINGS = [
  'Run / profile',
  'Load',
  'Status',
  'OK',
  'Failed',
  'Req/s',
  'Out tok/s',
  'TTFT',
  'TTFT p99',
  'TPOT',
  'TPOT p99',
  'E2E',
];

function figureCells(figures: GpustackFigures | undefined): string[] {
  if (!figures) return [];
  const { requests, throughput, latencyMs } = figures;
  const { ttft, tpot, e2e } = latencyMs;
  const rest = [
    throughput.requestsPerSecond,
    throughput.outputTokensPerSecond,
    ttft.mean,
    ttft.p99,
    tpot.mean,
    tpot.p99,
    e2e.mean,
  ];
  return [figure(requests.succeeded, 0), figure(requests.failed, 0), ...rest.map((value) => figure(value))];
}

const loadText = (load: number | null, loadType: 'rate' | 'concurrency'): string =>
  load === null ? 'peak' : gpustackLoadText(load, loadType);

/** Each message once, after the benchmarks that it is about. */
function notesText(jobs: JobRecord<GpustackResult>[]): string[] {
  const idsByNote = new Map<string, string[]>();
  for (const job of jobs) {
    for (const note of job.status === 'failed' ? [job.error] : (job.result?.notes ?? [])) {
      idsByNote.getOrInsert(note, []).push(job.id);
    }
  }
  return [...idsByNote].map(([note, ids]) => `${ids.join(', ')}: ${note}`);
}

export function resultsText({ plan, jobs, deployments, outcome }: GpustackExperiment): string {
  const jobsById = new Map(jobs.map((job) => [job.id, job]));
  const planned = plan.runs.flatMap((run) => run.benchmarks);
  const rows = planned.flatMap(({ id, parameters: { run, profile, load, loadType } }) => {
    const job = jobsById.get(id);
    const result = job?.status === 'failed' ? undefined : job?.result;
    const pointRows = (result?.points ?? []).map((point) => {
      const mark = point.load !== null && point.load === result?.recommendedLoad ? 'recommended' : '';
      return ['', loadText(point.load, loadType), mark, ...figureCells(point)];
    });
    return [[`${run} / ${profile}`, loadText(load, loadType), statusOf(job), ...figureCells(result)], ...pointRows];
  });
  const latest = new Map(deployments.map((deployment) => [deployment.model, deployment]));
  const endings = [...latest.values()].map(({ model, end, error }) =>
    end === 'scale-down-failed'
      ? `${model} MAY STILL HOLD GPUS. Scale it down by hand. ${error}`
      : `${model} was ${end.replace('-', ' ')}.`,
  );
  const left = planned.filter(({ id }) => jobsById.get(id)?.status !== 'finished').length;
  const saved =
    jobs.length > 0
      ? ` Results are in ${plan.outputDir}.${left > 0 ? ` --resume runs the ${left} not finished.` : ''}`
      : '';
  const sections = [
    `${table([HEADINGS, ...rows])}\nTimes are in ms, and are means unless marked.`,
    notesText(jobs).join('\n'),
    [...endings, `Outcome: ${outcome}.${saved}`].join('\n'),
  ];
  return sections.filter(Boolean).join('\n\n');
}
