import { z } from 'zod';
import type { Phase, TurnRecord } from '../metrics/record.js';
import type { Manifest } from '../metrics/summary-types.js';
import { checkOptions } from '../plan/check.js';
import { abortSignal, outputFolder } from '../plan/fields.js';
import type { SentPrompt } from '../runners/shard-job.js';

/** A run's state, about twice a second. Counts cover all phases. */
export interface Progress {
  phase: Phase;
  elapsedSeconds: number;
  sent: number;
  done: number;
  failed: number;
  inFlight: number;
  /** The most that the client delayed a request that ended since the last report. */
  lagMs: number;
  /** Of the measured load, from 0 to 1; null if its size is unknown. */
  share: number | null;
}

/** What a caller gives besides the plan. Callbacks run on the caller's thread; if one throws, the run stops and rejects. */
export interface RunHooks {
  /** Stops dispatch. Requests in flight get the grace period, and the run resolves with what was measured. */
  signal?: AbortSignal;
  /** The same, without the grace period. */
  cancelSignal?: AbortSignal;
  /** The run's folder. Nothing is written without it. */
  outputDir?: string;
  /** Once the server has passed its checks, before any load. The load waits for a promise that it returns. */
  onReady?(manifest: Omit<Manifest, 'startedAt'>): unknown;
  onRecord?(record: TurnRecord): void;
  onPrompt?(prompt: SentPrompt): void;
  onProgress?(progress: Progress): void;
}

const callback = z.custom((value) => typeof value === 'function', 'expected a function').optional();
const hooksSchema = z.object({
  signal: abortSignal,
  cancelSignal: abortSignal,
  outputDir: outputFolder,
  onReady: callback,
  onRecord: callback,
  onPrompt: callback,
  onProgress: callback,
});

export function splitHooks<Options extends RunHooks>(options: Options): [RunHooks, Omit<Options, keyof RunHooks>] {
  const { signal, cancelSignal, outputDir, onReady, onRecord, onPrompt, onProgress, ...plan } = options;
  const hooks = { signal, cancelSignal, outputDir, onReady, onRecord, onPrompt, onProgress };
  checkOptions(hooksSchema, hooks);
  return [hooks, plan];
}
