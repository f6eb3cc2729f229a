import { type Target, targetOf } from '../endpoints/target.js';
import { PlanError } from '../errors.js';
import { type Plan, parsePlan, seedKeyOf } from '../plan/plan.js';
import type { Schedule } from '../runners/phases.js';
import { type MetricsSource, metricsSourceOf } from '../server-metrics/source.js';
import { type Shard, UNSPLIT } from '../shard.js';
import { openTokenizer } from '../text/open-tokenizer.js';
import type { Tokenizer } from '../text/tokenizer.js';
import { openWorkload } from '../workloads/kinds.js';
import type { Pacing, Workload } from '../workloads/workload.js';

/** A checked plan with its workload open. Nothing has been sent, and the caller closes the tokenizer. */
export interface PreparedRun {
  /** With every choice filled in, and without secrets. */
  plan: Plan;
  target: Target;
  metricsSource?: MetricsSource;
  tokenizer: Tokenizer;
  workload: Workload;
  pacing: Pacing;
  schedule: Schedule;
  shard: Shard;
  /** Of the unsplit run; Infinity if only its duration or its source ends it. */
  conversationLimit: number;
  seedKey: string;
}

/** Stands in for a workload whose file was still being read at an abort, so that the run ends as interrupted. */
const unopened = ({ workload }: Plan): Workload => ({
  resolved: workload,
  count: 0,
  conversations: () => [],
  spare: () => ({ turns: [] }),
  pacing: { kind: 'closed', slots: 1, heldBy: 'conversation' },
  defaultWarmUp: 0,
  description: 'interrupted before it was read',
});

const SAY_END = 'Say when the run ends: give `load.durationSeconds`, `load.numSessions` or both.';
const needsEnd = ({ count }: Workload, load: Plan['load']): boolean =>
  count === Number.POSITIVE_INFINITY && !load.numSessions && !load.durationSeconds;

function pacingOf({ load }: Plan, workload: Workload, isDry: boolean): Pacing {
  const heldBy = workload.pacing?.kind === 'closed' ? workload.pacing.heldBy : 'conversation';
  if (load.concurrency !== undefined) return { kind: 'closed', slots: load.concurrency, heldBy };
  if (load.requestRate !== undefined) return { kind: 'rate', requestsPerSecond: load.requestRate };
  if (workload.pacing) return workload.pacing;
  if (isDry) return { kind: 'closed', slots: Number.POSITIVE_INFINITY, heldBy };
  const end = needsEnd(workload, load) ? ` ${SAY_END}` : '';
  throw new PlanError(
    `Give a load: \`load.concurrency\` for a fixed number of users, or \`load.requestRate\` for requests a second.${end}`,
  );
}

function refuseImpossible(run: PreparedRun, isDry: boolean): void {
  const {
    plan: { load },
    workload,
    pacing,
    schedule,
    shard,
    conversationLimit,
  } = run;
  if (!isDry && needsEnd(workload, load)) throw new PlanError(SAY_END);
  if (pacing.kind === 'timed' && schedule.warmUp === 'auto') {
    throw new PlanError('Turns that have their own times leave no room for `load.warmUp` auto. Give it in seconds.');
  }
  const slots = pacing.kind === 'closed' ? pacing.slots : load.maxInFlight;
  if (slots !== undefined && shard.count > slots) {
    const option = pacing.kind === 'closed' ? 'load.concurrency' : 'load.maxInFlight';
    throw new PlanError(
      `\`shard\` splits the load ${shard.count} ways, but \`${option}\` is ${slots}. Use fewer shards.`,
    );
  }
  if (shard.count > Math.max(1, conversationLimit)) {
    throw new PlanError(
      `\`shard\` splits the load ${shard.count} ways, but it has only ${conversationLimit} conversation(s). Use fewer shards.`,
    );
  }
}

/** A dry run may leave out its load and its end. */
export async function prepareRun(options: unknown, signal?: AbortSignal, { isDry = false } = {}): Promise<PreparedRun> {
  const given = parsePlan(options);
  const target = targetOf(given.endpoint);
  const metricsSource = given.serverMetrics ? metricsSourceOf(given.serverMetrics, target) : undefined;
  const tokenizer = await openTokenizer(given.tokenizer);
  let workload: Workload | undefined;
  try {
    const drawKey = seedKeyOf(given, given.workload.kind);
    workload = await openWorkload(given.workload, {
      load: given.load,
      seedKey: drawKey,
      tokenizer,
      target,
      signal,
    }).catch((error) => {
      if (signal?.aborted) return unopened(given);
      throw error;
    });
    const load = { ...given.load, warmUp: given.load.warmUp ?? workload.defaultWarmUp };
    const plan = { ...given, endpoint: target.saved, workload: workload.resolved, load };
    if (metricsSource) plan.serverMetrics = metricsSource.saved;
    const isEndless = workload.count === Number.POSITIVE_INFINITY && load.numSessions === undefined;
    const run: PreparedRun = {
      plan,
      target,
      metricsSource,
      tokenizer,
      workload,
      pacing: pacingOf(plan, workload, isDry),
      schedule: { warmUp: load.warmUp, durationSeconds: load.durationSeconds, measuresMainOnly: !isEndless },
      shard: plan.shard ?? UNSPLIT,
      conversationLimit: Math.min(
        load.numSessions ?? Number.POSITIVE_INFINITY,
        workload.count ?? Number.POSITIVE_INFINITY,
      ),
      seedKey: seedKeyOf(plan, plan.workload),
    };
    if (!signal?.aborted) refuseImpossible(run, isDry);
    return run;
  } catch (error) {
    tokenizer.close();
    workload?.close?.();
    throw error;
  }
}
