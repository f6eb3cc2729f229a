import type { Metric, Slo } from '../../../core/src/index.js';
import type { Estimate, FigureName, SweepPoint } from '../../../experiments/src/index.js';
import type { Chart, Point, Series } from '../page/chart.js';
import { type Absent, present } from '../page/page.js';
import { limitsOn, METRIC_NAMES } from '../run/run.js';

/** One load of a sweep or a search. */
export interface LoadPoint extends Pick<Point, 'name' | 'label' | 'mark'> {
  load: number | null;
  figures: SweepPoint['figures'];
}

export interface Curve {
  name: string;
  /** Its points are in order of load, so a line may join them. */
  isJoined: boolean;
  loadLabel: string | null;
  slo: Slo | undefined;
  points: LoadPoint[];
}

type Reader = (point: LoadPoint) => Omit<Estimate, 'samples'> | null;

const figureNamed =
  (name: FigureName): Reader =>
  ({ figures }) =>
    figures[name];

/** The speed at which the median request decodes. */
const speedPerUser: Reader = ({ figures: { 'tpot.p50': tpot } }) =>
  tpot?.mean
    ? // An interval that reaches zero has no upper speed.
      { mean: 1000 / tpot.mean, low: tpot.high && 1000 / tpot.high, high: tpot.low ? 1000 / tpot.low : null }
    : null;

const intervalOf = (estimate: ReturnType<Reader>): [number, number] | undefined =>
  estimate && estimate.low !== null && estimate.high !== null ? [estimate.low, estimate.high] : undefined;

function seriesOf({ name, isJoined, points }: Curve, color: number, readX: Reader, readY: Reader): Series {
  const plotted = points.flatMap((point) => {
    const [x, y] = [readX(point), readY(point)];
    const { name, label, mark } = point;
    return x && y
      ? { x: x.mean, y: y.mean, xInterval: intervalOf(x), yInterval: intervalOf(y), name, label, mark }
      : [];
  });
  return { name, color, style: isJoined ? undefined : 'dots', points: plotted };
}

export function curveCharts(curves: Curve[]): (Chart | Absent)[] {
  const slos = curves.map(({ slo }) => slo);
  const output = figureNamed('outputTokensPerSecond');
  const outputAxis = { label: 'Output of all users (tokens/s)' };
  const allSeries = (readX: Reader, readY: Reader): Series[] =>
    curves.map((curve, color) => seriesOf(curve, color, readX, readY));
  function latency(metric: Metric): Chart {
    const tails = allSeries(output, figureNamed(`${metric}.p99`));
    const withMedian = (only: Curve): Series[] => {
      const unlabelled = { ...only, name: 'p50', points: only.points.map((point) => ({ ...point, label: undefined })) };
      return [
        seriesOf(unlabelled, 0, output, figureNamed(`${metric}.p50`)),
        { ...(tails[0] as Series), name: 'p99', color: 1 },
      ];
    };
    return {
      title: `${METRIC_NAMES[metric]}${curves.length > 1 ? ' p99' : ''} against throughput`,
      x: outputAxis,
      y: { label: `${METRIC_NAMES[metric]} (ms)` },
      series: curves.length === 1 ? withMedian(curves[0] as Curve) : tails,
      limits: limitsOn(metric, slos),
      isScatter: true,
    };
  }
  const limited = (['ttftFromDue', 'firstAnswer'] as const).filter((metric) => slos.some((slo) => slo?.[metric]));
  const [loadLabel, ...otherLabels] = new Set(curves.map((curve) => curve.loadLabel));
  const load: Reader = ({ load }) => (load === null ? null : { mean: load, low: null, high: null });
  const attainment: Reader = ({ figures: { sloAttainment: share } }) =>
    share && { mean: share.mean * 100, low: share.low && share.low * 100, high: share.high && share.high * 100 };
  const againstLoad = (title: string, y: Chart['y'], read: Reader): Chart | Absent =>
    loadLabel &&
    otherLabels.length === 0 && { title, x: { label: loadLabel }, y, series: allSeries(load, read), isScatter: true };
  return [
    latency('ttft'),
    {
      title: 'Speed for each user against throughput',
      note: 'From the median TPOT',
      x: outputAxis,
      y: { label: 'Output of one user (tokens/s)' },
      series: allSeries(output, speedPerUser),
      limits: present(limitsOn('tpot', slos) ?? []).map(({ at, label }) => ({
        at: 1000 / at,
        label: `${label} a token`,
      })),
      isScatter: true,
    },
    ...(['tpot', 'e2e', ...limited] as const).map(latency),
    againstLoad('Throughput against load', outputAxis, output),
    againstLoad('Within the SLO against load', { label: 'Share of requests (%)' }, attainment),
  ];
}
