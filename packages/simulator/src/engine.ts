import seedrandom from 'seedrandom';
import type { Settings } from './options.js';
import { createPrefixCache, type PrefixCache } from './prefix-cache.js';
import type { Timers } from './timers.js';
import type { TokenSequence } from './token-sequence.js';

export interface Progress {
  cachedTokens: number;
  outputTokens: number;
  /** Steps after the prefill, which itself makes one token. */
  decodeSteps: number;
}

export interface Job {
  readonly sequence: TokenSequence;
  readonly arrivedMs: number;
  readonly outputTokens: number;
  readonly extraPrefillMs: number;
  readonly progress: Progress;
  /** Called after each step. At the last one, what it adds to `sequence` is cached too. */
  onStep(): void;
}

/** Work done since the start, for `/metrics`. */
export interface EngineTotals extends Progress {
  promptTokens: number;
  acceptedDrafts: number;
}

export interface Engine {
  readonly running: ReadonlySet<Job>;
  readonly waiting: ReadonlySet<Job>;
  readonly totals: Readonly<EngineTotals>;
  readonly cache: PrefixCache;
  isFull(): boolean;
  submit(job: Job): void;
  cancel(job: Job): void;
}

/** Tokens drafted in each decode step; 0 without speculation. */
export function draftsPerStep({ acceptLength, draftTokens }: Settings): number {
  return Math.max(draftTokens, Math.ceil(acceptLength - 1));
}

/** The batch, its queue and the cache. Each due time derives from the last one, so a late timer shifts nothing. */
export function createEngine(settings: Settings, timers: Timers): Engine {
  const { blockTokens } = settings;
  const running = new Set<Job>();
  const waiting = new Set<Job>();
  const totals = { promptTokens: 0, cachedTokens: 0, outputTokens: 0, decodeSteps: 0, acceptedDrafts: 0 };
  const cache = createPrefixCache(Math.floor(settings.cacheTokens / blockTokens));
  let startedJobs = 0;

  function start(job: Job, startMs: number): void {
    const { sequence, progress } = job;
    const random = seedrandom.alea(`jitter ${startedJobs++} of seed ${settings.seed}`);
    const jittered = (ms: number): number => ms * (1 + settings.jitter * (2 * random() - 1));
    running.add(job);

    // The last prompt token is always computed, since it yields the first output token.
    const reusableBlocks = Math.floor((sequence.tokens - 1) / blockTokens);
    progress.cachedTokens = Math.min(cache.match(sequence.blockHashes), reusableBlocks) * blockTokens;
    totals.promptTokens += sequence.tokens;
    totals.cachedTokens += progress.cachedTokens;
    const prefillMs = settings.ttftMs + settings.prefillMsPerToken * (sequence.tokens - progress.cachedTokens);
    let dueMs = startMs + jittered(prefillMs) + job.extraPrefillMs;

    function step(): void {
      if (!running.has(job)) return;
      const before = progress.outputTokens;
      if (before === 0) cache.store(sequence.blockHashes);
      else progress.decodeSteps += 1;
      progress.outputTokens = Math.min(job.outputTokens, 1 + Math.round(progress.decodeSteps * settings.acceptLength));
      totals.outputTokens += progress.outputTokens - before;
      totals.acceptedDrafts += progress.outputTokens - before - 1;
      if (before > 0) totals.decodeSteps += 1;
      job.onStep();
      if (progress.outputTokens === job.outputTokens) {
        cache.store(sequence.blockHashes);
        release(job, dueMs);
        return;
      }
      dueMs += jittered(settings.itlMs * (1 + settings.batchSlowdown * (running.size - 1)));
      timers.at(dueMs, step);
    }
    timers.at(dueMs, step);
  }

  function release(job: Job, freedMs: number): void {
    waiting.delete(job);
    if (!running.delete(job)) return;
    const [next] = waiting;
    if (!next) return;
    waiting.delete(next);
    start(next, Math.max(freedMs, next.arrivedMs));
  }

  return {
    running,
    waiting,
    totals,
    cache,
    isFull: () => running.size + waiting.size >= settings.maxBatch + settings.maxQueue,
    submit(job) {
      if (running.size < settings.maxBatch) start(job, job.arrivedMs);
      else waiting.add(job);
    },
    cancel: (job) => release(job, performance.now()),
  };
}
