import { figure } from '../../../core/src/index.js';
import type { Axis, Chart, Point, Series } from '../page/chart.js';
import { type Absent, present } from '../page/page.js';
import type { RunProfile, TimeBin } from './profile.js';
import { inPercent, limitsOn, METRIC_NAMES, type ShownRun } from './run.js';
import type { ServerStretch } from './server-view.js';

type Profiled = ShownRun & { profile: RunProfile };
type Line = Omit<Series, 'points'> & { pointsOf(run: Profiled): Point[] };

const MAX_AXIS_SECONDS = 1800;

function bandsOf({ window, plan }: ShownRun['summary'], endMs: number, unitMs: number): Chart['bands'] {
  if (!window) return [{ from: 0, to: endMs / unitMs, label: 'not measured' }];
  return [
    { from: 0, to: window.fromMs / unitMs, label: 'warm-up' },
    { from: window.toMs / unitMs, to: endMs / unitMs, label: plan.load.warmUp === 'auto' ? 'cool-down' : 'drain' },
  ];
}

const perSecond = (amount: number, { fromMs, toMs }: TimeBin): number => (amount * 1000) / (toMs - fromMs);

const overBins =
  (valueIn: (bin: TimeBin, profile: RunProfile) => number | null): Line['pointsOf'] =>
  ({ profile }) =>
    profile.bins.map((bin) => ({ x: (bin.fromMs + bin.toMs) / 2, y: valueIn(bin, profile) }));

const percentileOf = (name: keyof TimeBin['latency'], rank: number): Line['pointsOf'] =>
  overBins(({ latency }) => (latency[name].count > 0 ? (latency[name].percentiles([rank])[0] as number) : null));

const rateOf = (name: 'successes' | 'outputTokens'): Line['pointsOf'] =>
  overBins((bin, { ledger }) => perSecond(Math.max(0, ledger.series[name].between(bin.fromMs, bin.toMs)), bin));

const ofServer =
  (valueIn: (stretch: ServerStretch) => number | null): Line['pointsOf'] =>
  ({ profile }) =>
    profile.server.map((stretch) => ({ x: stretch.atMs, y: valueIn(stretch) }));

const inFlight = overBins(({ fromMs, toMs }, { ledger: { series } }) =>
  Math.max(0, series.starts.meanLevel(fromMs, toMs) - series.ends.meanLevel(fromMs, toMs)),
);

function preemptionsSoFar(run: Profiled): Point[] {
  let total = 0;
  return ofServer(({ preemptions }) => {
    total += preemptions ?? 0;
    return preemptions === null ? null : total;
  })(run);
}

/** The charts on a run's time axis. Of several runs, each chart overlays its first line. */
export function timeCharts(allRuns: ShownRun[]): Record<'load' | 'server' | 'client', (Chart | Absent)[]> {
  const runs = allRuns.filter((run): run is Profiled => run.profile !== undefined);
  const only = allRuns.length === 1 ? runs[0] : undefined;
  const endMs = Math.max(1, ...runs.map(({ profile }) => profile.bins.at(-1)?.toMs ?? 0));
  const [unit, unitMs] = endMs > MAX_AXIS_SECONDS * 1000 ? ['min', 60_000] : ['s', 1000];
  const longestWarmUpMs = Math.max(0, ...runs.map(({ summary }) => summary.window?.fromMs ?? 0));
  const stepSeconds = (only?.profile.bins[0]?.toMs ?? 0) / 1000;

  function chart(title: string, y: Axis, lines: (Line | Absent)[], more: Partial<Chart> = {}): Chart {
    const shown = present(lines);
    const pointsOf = (line: Line, run: Profiled): Point[] =>
      line.pointsOf(run).map(({ x, y }) => ({ x: Math.min(x, endMs) / unitMs, y }));
    const first = shown[0] as Line;
    const series = only
      ? shown.map((line) => ({ name: line.name, color: line.color, style: line.style, points: pointsOf(line, only) }))
      : runs.map((run) => ({ name: run.name, color: allRuns.indexOf(run), points: pointsOf(first, run) }));
    return {
      title: only || shown.length === 1 ? title : `${title}: ${first.name}`,
      x: { label: `Time since the start (${unit})`, max: endMs / unitMs },
      y,
      series,
      bands: only
        ? bandsOf(only.summary, endMs, unitMs)
        : [{ from: 0, to: longestWarmUpMs / unitMs, label: 'longest warm-up' }],
      isOverTime: true,
      ...more,
    };
  }
  const latency = (metric: 'ttft' | 'tpot' | 'e2e'): Chart =>
    chart(
      METRIC_NAMES[metric],
      { label: `${METRIC_NAMES[metric]} (ms)` },
      [
        { name: 'p50', color: 0, pointsOf: percentileOf(metric, 50) },
        { name: 'p99', color: 1, pointsOf: percentileOf(metric, 99) },
      ],
      {
        note: only && `Of the requests started in each ${figure(stepSeconds, stepSeconds < 1 ? 2 : 0)} s`,
        limits: limitsOn(
          metric,
          runs.map(({ summary }) => summary.plan.slo),
        ),
      },
    );
  const hasFailures = runs.some(({ summary }) => summary.requests.failed > 0);
  const failures: Line = { name: 'failed', color: 'bad', pointsOf: overBins((bin) => perSecond(bin.failed, bin)) };
  const perSecondAxis = { label: 'Rate (requests/s)' };
  return {
    load: [
      latency('ttft'),
      latency('tpot'),
      latency('e2e'),
      chart('Output throughput', { label: 'Output (tokens/s)' }, [
        { name: 'tokens received', color: 0, pointsOf: rateOf('outputTokens') },
      ]),
      chart('Requests in flight', { label: 'In flight (requests)' }, [{ name: 'mean', color: 0, pointsOf: inFlight }]),
      chart(only ? 'Requests and failures' : 'Requests', perSecondAxis, [
        { name: 'succeeded', color: 0, pointsOf: rateOf('successes') },
        { name: 'started', color: 'faint', style: 'dashed', pointsOf: overBins((bin) => perSecond(bin.started, bin)) },
        failures,
      ]),
      !only && hasFailures && chart('Failures', perSecondAxis, [failures]),
    ],
    server: [
      chart('Queue and batch', { label: 'At the server (requests)', isWhole: true }, [
        { name: 'queued', color: 1, pointsOf: ofServer(({ peakQueued }) => peakQueued) },
        { name: 'running', color: 0, pointsOf: ofServer(({ peakRunning }) => peakRunning) },
      ]),
      chart('Cache', { label: 'Share (%)', max: 100 }, [
        { name: 'KV cache in use', color: 0, pointsOf: ofServer(({ peakKvUse }) => inPercent(peakKvUse)) },
        { name: 'prefix hits', color: 2, pointsOf: ofServer(({ prefixHitRate }) => inPercent(prefixHitRate)) },
      ]),
      chart('Preemptions', { label: 'Since the start (requests)', isWhole: true }, [
        { name: 'preempted', color: 'bad', pointsOf: preemptionsSoFar },
      ]),
    ],
    client: [
      chart("The client's own lag", { label: 'Delay (ms)' }, [
        { name: 'sending, p99', color: 1, pointsOf: percentileOf('lag', 99) },
        { name: 'sending, p50', color: 0, pointsOf: percentileOf('lag', 50) },
        { name: 'reading the first frame, p99', color: 2, style: 'dashed', pointsOf: percentileOf('readDelay', 99) },
      ]),
    ],
  };
}
