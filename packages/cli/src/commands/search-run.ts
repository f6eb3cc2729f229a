import type { Probe, ProbeVerdict, Search } from '../../../experiments/src/index.js';
import { runSearch, type SearchOptions } from '../../../experiments/src/index.js';
import type { Flag, Invocation } from '../command.js';
import { type Options, optionsOf } from '../plan-options.js';
import { runSeries } from '../series-run.js';
import { figure, findingText, inFlagTerms, percent, table, wrap } from '../terminal.js';

const VERDICTS: Record<ProbeVerdict, string> = {
  met: 'met the SLO',
  'slo-missed': 'missed the SLO',
  'queue-grew': 'the queue grew',
  'requests-failed': 'requests failed',
  'client-limited': 'the client fell behind',
  'slo-unproven': 'buffering hid the TPOT',
};

const runText = ({ verdict, stoppedEarly }: Probe): string =>
  `${VERDICTS[verdict]}${stoppedEarly ? ', stopped early' : ''}`;

function probesTable({ probes, over, slo }: Search): string {
  const metrics = Object.keys(slo) as (keyof Search['slo'])[];
  const rows = probes.map((probe, index) => {
    const { load, summary, stoppedEarly } = probe;
    return [
      `${index + 1}`,
      `${load}`,
      stoppedEarly ? '-' : percent(summary.slo?.attainment),
      stoppedEarly ? '-' : figure(summary.throughput.requestsPerSecond),
      ...metrics.map((metric) => figure(summary.latencyMs[metric]?.p99)),
      runText(probe),
    ];
  });
  const headings = [over === 'rate' ? 'Rate' : 'Users', 'SLO met', 'Served/s', ...metrics.map((name) => `${name} p99`)];
  return table([['Probe', ...headings, 'Result'], ...rows]);
}

function answerText(search: Search): string {
  const { bracket, limitedBy, over, slo, sloAttainment, isConfirmed, isNarrow, status } = search;
  const unit = over === 'rate' ? 'requests/s' : 'users';
  const goal = `${Object.entries(slo)
    .map(([name, limit]) => `${name} ≤ ${limit} ms`)
    .join(' and ')} for ${percent(sloAttainment)} of requests`;
  const above =
    limitedBy && limitedBy !== 'max-load'
      ? `At ${bracket.missed} ${unit}, ${limitedBy === 'slo-missed' ? 'the server ' : ''}${VERDICTS[limitedBy]}.`
      : '';
  const sentences = [
    bracket.met === null
      ? `No load that was tried met ${goal}.`
      : `Capacity: ${bracket.met} ${unit} met ${goal}, ${isConfirmed ? 'and a second probe confirmed it' : 'in one probe only'}.`,
    above,
    limitedBy === 'max-load' && 'That is --max-load, so the server may take more.',
    limitedBy === 'client-limited' && 'The client was the limit, not the server, which may take more.',
    status !== 'complete' && 'The search did not finish.',
    status === 'complete' &&
      bracket.met !== null &&
      (!isConfirmed || !(isNarrow || limitedBy === 'max-load')) &&
      'The probes ran out: resume with a higher --max-probes.',
  ];
  return wrap(sentences.filter(Boolean).join(' '), 0);
}

function searchText(search: Search, flags: Flag[]): string {
  const { probes, bracket, error } = search;
  const [met, missed] = [bracket.met, bracket.missed].map((load) => probes.findLast((probe) => probe.load === load));
  // A probe that was cut short has findings about that, which say nothing of the answer.
  const doubts =
    missed?.verdict === 'client-limited' || missed?.verdict === 'slo-unproven'
      ? missed.summary.verdict.findings.filter(({ code, invalidates }) => invalidates || code === 'client-tail-delay')
      : [];
  const failures = Object.entries(missed?.verdict === 'requests-failed' ? missed.summary.failureSamples : {});
  const findings =
    met?.summary.verdict.findings ?? missed?.summary.verdict.findings.filter(({ code }) => code === 'simulated') ?? [];
  const lines = [
    ...(error ? [`! ${inFlagTerms(error, flags)}`] : []),
    ...failures.map(([code, message]) => findingText({ code, message }, `at ${missed?.load}`, flags)),
    ...doubts.map((finding) => findingText(finding, `at ${missed?.load}`, flags)),
    ...findings.map((finding) => findingText(finding, finding.code === 'simulated' ? '' : `at ${met?.load}`, flags)),
  ];
  return [probesTable(search), lines.join('\n'), answerText(search)].filter(Boolean).join('\n\n');
}

export async function runSearchCommand(invocation: Invocation): Promise<number> {
  const run = (plan: Options): Promise<Search> => runSearch(plan as unknown as SearchOptions);
  return runSeries({ kind: 'search', run, runText, text: searchText }, await optionsOf(invocation), invocation);
}
