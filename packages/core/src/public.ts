export type { Conversation, Conversations, Message, Text, Turn, Words } from './conversation.js';
export { PlanError, ServerError, TurnpaceError } from './errors.js';
export { type MergeOptions, mergeRuns } from './merge/merge.js';
export type { Statistics } from './metrics/distribution.js';
export { latenciesOf, type TurnRecord } from './metrics/record.js';
export type { Finding, Outcome, Summary } from './metrics/summary-types.js';
export type { EndpointOptions, LoadOptions, Plan } from './plan/plan.js';
export { type DryRun, dryRun } from './run/dry-run.js';
export type { Progress } from './run/hooks.js';
export {
  type BenchmarkOptions,
  type ConcurrencyBenchmarkOptions,
  type RateBenchmarkOptions,
  runBenchmark,
  runConcurrencyBenchmark,
  runRateBenchmark,
} from './run/run.js';
export { runSmoke, type SmokeOptions, type SmokeResult } from './run/smoke.js';
export type { SentPrompt } from './runners/shard-job.js';
export { readSummary, summarizeRun } from './store/run-reader.js';
export type { WorkloadOptions } from './workloads/kinds.js';
