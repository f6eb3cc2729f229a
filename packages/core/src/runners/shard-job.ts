import { isDeepStrictEqual } from 'node:util';
import type { Conversation } from '../conversation.js';
import type { Setup } from '../endpoints/preflight.js';
import type { Target } from '../endpoints/target.js';
import type { Phase, TurnRecord } from '../metrics/record.js';
import type { Tick } from '../metrics/tick.js';
import type { LoadPlan } from '../plan/plan.js';
import { withoutSecretFields } from '../plan/secrets.js';
import type { Shard } from '../shard.js';
import type { Pacing } from '../workloads/workload.js';
import type { Schedule } from './phases.js';
import type { Session } from './session.js';

/** All that a thread needs to send its share of the load, as plain data. `pacing` and `load` are the unsplit run's. */
export interface ShardJob {
  thread: number;
  shard: Shard;
  origin: 'main' | 'prelude';
  pacing: Pacing;
  load: LoadPlan;
  schedule: Schedule;
  /** This shard's own. */
  tokenBudget: number;
  socketsAhead: number;
  seedKey: string;
  target: Target;
  setup: Setup;
  tokenizer: string;
  wordPool: string[];
  firstChunkThreshold: number;
  batchedReads: boolean;
  logsPrompts: boolean;
  /** Conversations to rehearse with, or none. */
  rehearsal: Conversation[];
}

/** A request as it was sent. `body` is its JSON, less any secret field. */
export interface SentPrompt {
  conversation: number;
  sessionId: string;
  turn: number;
  turns: number;
  phase: Phase;
  maxTokens: number;
  body: string;
}

export const sentPromptOf = (
  { index, id, turn, conversation, next }: Session,
  phase: Phase,
  body: Buffer,
  { extraBody, saved }: Target,
): SentPrompt => ({
  conversation: index,
  sessionId: id,
  turn,
  turns: conversation.turns.length,
  phase,
  maxTokens: next.maxTokens,
  body: isDeepStrictEqual(extraBody, saved.extraBody) ? `${body}` : withoutSecretFields(JSON.parse(`${body}`)),
});

/** Where a shard's news goes. */
export interface Sink {
  onRecord(record: TurnRecord): void;
  onTick(tick: Tick): void;
  onPrompt(prompt: SentPrompt): void;
  /** Its measured requests have ended. It keeps up the cool-down until it is told to finish. */
  onMeasured(): void;
  onFinished(): void;
  onError(error: unknown): void;
}

/** A shard that is ready to send, on this thread or another. */
export interface ShardControl {
  /** Opens the sockets that the first requests need. */
  connect(): Promise<void>;
  /** `originMs` is on the scale of `processTimeMs`, and `startMs` counts from it. */
  start(originMs: number, startMs: number): void;
  interrupt(): void;
  finish(): void;
  close(): Promise<void>;
}
