import type { Conversation, Conversations } from '../conversation.js';
import type { Target } from '../endpoints/target.js';
import type { Finding } from '../metrics/summary-types.js';
import type { LoadPlan, Plan } from '../plan/plan.js';
import type { Shard } from '../shard.js';
import type { Tokenizer } from '../text/tokenizer.js';

/** When turns start. */
export type Pacing =
  /** A fixed number of slots. A slot is held by a whole conversation, or only while a request is in flight. */
  | { kind: 'closed'; slots: number; heldBy: 'conversation' | 'request' }
  | { kind: 'rate'; requestsPerSecond: number }
  /** At each turn's own `dueMs`. Conversations come in the order of their first turn's. */
  | { kind: 'timed' };

/** Sizes known before the run, for the planned total, the context check and the choice of threads. */
export interface WorkloadShape {
  meanTurns: number;
  meanInputTokens: number;
  meanOutputTokens: number;
  /** The longest prompt plus its reply. */
  longestTokens: number;
  /** Of a workload whose turns have their own times. */
  meanRequestsPerSecond?: number;
}

/** A lazy, seeded source of conversations. It runs on the caller's thread. */
export interface Workload {
  /** The workload's options with every choice filled in, as the saved plan holds them. */
  resolved: Plan['workload'];
  /** Infinity if the source never ends; undefined if it may. */
  count: number | undefined;
  conversations(shard: Shard): Conversations;
  /** A conversation like the real ones but on other text, for automatic warm-up and cool-down. */
  spare(index: number): Conversation;
  /** Unmeasured conversations that finish, and rest, before the load begins. */
  prelude?: { conversations(shard: Shard): Conversations; concurrency: number; restMs: number };
  /** Used when the plan gives neither a concurrency nor a rate. */
  pacing?: Pacing;
  defaultWarmUp: 'auto' | 0;
  /** Undefined when the conversations cannot be known in advance. */
  shape?: WorkloadShape;
  /** One line for the report. */
  description: string;
  /** Saved as `summary.workload.facts`. */
  facts?: Record<string, unknown>;
  findings?: Finding[];
  /** Lets go of a source that was opened, however little of it was read. */
  close?(): void;
}

export interface WorkloadContext {
  load: LoadPlan;
  /** The root of the workload's own draws. */
  seedKey: string;
  tokenizer: Tokenizer;
  /** Aborting it stops the reading of a file. */
  signal?: AbortSignal;
  target: Target;
}
