import { z } from 'zod';
import { checkOptions, count, isRecord, type Plan, PlanError } from '../../../core/src/index.js';
import { checkedPlan, type PlanOptions, type RunSeries } from '../run-series.js';
import type { SavedRun } from '../saved-run.js';
import { type Axis, type AxisValues, gridOf, labelOf } from './grid.js';
import { checkPlaceholders, refuseSecretSettings, type SweptServer, sweptServerSchema } from './server-command.js';

export interface SweepPlan {
  repeats: number;
  server: SweptServer | undefined;
  axes: Axis[];
  /** One for each start of the server; a single empty one if the sweep starts none. */
  settings: AxisValues[];
  /** What is sent to each of those. */
  loads: { values: AxisValues; options: PlanOptions; checked: Plan }[];
}

const sweepSchema = z.object({ repeats: count.default(3), server: sweptServerSchema.optional() });
/** Other kinds have options that are lists by nature. */
const SWEPT_KINDS = ['synthetic', 'dataset', 'trace'];

function axesIn(section: string, options: unknown): Axis[] {
  const lists = Object.entries(isRecord(options) ? options : {}).filter(([, value]) => Array.isArray(value));
  return (lists as [string, unknown[]][]).map(([key, values]) => {
    const path = `${section}.${key}`;
    const isSound = values.length > 0 && new Set(values.map((value) => JSON.stringify(value))).size === values.length;
    if (isSound) return { path, values };
    const option = section === 'server' ? `server.settings.${key}` : path;
    throw new PlanError(
      `\`${option}\` needs at least one value, and none twice. To run a point again, use \`repeats\`.`,
    );
  });
}

function planAxesOf({ workload, load }: PlanOptions): Axis[] {
  const { kind = 'synthetic', conversations } = Object(workload);
  const isSwept = SWEPT_KINDS.includes(kind) && !conversations;
  // The load last, so that a curve's points stand together.
  const isLoad = ({ path }: Axis): number => Number(path === 'load.concurrency' || path === 'load.requestRate');
  return [...axesIn('workload', isSwept && workload), ...axesIn('load', load).sort((a, b) => isLoad(a) - isLoad(b))];
}

function withValues(plan: PlanOptions, values: AxisValues): PlanOptions {
  const options: Record<string, unknown> = { ...plan };
  for (const [path, value] of Object.entries(values)) {
    const [section = '', key = ''] = path.split('.');
    options[section] = { ...(options[section] as object), [key]: value };
  }
  return options;
}

/** Finds the lists in a plan, and checks every point before any load is sent. */
export async function planSweep(own: unknown, { plan, signal }: RunSeries<SavedRun>): Promise<SweepPlan> {
  const { repeats, server } = checkOptions(sweepSchema, own);
  if (server && plan.simulated) throw new PlanError("Give either `simulated` or a server's command, not both.");
  const [serverAxes, planAxes] = [axesIn('server', server?.settings), planAxesOf(plan)];
  const axes = [...serverAxes, ...planAxes];
  gridOf(axes, repeats);
  const settings = gridOf(serverAxes, 1);
  if (server) {
    checkPlaceholders(server);
    for (const values of settings) refuseSecretSettings(server, values);
  }
  const loads: SweepPlan['loads'] = [];
  for (const values of gridOf(planAxes, 1)) {
    const options = withValues(plan, values);
    const checked = await checkedPlan(options, signal).catch((error) => {
      throw error instanceof PlanError && planAxes.length > 0
        ? new PlanError(`At ${labelOf(values)}: ${error.message}`)
        : error;
    });
    loads.push({ values, options, checked });
  }
  return { repeats, server, axes, settings, loads };
}
