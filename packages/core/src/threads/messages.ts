import type { Conversation } from '../conversation.js';
import type { TurnRecord } from '../metrics/record.js';
import type { Tick } from '../metrics/tick.js';
import type { SentPrompt, ShardJob } from '../runners/shard-job.js';

export type SourceName = 'main' | 'spares';

export interface WorkerStart {
  job: ShardJob;
  lookAhead: { main: number; spares: number | undefined };
}

export type ToWorker =
  | { type: 'conversations'; source: SourceName; conversations: Conversation[]; isLast: boolean }
  | { type: 'start'; originMs: number; startMs: number }
  | { type: 'stop-rehearsing' | 'connect' | 'interrupt' | 'finish' };

/** Sent in batches, since each message wakes the receiving thread. */
export type FromWorker =
  | { type: 'record'; record: TurnRecord }
  | { type: 'tick'; tick: Tick }
  | { type: 'prompt'; prompt: SentPrompt }
  | { type: 'order'; source: SourceName; count: number }
  | { type: 'error'; message: string; isPlanError: boolean }
  | { type: 'ready' | 'connected' | 'measured' | 'finished' };
