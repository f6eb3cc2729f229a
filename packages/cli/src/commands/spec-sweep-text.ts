import { isRecord } from '../../../core/src/basics.js';
import { distinct } from '../../../core/src/index.js';
import type {
  JobRecord,
  SpecJobParameters,
  SpecJobResult,
  SpecSweep,
  SpecSweepDryRun,
  SpecSweepRow,
} from '../../../experiments/src/index.js';
import { commandText } from '../../../experiments/src/index.js';
import type { Flag } from '../command.js';
import { figure, inFlagTerms, table, wrap } from '../terminal.js';

const ascending = <Value extends number | null>(values: Value[]): Value[] =>
  distinct(values).sort((a, b) => (a ?? 0) - (b ?? 0));

const countsText = ({ measuredSamples, measuredTurns, warmUpTurns, warmDownTurns }: SpecJobParameters): string =>
  `${measuredSamples} samples, ${measuredTurns} turns (warm-up ${warmUpTurns}, warm-down ${warmDownTurns})`;

export function jobText(job: JobRecord<SpecJobResult>): string {
  if (job.status === 'failed') return `${job.id} failed: ${job.error}`;
  if (job.status === 'interrupted') return `${job.id} was interrupted`;
  const { outputTokensPerSecond, wallSeconds, acceptLength, verifySteps } = job.result;
  const speculation =
    acceptLength === null ? '' : `, acceptance length ${figure(acceptLength, 3)}, ${verifySteps} verify steps`;
  const speed = `${figure(outputTokensPerSecond, 2)} tok/s in ${figure(wallSeconds, 1)} s`;
  return `${job.id}: ${countsText(job.parameters as SpecJobParameters)}, ${speed}${speculation}`;
}

export function dryRunText({ jobs }: SpecSweepDryRun): string {
  const lines = jobs.flatMap(({ id, parameters, command, env = {} }) => {
    const variables = Object.entries(env).map(([name, value]) => `${name}=${value}`);
    return [`# ${id}: ${countsText(parameters)}`, ...(command ? [[...variables, commandText(command)].join(' ')] : [])];
  });
  return lines.join('\n');
}

function settingsLines(settings: Record<string, unknown>, prefix = ''): string[] {
  return Object.entries(settings).flatMap(([key, value]) => {
    if (isRecord(value)) return settingsLines(value, `${prefix}${key}.`);
    const text = Array.isArray(value) ? value.join(prefix && !key.endsWith('Sizes') ? ' ' : ',') : value;
    return value === undefined ? [] : [`${prefix}${key}=${text}`];
  });
}

function backendTables(rows: SpecSweepRow[]): string[] {
  const concurrencies = ascending(rows.map(({ concurrency }) => concurrency));
  function tableOf(title: string, modeKey: string, metric: keyof SpecSweepRow, decimals: number): string {
    const body = ascending(rows.map(({ tp }) => tp)).map((tp) => {
      const cells = concurrencies.map((concurrency) => {
        const row = rows.find((one) => one.mode.key === modeKey && one.tp === tp && one.concurrency === concurrency);
        const value = row?.[metric];
        const mark = row?.findings.some(({ invalidates }) => invalidates) ? ' (invalid)' : '';
        return typeof value === 'number' ? figure(value, decimals) + mark : 'N/A';
      });
      return [String(tp ?? 'N/A'), ...cells];
    });
    const [head = '', ...lines] = table([['tp\\conc', ...concurrencies.map(String)], ...body]).split('\n');
    return [title, head, '-'.repeat(head.length), ...lines].join('\n');
  }
  const modes = new Map(rows.filter(({ mode }) => mode.key !== 'baseline').map(({ mode }) => [mode.key, mode.name]));
  return [
    tableOf('Baseline: output tok/s', 'baseline', 'outputTokensPerSecond', 2),
    ...[...modes].flatMap(([key, name]) => [
      tableOf(`${name}: output tok/s`, key, 'outputTokensPerSecond', 2),
      tableOf(`${name}: speed-up`, key, 'speedUp', 3),
      tableOf(`${name}: acceptance length`, key, 'acceptLength', 3),
    ]),
  ];
}

function workloadText(rows: SpecSweepRow[], flags: Flag[]): string[] {
  const failures = rows.flatMap(({ mode, tp, concurrency, status, failures: runs }) =>
    runs.map(
      ({ run, error }) =>
        `${status}: ${mode.key} tp=${tp ?? 'N/A'} concurrency=${concurrency} run=${run} ${error.split('\n')[0]?.replace(' Its log ends:', '')}`,
    ),
  );
  const findings = distinct(rows.flatMap((row) => row.findings.map(({ message }) => message)));
  const notes = [...failures, ...findings].map((note) => `- ${wrap(inFlagTerms(note, flags), 2)}`);
  const tables = distinct(rows.map(({ backend }) => backend)).flatMap((backend) => [
    `Backend: ${backend ?? 'N/A'}`,
    ...backendTables(rows.filter((row) => row.backend === backend)),
  ]);
  return [...(notes.length > 0 ? [notes.join('\n')] : []), ...tables];
}

export function specSweepText({ settings, rows, status }: SpecSweep, flags: Flag[]): string {
  const workloads = distinct(rows.map(({ workload }) => workload)).flatMap((workload) => [
    `== ${workload} ==`,
    ...workloadText(
      rows.filter((row) => row.workload === workload),
      flags,
    ),
  ]);
  const partial = status === 'complete' ? [] : ['The sweep did not reach its end. These are the jobs that did.'];
  return [settingsLines(settings).join('\n'), ...partial, ...workloads].join('\n\n');
}
