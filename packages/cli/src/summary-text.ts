import {
  hasTooFewSamples,
  type Manifest,
  type Metric,
  type Statistics,
  type Summary,
  verdictClaim,
  whole,
} from '../../core/src/index.js';
import type { Flag } from './command.js';
import { figure, findingText, percent, table, wrap } from './terminal.js';

const LABEL_WIDTH = 12;
const MAX_TURN_LINES = 12;

export const labelled = (label: string, ...parts: (string | false | 0 | null | undefined)[]): string =>
  label.padEnd(LABEL_WIDTH) + wrap(parts.filter(Boolean).join(', '), LABEL_WIDTH);

export function loadText({
  plan,
  pacing,
  threads,
  shards,
}: Pick<Manifest, 'plan' | 'pacing' | 'threads' | 'shards'>): string {
  const { load } = plan;
  return labelled(
    'Load',
    pacing.kind === 'closed' && `concurrency ${pacing.slots}`,
    pacing.kind === 'rate' && `${pacing.requestsPerSecond} requests/s (${load.arrival ?? 'constant'})`,
    pacing.kind === 'timed' && "on the workload's own times",
    load.numSessions && `${whole(load.numSessions)} conversations`,
    load.durationSeconds && `${load.durationSeconds} s`,
    load.thinkTimeSeconds && `think time ${load.thinkTimeSeconds} s`,
    `warm-up ${load.warmUp}`,
    threads > 1 && `${threads} threads`,
    plan.shard && `shard ${plan.shard.index}/${plan.shard.count}`,
    shards && `merged from ${shards} shard(s)`,
    `seed ${plan.seed}`,
  );
}

/** What is about to be sent, and where. */
export function planText({
  plan,
  pacing,
  workload,
  server,
  threads,
  shards,
}: Omit<Manifest, 'startedAt' | 'findings'>): string {
  const { endpoint } = plan;
  const sampling = Object.entries(server.sampling).map(([name, value]) => `${name} ${JSON.stringify(value)}`);
  const where = plan.simulated ? 'the built-in simulator' : endpoint.baseUrl;
  return [
    labelled('Server', `${endpoint.model ?? 'the model'} at ${where}`, `${endpoint.api} API`, ...sampling),
    labelled('Workload', workload.description),
    loadText({ plan, pacing, threads, shards }),
  ].join('\n');
}

function startText(startAt: string): string {
  const seconds = (Date.parse(startAt) - Date.now()) / 1000;
  return `from ${startAt} (${seconds < 0 ? `${whole(-seconds)} s ago` : `in ${whole(seconds)} s`})`;
}

export function plannedText({ workload, plan }: Pick<Manifest, 'workload' | 'plan'>): string {
  const { plannedRequests, plannedTokens, warmUp } = workload;
  return labelled(
    'Planned',
    plannedRequests === null
      ? 'as many requests as the server answers in the time'
      : `${whole(plannedRequests)} requests`,
    plannedTokens && `${whole(plannedTokens)} tokens`,
    warmUp &&
      `after ${whole(warmUp.requests)} request(s) of ${whole(warmUp.inputTokens)} tokens in all to warm the cache`,
    plan.load.warmUp === 'auto' && 'plus warm-up and cool-down',
    plan.load.maxTotalTokens && `at most ${whole(plan.load.maxTotalTokens)} tokens in all`,
    plan.startAt && startText(plan.startAt),
  );
}

function latencyTable({ latencyMs, plan }: Summary): string {
  const differsFromTtft = (other: Statistics | null): boolean =>
    (other?.p99 ?? 0) > 1.05 * (latencyMs.ttft?.p99 ?? 0) + 1;
  const rows: [string, Metric, boolean][] = [
    ['TTFT', 'ttft', true],
    ['TTFT from due', 'ttftFromDue', differsFromTtft(latencyMs.ttftFromDue)],
    ['First answer', 'firstAnswer', differsFromTtft(latencyMs.firstAnswer)],
    [`Chunk ${plan.firstChunkThreshold}`, 'firstChunk', true],
    ['ITL', 'itl', true],
    ['Chunk gap', 'chunkGap', latencyMs.chunkGap?.count !== latencyMs.itl?.count],
    ['TPOT', 'tpot', true],
    ['E2E', 'e2e', true],
  ];
  const cells = rows.flatMap(([label, metric, isShown]) => {
    const statistics = latencyMs[metric];
    if (!isShown || !statistics) return [];
    const percentiles = ([50, 90, 95, 99] as const).map(
      (rank) => figure(statistics[`p${rank}`]) + (hasTooFewSamples(statistics.count, rank) ? '*' : ' '),
    );
    return [[label, figure(statistics.mean), ...percentiles, figure(statistics.max)]];
  });
  if (cells.length === 0) return '';
  const text = table([['Latency, ms', 'mean', 'p50 ', 'p90 ', 'p95 ', 'p99 ', 'max'], ...cells]);
  return text.includes('*') ? `${text}\n* too few samples` : text;
}

function turnTable({ perTurn }: Summary): string {
  if (perTurn.length < 2) return '';
  const step = Math.ceil(perTurn.length / MAX_TURN_LINES);
  const rows = perTurn
    .filter((_, at) => at % step === 0 || at === perTurn.length - 1)
    .map(({ turn, requests, tokens, cache, latencyMs }) => [
      String(turn),
      whole(requests.succeeded),
      whole(tokens.meanInput),
      percent(cache.expectedHitRate),
      percent(cache.observedHitRate),
      ...[latencyMs.ttft?.p50, latencyMs.ttft?.p99, latencyMs.itl?.p50, latencyMs.e2e?.p50].map((ms) => figure(ms)),
    ]);
  return table([
    ['Turn', 'requests', 'input', 'hits planned', 'observed', 'TTFT p50', 'TTFT p99', 'ITL p50', 'E2E p50'],
    ...rows,
  ]);
}

function figureLines(summary: Summary): string[] {
  const { requests, throughput, tokens, cache, load, slo, client, plan, window, speculation } = summary;
  const limits = Object.entries(plan.slo ?? {}).map(([metric, limitMs]) => `${metric} ${limitMs} ms`);
  const template = tokens.meanTemplate ? ` + ${figure(tokens.meanTemplate, 0)} of template` : '';
  const lines = [
    labelled(
      'Requests',
      `${whole(requests.succeeded)} succeeded`,
      `${whole(requests.failed)} failed`,
      requests.unfinished && `${whole(requests.unfinished)} unfinished`,
      requests.unsentTurns && `${whole(requests.unsentTurns)} later turns never sent`,
      requests.warmup && `${whole(requests.warmup)} in warm-up and cool-down`,
      requests.resends && `${whole(requests.resends)} sent again`,
    ),
    ...Object.entries(summary.failures).map(([reason, count]) =>
      labelled('  failed', `${whole(count)} × ${reason}: ${summary.failureSamples[reason]}`),
    ),
    window &&
      labelled(
        'Throughput',
        `${figure(throughput.requestsPerSecond)} requests/s${summary.pacing.kind === 'closed' ? '' : ` of ${figure(load.offeredRequestsPerSecond)} sent`}`,
        `${whole(throughput.outputTokensPerSecond)} tokens/s out`,
        `${whole(throughput.inputTokensPerSecond)} in`,
        `over ${figure((window.toMs - window.fromMs) / 1000, 1)} s`,
      ),
    window &&
      labelled('In flight', `${figure(load.meanInFlight, 1)} on average`, `${whole(load.peakInFlight)} at most`),
    requests.succeeded > 0 &&
      labelled(
        'Tokens',
        `${figure(tokens.meanInput, 1)} in${tokens.meanPlannedInput ? ` (planned ${figure(tokens.meanPlannedInput, 1)}${template})` : ''}`,
        `${figure(tokens.meanOutput, 1)} out (asked ${figure(tokens.meanPlannedOutput, 1)})`,
        tokens.estimated && 'estimated',
      ),
    requests.succeeded > 0 &&
      labelled(
        'Cache hits',
        cache.observedHitRate === null ? 'not reported' : `${percent(cache.observedHitRate)} observed`,
        `${percent(cache.expectedHitRate)} planned`,
      ),
    speculation && labelled('Speculation', `${figure(speculation.acceptLength)} tokens a step`),
    slo &&
      labelled(
        'SLO',
        `${slo.met ? 'met' : 'MISSED'}: ${percent(slo.attainment)} within ${limits.join(' and ')} (needs ${percent(plan.sloAttainment)})`,
        `goodput ${figure(slo.goodputPerSecond)} requests/s`,
      ),
    client.busyShare !== null &&
      labelled(
        'Client',
        `${percent(client.busyShare)} busy`,
        client.scheduleLagMs && `send lag p50 ${figure(client.scheduleLagMs.p50)} ms`,
        client.firstFrameDelayMs && `read delay p50 ${figure(client.firstFrameDelayMs.p50)} ms`,
      ),
  ];
  return lines.filter((line) => typeof line === 'string');
}

const OUTCOME_NOTES: Record<Summary['outcome'], string> = {
  passed: '',
  invalid: '',
  failed: ' The run FAILED.',
  interrupted: ' The run was interrupted.',
  'slo-missed': ' The SLO was MISSED.',
};

function verdictText(summary: Summary, flags: Flag[]): string {
  const { verdict, outcome } = summary;
  const findings = verdict.findings.map((finding) => findingText(finding, '', flags));
  const judgement = `${verdict.valid ? 'valid' : 'INVALID'}. The ${verdictClaim(summary)}.`;
  return [...findings, `Verdict: ${judgement}${OUTCOME_NOTES[outcome]}`].join('\n');
}

/** The report of one run, with the verdict last. `extra` sections come before it. */
export function summaryText(summary: Summary, flags: Flag[], extra: string[] = []): string {
  const figures = figureLines(summary).join('\n');
  const sections = [planText(summary), latencyTable(summary), turnTable(summary), figures, ...extra];
  return [...sections, verdictText(summary, flags)].filter(Boolean).join('\n\n');
}
