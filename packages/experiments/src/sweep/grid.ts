import { PlanError } from '../../../core/src/index.js';

/** An option that a sweep varies: `load.concurrency`, `workload.isl`, or a managed server's `server.NAME`. */
export interface Axis {
  path: string;
  values: unknown[];
}

export type AxisValues = Record<string, unknown>;

export const MAX_RUNS = 2000;

/** Every combination. The last axis changes fastest. */
export function gridOf(axes: readonly Axis[], repeats: number): AxisValues[] {
  const runs = axes.reduce((product, { values }) => product * values.length, repeats);
  if (runs > MAX_RUNS) {
    throw new PlanError(`The sweep has ${runs} runs, over the limit of ${MAX_RUNS}. Split it, or lower \`repeats\`.`);
  }
  return axes.reduce<AxisValues[]>(
    (points, { path, values }) => points.flatMap((point) => values.map((value) => ({ ...point, [path]: value }))),
    [{}],
  );
}

const axisNameOf = (path: string): string => path.slice(path.indexOf('.') + 1);

const valueText = (value: unknown): string => (Array.isArray(value) ? `[${value.join(' ')}]` : String(value));

export const labelOf = (values: AxisValues): string =>
  Object.entries(values)
    .map(([path, value]) => `${axisNameOf(path)}=${valueText(value)}`)
    .join(' ');

export const runIdOf = (point: number, repeat: number): string => `point-${point + 1}-repeat-${repeat + 1}`;
