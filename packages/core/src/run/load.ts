import { pause } from '../abort.js';
import type { Setup } from '../endpoints/preflight.js';
import { meanThinkSeconds } from '../plan/think-time.js';
import { processTimeMs } from '../runners/clock.js';
import type { ShardJob } from '../runners/shard-job.js';
import { MAX_ON_TIME_START_MS, makeShard, shareOf, subShard, UNSPLIT } from '../shard.js';
import { automaticThreads, type Demand, isHeavy } from '../threads/sizing.js';
import type { PreparedRun } from './prepare.js';
import { runStage, type Stage, type StageContext } from './stage.js';

/** A run whose server has passed its checks. */
export interface CheckedRun extends PreparedRun {
  setup: Setup;
  wordPool: string[];
  demand: Demand;
  logsPrompts: boolean;
}

const MIN_LOOK_AHEAD = 32;
const MAX_LOOK_AHEAD = 4096;
const MAX_SOCKETS_AHEAD = 16_384;
/** For the order to start to reach every thread. */
const THREAD_LEAD_MS = 20;
/** Long enough to start threads, rehearse and open sockets, and short enough for servers to keep those sockets. */
const START_AT_LEAD_MS = 3500;
/** With less time to `startAt`, a rehearsal could make the start late. */
const REHEARSAL_LEAD_MS = 3000;
const REHEARSED_CONVERSATIONS = 8;

export function threadsFor({ plan, pacing, shard, conversationLimit, demand, target }: CheckedRun): number {
  const wanted = plan.workers === 'auto' ? automaticThreads(demand.cores / shard.count, target) : plan.workers;
  const slots = pacing.kind === 'closed' ? pacing.slots : (plan.load.maxInFlight ?? Number.POSITIVE_INFINITY);
  return Math.max(1, Math.min(wanted, shareOf(Math.min(slots, conversationLimit), shard)));
}

export function jobsOf(run: CheckedRun, threads: number, spentTokens: number): ShardJob[] {
  const { plan, pacing, schedule, seedKey, target, setup, wordPool, logsPrompts, demand } = run;
  const { load, tokenizer, firstChunkThreshold, batchedReads } = plan;
  const settings = { pacing, load, schedule, seedKey, target, setup, tokenizer, wordPool, firstChunkThreshold };
  const tokenBudget = ((load.maxTotalTokens ?? Number.POSITIVE_INFINITY) / run.shard.count - spentTokens) / threads;
  // Only those needed in the first second: an idle socket holds one of llama.cpp's threads.
  const rampSeconds = load.rampIntervalSeconds ?? meanThinkSeconds(load) / demand.inFlight;
  const firstSecond = pacing.kind === 'closed' ? 1 / rampSeconds : demand.requestsPerSecond;
  const conversations = schedule.warmUp === 'auto' ? Number.POSITIVE_INFINITY : run.conversationLimit;
  const sockets = Math.min(demand.inFlight, firstSecond, conversations, load.maxInFlight ?? MAX_SOCKETS_AHEAD);
  return Array.from({ length: threads }, (_, thread) => {
    const shard = subShard(run.shard, thread, threads);
    const socketsAhead = shareOf(Math.ceil(sockets), shard);
    return {
      ...settings,
      thread,
      shard,
      origin: 'main',
      tokenBudget,
      socketsAhead,
      batchedReads,
      logsPrompts,
      rehearsal: [],
    };
  });
}

/** Sends a run's prelude, if it has one, and then its load. */
export async function sendLoad(run: CheckedRun, threads: number, context: StageContext): Promise<void> {
  const { plan, workload, shard, demand } = run;
  const { recorder, stopSignal } = context;
  const lookAhead = Math.max(MIN_LOOK_AHEAD, demand.inFlight, demand.requestsPerSecond / 2) / (shard.count * threads);
  const stocking = { lookAhead: Math.ceil(Math.max(MIN_LOOK_AHEAD, Math.min(MAX_LOOK_AHEAD, lookAhead))) };
  let origin: { processMs: number; wallMs: number } | undefined;
  const beginAt = (wallMs: number): ReturnType<Stage['begin']> => {
    if (!origin) {
      recorder.begin(wallMs);
      origin = { wallMs, processMs: processTimeMs() + wallMs - Date.now() };
    }
    return { originMs: origin.processMs, startMs: wallMs - origin.wallMs };
  };

  const { prelude } = workload;
  if (prelude) {
    const [job] = jobsOf(run, 1, recorder.spentTokens) as [ShardJob];
    const preludeJob: ShardJob = {
      ...job,
      origin: 'prelude',
      pacing: { kind: 'closed', slots: Math.max(shard.count, prelude.concurrency), heldBy: 'conversation' },
      load: { thinkTimeSeconds: 0, graceSeconds: plan.load.graceSeconds },
      schedule: { warmUp: 0, durationSeconds: undefined, measuresMainOnly: true },
      socketsAhead: 0,
    };
    const source = { conversations: prelude.conversations(shard), conversationLimit: Number.POSITIVE_INFINITY };
    await runStage(
      { jobs: [preludeJob], ...source, spares: undefined, ...stocking, begin: () => beginAt(Date.now()) },
      context,
    );
    await pause(prelude.restMs, stopSignal);
  }

  const startAtMs = plan.startAt === undefined ? undefined : Date.parse(plan.startAt);
  if (startAtMs !== undefined) await pause(startAtMs - START_AT_LEAD_MS - Date.now(), stopSignal);
  if (stopSignal.aborted) return;
  const begin: Stage['begin'] = () => {
    const soonestMs = Date.now() + (threads > 1 ? THREAD_LEAD_MS : 2);
    const lateMs = soonestMs - (startAtMs ?? soonestMs);
    const times = beginAt(Math.max(soonestMs, startAtMs ?? 0));
    recorder.note({ loadStartMs: times.startMs });
    if (lateMs > MAX_ON_TIME_START_MS) {
      const message = `The load began ${(lateMs / 1000).toFixed(1)} s after \`startAt\`, so other shards ran without it for that long. Give a later time.`;
      recorder.addFinding({ code: 'late-start', message });
    }
    return times;
  };
  const isInTime = (startAtMs ?? Number.POSITIVE_INFINITY) - Date.now() > REHEARSAL_LEAD_MS;
  const rehearses = isInTime && isHeavy(run.pacing, demand, run.conversationLimit, shard.count * threads);
  const rehearsal = [...makeShard(rehearses ? REHEARSED_CONVERSATIONS : 0, UNSPLIT, workload.spare)];
  const stage: Stage = {
    jobs: jobsOf(run, threads, recorder.spentTokens).map((job) => ({ ...job, rehearsal })),
    conversations: workload.conversations(shard),
    conversationLimit: shareOf(run.conversationLimit, shard),
    spares: run.schedule.warmUp === 'auto' ? makeShard(Number.POSITIVE_INFINITY, shard, workload.spare) : undefined,
    ...stocking,
    begin,
  };
  await runStage(stage, context);
}
