import {
  figure,
  hasTooFewSamples,
  type Metric,
  percent,
  type Slo,
  type Summary,
  verdictClaim,
  whole,
} from '../../../core/src/index.js';
import {
  type Block,
  chartsBlock,
  joined,
  type Page,
  present,
  type Section,
  type Tile,
  type Tone,
} from '../page/page.js';
import type { Wording } from '../wording.js';
import { METRIC_NAMES, type ShownRun } from './run.js';
import { percentileCharts, prefillChart, turnCharts } from './shape-charts.js';
import { timeCharts } from './time-charts.js';

export const timeText = (iso: string): string => `${iso.slice(0, 16).replace('T', ' ')} UTC`;

export const sloText = (slo: Slo): string =>
  joined(...Object.entries(slo).map(([metric, limitMs]) => `${METRIC_NAMES[metric as Metric]} ${limitMs} ms`));

export function loadText({ pacing, plan }: Summary): string {
  if (pacing.kind === 'closed') return `concurrency ${whole(pacing.slots)}`;
  if (pacing.kind === 'timed') return "on the workload's own times";
  return `${Number(pacing.requestsPerSecond.toPrecision(6))} requests/s (${plan.load.arrival ?? 'constant'})`;
}

function verdictOf(summary: Summary): { tone: Tone; headline: string } {
  const { verdict, outcome, requests, slo, partial } = summary;
  const hasFigures = requests.succeeded > 0;
  const sentences = present([
    outcome === 'failed' && 'The run failed.',
    outcome === 'interrupted' && (partial ? 'The run was cut off, so this is part of it.' : 'The run was interrupted.'),
    !hasFigures && 'No measured request succeeded.',
    outcome === 'failed' && hasFigures && summary.errorRate && `Its error rate is ${percent(summary.errorRate)}.`,
    hasFigures && `${verdict.valid ? 'Valid' : 'Invalid'}: the ${verdictClaim(summary)}.`,
    slo && hasFigures && (slo.met ? 'The SLO was met.' : 'The SLO was missed.'),
  ]);
  const tones: Partial<Record<Summary['outcome'], Tone>> = { passed: 'good', interrupted: 'warn' };
  return { tone: (verdict.valid && tones[outcome]) || 'bad', headline: sentences.join(' ') };
}

function tilesOf({ latencyMs, throughput, requests, slo, plan }: Summary): Tile[] {
  const latency = (metric: Metric): Tile | null => {
    const statistics = latencyMs[metric];
    const caveat = statistics && hasTooFewSamples(statistics.count, 99) ? ', few samples' : '';
    return (
      statistics && {
        label: `${METRIC_NAMES[metric]} p50`,
        value: figure(statistics.p50),
        unit: 'ms',
        detail: `p99 ${figure(statistics.p99)} ms${caveat}`,
      }
    );
  };
  return present([
    latency('ttft'),
    latency('itl'),
    latency('e2e'),
    throughput.outputTokensPerSecond !== null && {
      label: 'Output',
      value: whole(throughput.outputTokensPerSecond),
      unit: 'tokens/s',
      detail: `${figure(throughput.requestsPerSecond)} requests/s`,
    },
    {
      label: 'Succeeded',
      value: whole(requests.succeeded),
      unit: 'requests',
      detail: joined(
        `${whole(requests.failed)} failed`,
        requests.unfinished && `${whole(requests.unfinished)} unfinished`,
      ),
    },
    slo && {
      label: 'Within the SLO',
      value: percent(slo.attainment),
      unit: '',
      detail: `needs ${percent(plan.sloAttainment)}`,
    },
  ]);
}

function latencyTable({ latencyMs, plan }: Summary): Block | false {
  const rows = (Object.entries(METRIC_NAMES) as [Metric, string][]).flatMap(([metric, name]) => {
    const statistics = latencyMs[metric];
    if (!statistics) return [];
    const percentiles = ([50, 90, 95, 99] as const).map(
      (rank) => figure(statistics[`p${rank}`]) + (hasTooFewSamples(statistics.count, rank) ? '*' : ''),
    );
    const label = metric === 'firstChunk' ? `Chunk ${plan.firstChunkThreshold}` : name;
    return [[label, figure(statistics.mean), ...percentiles, figure(statistics.max), whole(statistics.count)]];
  });
  const head = ['Latency (ms)', 'mean', 'p50', 'p90', 'p95', 'p99', 'max', 'samples'];
  const caption = rows.flat().some((cell) => cell.endsWith('*')) ? '* Too few samples for this percentile.' : undefined;
  return rows.length > 0 && { kind: 'table', head, rows, caption };
}

function failureTable({ failures, failureSamples }: Summary): Block | false {
  const rows = Object.entries(failures).map(([reason, count]) => [reason, whole(count), failureSamples[reason] ?? '']);
  return rows.length > 0 && { kind: 'table', head: ['Failure', 'requests', 'First message'], rows, alsoText: [2] };
}

function serverFacts({ serverMetrics }: Summary): Block | undefined {
  if (!serverMetrics?.samples) return undefined;
  const { peakQueued, peakRunning, peakKvUse, prefixHitRate, preemptions, speculation } = serverMetrics;
  const facts = present<[string, string]>([
    peakQueued !== null && ['Queued', `${whole(peakQueued)} requests at most`],
    peakRunning !== null && ['Running', `${whole(peakRunning)} requests at most`],
    peakKvUse !== null && ['KV cache', `${percent(peakKvUse)} in use at most`],
    prefixHitRate !== null && ['Prefix hits', `${percent(prefixHitRate)} of prompt tokens`],
    preemptions !== null && ['Preemptions', whole(preemptions)],
    speculation && ['Speculation', `${figure(1 + speculation.acceptedTokens / speculation.drafts)} tokens a step`],
    ['Samples', `${whole(serverMetrics.samples)}, over all phases and all of the server's clients`],
  ]);
  return { kind: 'facts', facts };
}

function factsOf(summary: Summary): Block {
  const { plan, workload, server, tokens, cache, load, window, client, slo, requests, speculation } = summary;
  const { endpoint } = plan;
  const sampling = Object.entries(server.sampling).map(([name, value]) => `${name} ${JSON.stringify(value)}`);
  const facts = present<[string, string]>([
    [
      'Server',
      joined(plan.simulated ? 'the built-in simulator' : endpoint.baseUrl, `${endpoint.api} API`, ...sampling),
    ],
    ['Workload', workload.description],
    [
      'Load',
      joined(
        loadText(summary),
        plan.load.thinkTimeSeconds && `think time ${plan.load.thinkTimeSeconds} s`,
        window && `${figure(load.meanInFlight, 1)} in flight on average`,
        `${whole(load.peakInFlight)} at most`,
      ),
    ],
    window && [
      'Measured',
      joined(
        `${whole(requests.measured)} requests over ${figure((window.toMs - window.fromMs) / 1000, 1)} s`,
        requests.warmup && `${whole(requests.warmup)} more in warm-up and cool-down`,
      ),
    ],
    requests.succeeded && [
      'Tokens',
      joined(
        `${figure(tokens.meanInput, 1)} in and ${figure(tokens.meanOutput, 1)} out on average`,
        tokens.estimated && 'estimated',
      ),
    ],
    requests.succeeded && [
      'Cache hits',
      joined(
        cache.observedHitRate === null ? 'not reported' : `${percent(cache.observedHitRate)} observed`,
        `${percent(cache.expectedHitRate)} planned`,
      ),
    ],
    speculation && ['Speculation', `${figure(speculation.acceptLength)} tokens a step`],
    slo && ['SLO', joined(sloText(plan.slo ?? {}), `goodput ${figure(slo.goodputPerSecond)} requests/s`)],
    client.busyShare !== null && [
      'Client',
      joined(
        `${percent(client.busyShare)} busy`,
        client.scheduleLagMs && `send lag p99 ${figure(client.scheduleLagMs.p99)} ms`,
      ),
    ],
  ]);
  return { kind: 'facts', facts };
}

/** The charts of one run, or of several laid over each other. A lone run has its tables among them. */
export function chartSections(runs: ShownRun[]): Section[] {
  const only = runs.length === 1 ? runs[0]?.summary : undefined;
  const { load, server, client } = timeCharts(runs);
  const bare = runs.filter(({ hasRecords }) => !hasRecords).map(({ name }) => name);
  return [
    { heading: 'Latency', blocks: [chartsBlock(percentileCharts(runs)), only && latencyTable(only)] },
    {
      heading: 'Over time',
      blocks: [
        bare.length > 0 && {
          kind: 'note',
          text: `Only the summary is at hand for ${bare.join(', ')}, and charts over time need the records.`,
        },
        chartsBlock(load),
      ],
    },
    { heading: "The server's own view", blocks: [chartsBlock(server), only && serverFacts(only)] },
    { heading: 'Cache and client', blocks: [chartsBlock([...turnCharts(runs), prefillChart(runs), ...client])] },
  ];
}

export function runPage(run: ShownRun, wording: Wording): Page {
  const { summary } = run;
  const { plan } = summary;
  const notes = summary.verdict.findings.map(({ message }) => wording.finding(message));
  const advice = plan.simulated
    ? "The simulator's own settings are not saved with a run."
    : 'The same seed sends the same text, which the server may still have in its cache. Keys are not saved.';
  return {
    title: `${plan.endpoint.model ?? 'A run'}, ${loadText(summary)}`,
    subtitle: `${summary.workload.description} · ${timeText(summary.startedAt)}`,
    sections: [
      {
        blocks: [
          { kind: 'verdict', ...verdictOf(summary), notes },
          { kind: 'tiles', tiles: tilesOf(summary) },
          failureTable(summary),
        ],
      },
      ...chartSections([run]),
      { heading: 'The run', blocks: [factsOf(summary)] },
      {
        heading: 'Repeat it',
        blocks: [
          { kind: 'code', text: wording.command(summary, run.path) },
          { kind: 'note', text: advice },
          {
            kind: 'code',
            text: JSON.stringify(plan, null, 2),
            foldedAs: 'The whole plan, which --config takes as a file',
          },
        ],
      },
    ],
  };
}
