import { z } from 'zod';
import { checkOptions, count, PlanError, type Slo } from '../../../core/src/index.js';
import type { NextJob } from '../jobs.js';
import { checkedPlan, type PlanOptions, RunSeries, type SeriesOptions } from '../run-series.js';
import { hasMet, type SearchRange } from './bracket.js';
import { nextLoad } from './next-load.js';
import { ProbeWatch } from './probe-watch.js';
import { analyzeSearch, type Probe, type Search } from './results.js';

export interface SearchOptions extends PlanOptions, SeriesOptions<Probe> {
  slo: Slo;
  /** Default: `concurrency` if `load.concurrency` is given, else `rate`. That option or `load.requestRate` is tried first. */
  over?: SearchRange['over'];
  /** The widest bracket that ends the search, as a share of its lower end. Default 0.05. */
  precision?: number;
  /** No probe goes above this rate or concurrency. */
  maxLoad?: number;
  /** Default 20. */
  maxProbes?: number;
}

const LOADS = {
  rate: { key: 'requestRate', first: 2 },
  concurrency: { key: 'concurrency', first: 4 },
} as const;
const PROBE_SECONDS = 30;
/** A queue's growth shows only over several request times. */
const PROBE_REQUEST_TIMES = 5;

const searchSchema = z.object({
  over: z.enum(['rate', 'concurrency']).optional(),
  precision: z.number().min(0.01).max(1).default(0.05),
  maxLoad: z.number().min(0.01).max(1_000_000).default(100_000),
  maxProbes: count.max(100).default(20),
});

function refuseUnsearchable({ slo, load = {} }: PlanOptions, { over, maxLoad }: SearchRange): void {
  if (!slo) throw new PlanError('A search needs `slo`, such as ttft=500,tpot=50.');
  const other = LOADS[over === 'rate' ? 'concurrency' : 'rate'].key;
  if (load[other] !== undefined) throw new PlanError(`A search over ${over} cannot take \`load.${other}\`.`);
  if (load.numSessions !== undefined) {
    throw new PlanError('Probes run for a time. Give `load.durationSeconds` in place of `load.numSessions`.');
  }
  for (const key of ['maxInFlight', 'burst', 'maxTotalTokens'] as const) {
    if (load[key] === undefined) continue;
    throw new PlanError(
      `\`load.${key}\` would hold back the load that a probe tests. Use \`maxLoad\` to cap a search.`,
    );
  }
  if (over === 'concurrency' && !Number.isInteger(maxLoad))
    throw new PlanError('`maxLoad` must be a whole number of users.');
}

function secondsAfter(probes: readonly Probe[]): number {
  const requestSeconds = probes.findLast(hasMet)?.requestSeconds ?? 0;
  return Math.max(PROBE_SECONDS, Math.ceil(PROBE_REQUEST_TIMES * requestSeconds));
}

/** Finds the highest rate or concurrency at which `sloAttainment` of the requests meet `slo` and no queue grows. */
export async function runSearch(options: SearchOptions): Promise<Search> {
  const { over: givenOver, precision, maxLoad, maxProbes, ...rest } = options ?? {};
  const { maxProbes: mostProbes, ...checked } = checkOptions(searchSchema, {
    over: givenOver,
    precision,
    maxLoad,
    maxProbes,
  });
  const range = { ...checked, over: checked.over ?? (rest.load?.concurrency === undefined ? 'rate' : 'concurrency') };
  const series = await RunSeries.open<Probe>(rest);
  refuseUnsearchable(series.plan, range);
  const { key, first } = LOADS[range.over];
  const planAt = (load: number, seconds: number): PlanOptions => ({
    ...series.plan,
    load: { ...series.plan.load, [key]: load, durationSeconds: series.plan.load?.durationSeconds ?? seconds },
  });
  const plan = await checkedPlan(planAt(series.plan.load?.[key] ?? first, PROBE_SECONDS), series.signal);
  const firstLoad = Math.min(plan.load[key] as number, range.maxLoad);

  async function probe(id: string, load: number, earlier: readonly Probe[]): Promise<Probe> {
    const probePlan = planAt(load, secondsAfter(earlier));
    const watch = new ProbeWatch({
      over: range.over,
      load,
      durationSeconds: probePlan.load?.durationSeconds as number,
      slo: plan.slo as Slo,
      sloAttainment: plan.sloAttainment,
      maxErrorRate: probePlan.maxErrorRate,
    });
    const hopeless = new AbortController();
    const run = await series.run(id, earlier.length, probePlan, {
      cancelSignal: hopeless.signal,
      onRecord: (record) => watch.add(record) && hopeless.abort(),
    });
    return { ...watch.read(run.summary), ...run };
  }

  const labels: string[] = [];
  const nextJob: NextJob<Probe> = (records) => {
    const earlier = records.flatMap((record) => (record.status === 'finished' ? record.result : []));
    const load = earlier.length === 0 ? firstLoad : nextLoad(earlier, range);
    if (load === undefined || records.length >= mostProbes) return undefined;
    const id = `probe-${records.length + 1}`;
    labels.push(`${key}=${load}`);
    // The next load depends on this one's result, so a probe that cannot be made ends the search.
    const run = (): Promise<Probe> =>
      probe(id, load, earlier).catch((error) => Promise.reject(series.signal.aborted ? error : series.fatal(error)));
    return { id, parameters: { [`load.${key}`]: load }, run };
  };
  return analyzeSearch(await series.runAll('search', { ...range, plan }, nextJob, (index) => labels[index] ?? ''));
}
