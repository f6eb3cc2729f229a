import { availableParallelism } from 'node:os';
import type { Setup } from '../endpoints/preflight.js';
import { isLoopback } from '../endpoints/route.js';
import type { Target } from '../endpoints/target.js';
import type { Pacing, WorkloadShape } from '../workloads/workload.js';

/** What a load is likely to ask of the client, if the server stays as quick as it was in the checks. */
export interface Demand {
  requestsPerSecond: number;
  inFlight: number;
  cores: number;
}

const CORE_SECONDS_PER_FRAME = 8e-6;
const CORE_SECONDS_PER_REQUEST = 150e-6;
/** A thread that is busier than this reads late. */
const COMFORTABLE_SHARE = 0.5;
const ASSUMED_OUTPUT_TOKENS = 100;
const HEAVY_STREAMS = 400;
const HEAVY_REQUESTS_PER_SECOND = 2000;

export function demandOf(
  pacing: Pacing,
  shape: WorkloadShape | undefined,
  { pace }: Setup,
  thinkSeconds: number,
): Demand {
  const frames = (shape?.meanOutputTokens ?? ASSUMED_OUTPUT_TOKENS) / pace.tokensPerFrame;
  const requestSeconds = Math.max(1, pace.ttftMs + frames * pace.frameGapMs) / 1000;
  let requestsPerSecond = shape?.meanRequestsPerSecond ?? 1;
  if (pacing.kind === 'rate') requestsPerSecond = pacing.requestsPerSecond;
  if (pacing.kind === 'closed') requestsPerSecond = pacing.slots / (requestSeconds + thinkSeconds);
  return {
    requestsPerSecond,
    inFlight: pacing.kind === 'closed' ? pacing.slots : requestsPerSecond * requestSeconds,
    cores: requestsPerSecond * (CORE_SECONDS_PER_REQUEST + frames * CORE_SECONDS_PER_FRAME),
  };
}

/** As many threads as the load needs. One core stays free to keep the records, and half for a server on this machine. */
export function automaticThreads(cores: number, target: Target, available = availableParallelism()): number {
  const spare = isLoopback(new URL(target.route.origin)) ? Math.floor(available / 2) : available - 1;
  return Math.max(1, Math.min(spare, Math.ceil(cores / COMFORTABLE_SHARE)));
}

/** Whether cold code would fall behind on one of `threads`. A closed loop waits for it, so only its width counts. */
export function isHeavy(pacing: Pacing, demand: Demand, conversations: number, threads: number): boolean {
  const isFast = pacing.kind !== 'closed' && demand.requestsPerSecond / threads >= HEAVY_REQUESTS_PER_SECOND;
  return conversations / threads >= HEAVY_STREAMS && (isFast || demand.inFlight / threads >= HEAVY_STREAMS);
}
