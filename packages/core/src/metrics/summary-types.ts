import type { Setup } from '../endpoints/preflight.js';
import type { Plan } from '../plan/plan.js';
import type { ServerMetrics } from '../server-metrics/sample.js';
import type { Pacing, WorkloadShape } from '../workloads/workload.js';
import type { Statistics } from './distribution.js';
import type { Drawn } from './draws.js';
import type { Metric } from './totals.js';

export const FORMAT_VERSION = 1;

export interface Finding {
  code: string;
  message: string;
  /** This finding makes the verdict invalid. */
  invalidates?: true;
}

/** The stretch of a run that its throughput covers, in milliseconds from `startedAt`. */
export interface Window {
  fromMs: number;
  toMs: number;
}

/** What is known of a run before its first request. It is the content of `run.json`. */
export interface Manifest {
  formatVersion: typeof FORMAT_VERSION;
  /** Every choice filled in, and no secret: enough to run it again. */
  plan: Plan;
  /** The wall-clock time, in ISO 8601, that all other times count from. */
  startedAt: string;
  pacing: Pacing;
  threads: number;
  /** Of a merged run: how many shards it adds up. */
  shards?: number;
  workload: {
    description: string;
    shape: WorkloadShape | null;
    facts: Record<string, unknown>;
    /** Measured load only; null if the plan does not fix it. */
    plannedRequests: number | null;
    plannedTokens: number | null;
    /** The workload's own warm-up, if it has one. */
    warmUp?: { requests: number; inputTokens: number };
  };
  server: Pick<Setup, 'contextTokens' | 'template' | 'serverTokensPerWord' | 'checks' | 'closesAfterStream'> & {
    /** The sampling settings that each request carried. */
    sampling: Record<string, unknown>;
  };
  findings: Finding[];
}

/** What a saved timeline holds besides ticks. */
export interface Milestones {
  /** When the load began, after any prelude. */
  loadStartMs?: number;
  /** A merged run has the window that its shards share. */
  window?: Window;
  findings?: Finding[];
  serverMetrics?: ServerMetrics;
  /** Absent if the process was killed. */
  closed?: { cpuSeconds: number | null; wasInterrupted: boolean };
}

export type Outcome = 'passed' | 'interrupted' | 'failed' | 'invalid' | 'slo-missed';

export interface CacheRates {
  expectedHitRate: number | null;
  observedHitRate: number | null;
}

export interface TurnSummary {
  /** From 1. The row of turn 128 also covers all later ones. */
  turn: number;
  requests: { succeeded: number; failed: number; unfinished: number };
  tokens: { meanInput: number | null; meanOutput: number | null };
  cache: CacheRates;
  latencyMs: Record<Metric, Statistics | null>;
}

export interface Summary extends Omit<Manifest, 'findings'> {
  seed: number;
  outcome: Outcome;
  /** Rebuilt from the files of a run that was killed. */
  partial: boolean;
  requests: {
    succeeded: number;
    /** In any phase. */
    failed: number;
    unfinished: number;
    /** Unmeasured requests that did not fail. */
    warmup: number;
    /** The sum of the four above. */
    sent: number;
    measured: number;
    /** Later turns of the measured conversations that failed. */
    unsentTurns: number;
    resends: number;
    conversations: number;
  };
  /** Failed and unfinished over measured requests, or over all requests if that is higher. */
  errorRate: number | null;
  failures: Record<string, number>;
  failureSamples: Record<string, string>;
  window: Window | null;
  throughput: {
    requestsPerSecond: number | null;
    outputTokensPerSecond: number | null;
    inputTokensPerSecond: number | null;
  };
  load: {
    /** Requests sent a second, which an overloaded server's throughput falls short of. */
    offeredRequestsPerSecond: number | null;
    /** Of the load that an open loop asked for. */
    deliveredShare: number | null;
    missedSlots: number;
    idleSlots: number;
    peakInFlight: number;
    meanInFlight: number | null;
  };
  slo: { attainment: number | null; goodputPerSecond: number | null; met: boolean } | null;
  latencyMs: Record<Metric, Statistics | null>;
  tokens: {
    input: number;
    output: number;
    meanInput: number | null;
    meanOutput: number | null;
    /** What the plan asked for, and what the chat template adds to that. */
    meanPlannedInput: number | null;
    meanPlannedOutput: number | null;
    meanTemplate: number | null;
    reasoning: number;
    topUp: number;
    /** Some counts are ours, since the server gave none. */
    estimated: boolean;
    /** In and out, over all phases and the checks. */
    spent: number;
  };
  cache: CacheRates;
  /** Output tokens for each verification, where the server reports speculative decoding. */
  speculation: { acceptLength: number; verifySteps: number } | null;
  /** Over all phases. Only with the option `serverMetrics`. */
  serverMetrics?: ServerMetrics;
  perTurn: TurnSummary[];
  drawn: Drawn;
  client: {
    scheduleLagMs: Statistics | null;
    firstFrameDelayMs: Statistics | null;
    readDelayMs: Statistics | null;
    eventLoopDelayMs: Statistics | null;
    /** Of the sending threads' time. */
    busyShare: number | null;
    /** Of the whole process, over the load. */
    cpuSeconds: number | null;
    /** The share of successful requests that `chunkGap` and `itl` come from. Under 1 when reads were batched. */
    gapSampleShare: number | null;
  };
  verdict: { valid: boolean; findings: Finding[] };
}
