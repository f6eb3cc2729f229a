// Runs in the browser. Its compiled text is put into the page after uPlot's, so it can import only types.
import type UPlot from 'uplot';
import type { Axis, Chart, Color, Point, Series } from '../page/chart.js';
import type { PALETTE_SIZE } from '../page/style.js';
import type { PageElement, PageWindow, Pen } from './dom.js';

declare const window: PageWindow;
declare const document: PageWindow['document'];
declare const uPlot: typeof UPlot;

const COLORS: typeof PALETTE_SIZE = 8;
const FONT = '12px system-ui, sans-serif';
const DASH = [5, 4];
const MAX_DOTTED_POINTS = 20;
/** A limit that is further above the data than this would flatten it, and is only named. */
const MAX_LIMIT_STRETCH = 3;
const MAX_OPAQUE_POINTS = 200;
const READOUT_REACH_PX = 40;

const overTime: UPlot[] = [];

const themed = (name: string): string => window.getComputedStyle(document.body).getPropertyValue(`--${name}`);
const colorOf = (color: Color): string => themed(typeof color === 'number' ? `c${color % COLORS}` : color);
const digits = (value: number, most = 4): string => value.toLocaleString('en-US', { maximumSignificantDigits: most });

/** Where a value lies on the canvas, in CSS pixels. */
const at = (plot: UPlot, scale: 'x' | 'y', value: number): number => plot.valToPos(value, scale, true) / uPlot.pxRatio;

function rangeOf(chart: Chart, scale: 'x' | 'y'): [number, number] {
  const { min = 0, max } = chart[scale];
  let most = 0;
  for (const point of chart.series.flatMap(({ points }) => points)) {
    // A very wide interval runs off the chart, rather than flatten it.
    const value = point[scale] ?? 0;
    most = Math.max(most, value, Math.min(point[`${scale}Interval`]?.[1] ?? 0, 1.5 * value));
  }
  const limits = scale === 'y' ? (chart.limits ?? []).map((limit) => limit.at) : [];
  most = Math.max(most, ...limits.filter((limit) => limit <= MAX_LIMIT_STRETCH * most));
  const hasMargin = scale === 'y' || chart.isScatter;
  return [min, max ?? Math.max(most * (hasMargin ? 1.1 : 1) || 1, chart[scale].isWhole ? 1 : 0)];
}

function axisOf({ label, isWhole, ticks }: Axis, isVertical: boolean): UPlot.Axis {
  const line = { stroke: () => themed('line'), width: 1 };
  const wholeSteps = [0, 1, 2, 3, 4, 5, 6, 7, 8, 9].flatMap((power) => [1, 2, 5].map((step) => step * 10 ** power));
  return {
    label,
    labelFont: FONT,
    labelSize: 18,
    font: FONT,
    stroke: () => themed('muted'),
    grid: line,
    ticks: { ...line, size: 4 },
    space: isVertical ? 32 : 64,
    size: (_plot, texts) => (isVertical ? 14 + 7 * Math.max(3, ...(texts ?? []).map((text) => text.length)) : 26),
    values: (_plot, values) => values.map((value) => ticks?.find(([tick]) => tick === value)?.[1] ?? digits(value, 8)),
    ...(isWhole && { incrs: wholeSteps }),
    ...(ticks && { splits: () => ticks.map(([tick]) => tick) }),
  };
}

function withPen(plot: UPlot, draw: (pen: Pen) => void): void {
  const pen = plot.ctx as unknown as Pen;
  pen.save();
  pen.scale(uPlot.pxRatio, uPlot.pxRatio);
  pen.font = FONT;
  pen.textAlign = 'left';
  pen.setLineDash([]);
  draw(pen);
  pen.restore();
}

function strokePath(pen: Pen, corners: [number, number][]): void {
  pen.beginPath();
  for (const [x, y] of corners) pen.lineTo(x, y);
  pen.stroke();
}

function edgesOf({ bbox }: UPlot): Record<'left' | 'top' | 'right' | 'bottom', number> {
  const [left, top] = [bbox.left / uPlot.pxRatio, bbox.top / uPlot.pxRatio];
  return { left, top, right: left + bbox.width / uPlot.pxRatio, bottom: top + bbox.height / uPlot.pxRatio };
}

function drawBackdrop(plot: UPlot, pen: Pen, { bands = [], limits = [] }: Chart): void {
  const { left, top, right, bottom } = edgesOf(plot);
  pen.textBaseline = 'bottom';
  for (const { from, to, label } of bands) {
    const [start, end] = [Math.max(left, at(plot, 'x', from)), Math.min(right, at(plot, 'x', to))];
    if (end - start < 2) continue;
    pen.fillStyle = themed('shade');
    pen.fillRect(start, top, end - start, bottom - top);
    pen.fillStyle = themed('muted');
    pen.fillText(label, Math.min(start, right - pen.measureText(label).width), top - 2);
  }
  pen.strokeStyle = pen.fillStyle = themed('bad');
  pen.lineWidth = 1;
  pen.setLineDash(DASH);
  for (const limit of limits) {
    const y = at(plot, 'y', limit.at);
    if (y < top) {
      pen.fillText(`↑ ${limit.label}`, left + 4, top + 14);
      continue;
    }
    strokePath(pen, [
      [left, y],
      [right, y],
    ]);
    pen.fillText(limit.label, left + 4, y - 2);
  }
}

function drawScatter(plot: UPlot, pen: Pen, { series }: Chart): void {
  const { left, top, right, bottom } = edgesOf(plot);
  const placeOf = (x: number, y: number): [number, number] => [
    Math.min(right, Math.max(left, at(plot, 'x', x))),
    Math.min(bottom, Math.max(top, at(plot, 'y', y))),
  ];
  const circle = ([x, y]: [number, number], radius: number): void => {
    pen.beginPath();
    pen.arc(x, y, radius, 0, 2 * Math.PI);
  };
  const labels: { text: string; corner: [number, number]; color: string; isRinged: boolean }[] = [];
  for (const { color, style, points } of series) {
    const known = points.filter((point): point is Point & { y: number } => point.y !== null);
    const ink = colorOf(color);
    pen.strokeStyle = pen.fillStyle = ink;
    pen.globalAlpha = style === 'cloud' && known.length > MAX_OPAQUE_POINTS ? 0.45 : 1;
    pen.lineWidth = 2;
    pen.setLineDash(style === 'dashed' ? DASH : []);
    const places = known.map(({ x, y }) => placeOf(x, y));
    if (style !== 'cloud' && style !== 'dots') strokePath(pen, places);
    pen.setLineDash([]);
    for (const [index, { x, y, xInterval, yInterval, mark, label }] of known.entries()) {
      const place = placeOf(x, y);
      pen.lineWidth = 1;
      if (xInterval) strokePath(pen, [placeOf(xInterval[0], y), placeOf(xInterval[1], y)]);
      if (yInterval) strokePath(pen, [placeOf(x, yInterval[0]), placeOf(x, yInterval[1])]);
      pen.lineWidth = 2;
      if (mark === 'cross') {
        for (const slope of [1, -1]) {
          const ends = [-5, 5].map((step): [number, number] => [place[0] + step, place[1] + step * slope]);
          strokePath(pen, ends);
        }
      } else {
        circle(place, style === 'cloud' ? 2.2 : 3.5);
        pen.fill();
      }
      if (mark === 'ring') {
        circle(place, 8);
        pen.stroke();
      }
      // A label lies to the left: above a line that rises to its point, and below one that falls.
      const isBelow = (places[index - 1]?.[1] ?? bottom) < place[1] - 6 && place[1] < bottom - 20;
      const gap = mark === 'ring' ? 8 : 4;
      const corner: [number, number] = [place[0] - gap, place[1] + (isBelow ? gap + 12 : -gap)];
      if (!label) continue;
      const fromX = corner[0] - pen.measureText(label).width - 4;
      const isCrowded = places.some(
        ([x0, y0], other) => other !== index && x0 > fromX && x0 < place[0] + 2 && Math.abs(y0 - corner[1] + 6) < 13,
      );
      // Next to another point, a label would be read as that point's.
      if (mark === 'ring' || !isCrowded) labels.push({ text: label, corner, color: ink, isRinged: mark === 'ring' });
    }
  }
  // A label that would cover another is left to the read-out.
  const taken: [x: number, y: number, width: number][] = [];
  pen.globalAlpha = 1;
  pen.strokeStyle = themed('card');
  pen.lineWidth = 3;
  pen.textBaseline = 'bottom';
  for (const { text, corner, color } of labels.sort((a, b) => Number(b.isRinged) - Number(a.isRinged))) {
    const { width } = pen.measureText(text);
    const [x, y] = [Math.max(left + 2, corner[0] - width), corner[1]];
    if (taken.some(([x0, y0, w0]) => x < x0 + w0 + 3 && x0 < x + width + 3 && Math.abs(y - y0) < 13)) continue;
    taken.push([x, y, width]);
    pen.fillStyle = color;
    pen.strokeText(text, x, y);
    pen.fillText(text, x, y);
  }
}

function readoutOf(plot: UPlot, { series, x, y, isScatter }: Chart): string {
  const { left = 0, top = 0 } = plot.cursor;
  const distanceTo = (point: Point): number =>
    Math.hypot(plot.valToPos(point.x, 'x') - left, isScatter ? plot.valToPos(point.y ?? 0, 'y') - top : 0);
  const nearestOf = ({ name, points }: Series): [string, Point][] => {
    const point = points.reduce((best, other) => (distanceTo(other) < distanceTo(best) ? other : best));
    return point.y !== null && distanceTo(point) < READOUT_REACH_PX ? [[name, point]] : [];
  };
  const found = series.flatMap(nearestOf);
  const [[name, point] = []] = found.toSorted(([, a], [, b]) => distanceTo(a) - distanceTo(b));
  if (!point) return '';
  if (!isScatter) {
    const lines = found.map(([name, { y }]) => `${name}: ${digits(y as number)}`);
    return [point.name ?? `${x.label}: ${digits(point.x)}`, ...lines].join('\n');
  }
  const line = ({ label }: Axis, value: number, interval?: number[]): string =>
    `${label}: ${digits(value)}${interval ? ` (${interval.map((end) => digits(end)).join(' to ')})` : ''}`;
  const heading = [name, point.name].filter(Boolean).join(', ');
  return [heading, line(x, point.x, point.xInterval), line(y, point.y as number, point.yInterval)].join('\n');
}

function zoomTogether({ scales }: UPlot): void {
  const { min = 0, max = 1 } = scales.x ?? {};
  for (const other of overTime) {
    if (other.scales.x?.min !== min || other.scales.x?.max !== max) other.setScale('x', { min, max });
  }
}

function lineOf({ color, style, points }: Series): UPlot.Series {
  const stroke = (): string => colorOf(color);
  // A value between two gaps has no line to show it.
  const isAlone = (_: Point, index: number): boolean =>
    (points[index - 1]?.y ?? null) === null && (points[index + 1]?.y ?? null) === null;
  const dotted = new Set((points.length > MAX_DOTTED_POINTS ? points.filter(isAlone) : points).map(({ x }) => x));
  const filter = ({ data }: UPlot): number[] => [...data[0]].flatMap((x, index) => (dotted.has(x) ? [index] : []));
  return {
    stroke,
    width: style === 'dashed' ? 1.5 : 2,
    dash: style === 'dashed' ? DASH.map((length) => length * uPlot.pxRatio) : undefined,
    points: { show: false, filter, size: 5, stroke, fill: stroke },
  };
}

function show(figure: PageElement): void {
  const chart: Chart = JSON.parse(figure.querySelector('script').textContent);
  const holder = figure.querySelector('.plot');
  const readout = document.createElement('div');
  readout.className = 'readout';
  const xRange = rangeOf(chart, 'x');
  // uPlot's lines need x in order, which a sweep past its peak does not have. So it draws only a scatter's axes.
  const lines = chart.isScatter ? [] : chart.series;
  const tables = lines.map(({ points }) => [points.map(({ x }) => x), points.map(({ y }) => y)] as UPlot.AlignedData);
  const data = uPlot.join([[xRange, [null, null]], ...tables]);
  const sizeOf = (): { width: number; height: number } => ({ width: holder.clientWidth, height: holder.clientHeight });
  function onCursor(plot: UPlot): void {
    const { left = -1 } = plot.cursor;
    readout.textContent = left >= 0 && figure.matches(':hover') ? readoutOf(plot, chart) : '';
    const isOnLeft = left < plot.over.clientWidth / 2;
    readout.style.left = isOnLeft ? '' : '4px';
    readout.style.right = isOnLeft ? '4px' : '';
  }
  const options: UPlot.Options = {
    ...sizeOf(),
    padding: [18, 20, 0, 0],
    legend: { show: false },
    scales: {
      x: { time: false, range: chart.isOverTime ? (_plot, min, max) => [min, max] : () => xRange },
      y: { range: rangeOf(chart, 'y') },
    },
    axes: [axisOf(chart.x, false), axisOf(chart.y, true)],
    series: [{}, {}, ...lines.map(lineOf)],
    cursor: {
      y: false,
      x: !chart.isScatter,
      points: { show: false },
      drag: { x: chart.isOverTime === true, y: false },
      ...(chart.isOverTime && { sync: { key: 'time' } }),
    },
    hooks: {
      drawAxes: [(plot) => withPen(plot, (pen) => drawBackdrop(plot, pen, chart))],
      draw: chart.isScatter ? [(plot) => withPen(plot, (pen) => drawScatter(plot, pen, chart))] : [],
      setCursor: [onCursor],
      setScale: chart.isOverTime ? [(plot, scale) => scale === 'x' && zoomTogether(plot)] : [],
    },
  };
  const plot = new uPlot(options, data, holder);
  if (chart.isOverTime) overTime.push(plot);
  plot.over.append(readout);
  new window.ResizeObserver(() => plot.setSize(sizeOf())).observe(holder);
  window.matchMedia('(prefers-color-scheme: dark)').addEventListener('change', () => plot.redraw());
}

for (const figure of document.querySelectorAll('figure')) show(figure);
