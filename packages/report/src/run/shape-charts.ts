import { figure, type Metric, type Summary } from '../../../core/src/index.js';
import type { Axis, Chart, Point, Series } from '../page/chart.js';
import { inPercent, limitsOn, METRIC_NAMES, type ShownRun } from './run.js';

type Turn = Summary['perTurn'][number];

const STEPS_PER_NINE = 24;
const MAX_NINES = 4;

/** Each nine takes the same room, so that the tail can be seen: p90 is 1 and p99 is 2. */
const ninesOf = (percentile: number): number => -Math.log10(1 - percentile / 100);
const PERCENTILE_TICKS = [0, 50, 90, 99, 99.9, 99.99];

/** A curve ends where its samples do: 1,000 of them reach p99.9. */
function percentilePoints({ summary, profile }: ShownRun, metric: Metric): Point[] {
  const statistics = summary.latencyMs[metric];
  if (!statistics) return [];
  const distribution = profile?.ledger.all.latency[metric];
  const mostNines = Math.min(MAX_NINES, Math.log10(statistics.count));
  const pointAt = (rank: number, y = 0): Point => ({ x: ninesOf(rank), y, name: `p${Number(rank.toFixed(3))}` });
  if (!distribution?.count) {
    const points = ([50, 90, 95, 99] as const).map((rank) => pointAt(rank, statistics[`p${rank}`]));
    return [pointAt(0, statistics.min), ...points.filter(({ x }) => x <= mostNines + 1e-9)];
  }
  const steps = Array.from({ length: Math.floor(mostNines * STEPS_PER_NINE + 1e-9) + 1 }, (_, step) => step);
  const ranks = steps.map((step) => 100 - 100 / 10 ** (step / STEPS_PER_NINE));
  const values = distribution.percentiles(ranks);
  return ranks.map((rank, index) => pointAt(rank, values[index]));
}

export function percentileCharts(runs: ShownRun[]): Chart[] {
  return (['ttft', 'itl', 'tpot', 'e2e'] as const).map((metric) => {
    const series = runs.map((run, color) => ({
      name: runs.length > 1 ? run.name : `${figure(run.summary.latencyMs[metric]?.count, 0)} samples`,
      color,
      points: percentilePoints(run, metric),
    }));
    const max = Math.max(1, ...series.map(({ points }) => points.at(-1)?.x ?? 0));
    const ticks = PERCENTILE_TICKS.map((rank): [number, string] => [ninesOf(rank), rank > 0 ? `p${rank}` : '']).filter(
      ([nines]) => nines <= max + 1e-6,
    );
    const slos = runs.map(({ summary }) => summary.plan.slo);
    return {
      title: `${METRIC_NAMES[metric]} by percentile`,
      x: { label: 'Percentile (%)', max, ticks },
      y: { label: `${METRIC_NAMES[metric]} (ms)` },
      series,
      limits: limitsOn(metric, slos),
    };
  });
}

export function turnCharts(runs: ShownRun[]): Chart[] {
  const lastTurn = Math.max(...runs.map(({ summary }) => summary.perTurn.at(-1)?.turn ?? 0));
  if (lastTurn < 2) return [];
  type Line = Omit<Series, 'points'> & { valueIn(turn: Turn): number | null | undefined };
  function chart(title: string, y: Axis, lines: [Line, Line]): Chart {
    const pointsOf = ({ summary }: ShownRun, { valueIn }: Line): Point[] =>
      summary.perTurn.map((turn) => ({ x: turn.turn, y: valueIn(turn) ?? null }));
    const x = { label: 'Turn of the conversation (number)', min: 1, isWhole: true };
    if (runs.length === 1) {
      return { title, x, y, series: lines.map((line) => ({ ...line, points: pointsOf(runs[0] as ShownRun, line) })) };
    }
    const series = runs.map((run, color) => ({ name: run.name, color, points: pointsOf(run, lines[0]) }));
    return { title: `${title}: ${lines[0].name}`, x, y, series };
  }
  return [
    chart('TTFT by turn', { label: 'TTFT (ms)' }, [
      { name: 'p50', color: 0, valueIn: ({ latencyMs }) => latencyMs.ttft?.p50 },
      { name: 'p99', color: 1, valueIn: ({ latencyMs }) => latencyMs.ttft?.p99 },
    ]),
    chart('Cache hits by turn', { label: 'Share of input tokens (%)', max: 100 }, [
      { name: 'observed', color: 0, valueIn: ({ cache }) => inPercent(cache.observedHitRate) },
      { name: 'planned', color: 'faint', style: 'dashed', valueIn: ({ cache }) => inPercent(cache.expectedHitRate) },
    ]),
  ];
}

export function prefillChart(runs: ShownRun[]): Chart {
  const series = runs.flatMap(({ name, profile }, color): Series[] => {
    const { firstTurns = [], laterTurns = [] } = profile?.prefill ?? {};
    if (runs.length > 1) return [{ name, color, style: 'cloud', points: [...firstTurns, ...laterTurns] }];
    return [
      { name: 'first turns', color: 0, style: 'cloud', points: firstTurns },
      { name: 'later turns', color: 1, style: 'cloud', points: laterTurns },
    ];
  });
  const shown = series.reduce((sum, { points }) => sum + points.length, 0);
  const isAssumed = runs.some(({ summary }) => summary.cache.observedHitRate === null);
  return {
    title: 'TTFT against uncached tokens',
    note: `${figure(shown, 0)} requests. ${isAssumed ? 'Cache hits were not reported, so the planned ones are assumed.' : 'A rise to the right is prefill; a spread upwards is waiting.'}`,
    x: { label: 'Uncached input (tokens)', isWhole: true },
    y: { label: 'TTFT (ms)' },
    series,
    isScatter: true,
  };
}
