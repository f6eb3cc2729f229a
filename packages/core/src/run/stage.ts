import type { Conversations } from '../conversation.js';
import { scrubberFor } from '../plan/secrets.js';
import type { ShardControl, ShardJob, Sink } from '../runners/shard-job.js';
import { Dealer } from '../runners/supply.js';
import type { Tokenizer } from '../text/tokenizer.js';
import { openLocalShard, type ShardLinks, type Source } from '../threads/local-shard.js';
import { rehearse } from '../threads/rehearsal.js';
import type { Recorder } from './recorder.js';

/** One stretch of sending: a prelude, or the load itself. */
export interface Stage {
  /** One for each thread. A single job runs on the caller's. */
  jobs: ShardJob[];
  conversations: Conversations;
  conversationLimit: number;
  spares: Conversations | undefined;
  /** Conversations kept ready for each thread, where they cannot be had at once. */
  lookAhead: number;
  /** Called when all threads are ready. It says when the first request is due. */
  begin(): { originMs: number; startMs: number };
}

export interface StageContext {
  tokenizer: Tokenizer;
  recorder: Recorder;
  /** Dispatch stops on the first, and what is in flight is cancelled on the second. */
  stopSignal: AbortSignal;
  cancelSignal: AbortSignal;
}

export async function runStage(stage: Stage, context: StageContext): Promise<void> {
  const { jobs } = stage;
  const { recorder, tokenizer, stopSignal, cancelSignal } = context;
  const main = new Dealer(stage.conversations, stage.conversationLimit, jobs.length, recorder.onError);
  const spares = stage.spares && new Dealer(stage.spares, Number.POSITIVE_INFINITY, jobs.length, recorder.onError);
  const measuring = new Set(jobs);
  const running = new Set(jobs);
  const over = new AbortController();
  let shards: ShardControl[] = [];
  // Never inside the caller's `onRecord`, which a shard calls halfway through ending a turn.
  const tellAll = (order: 'interrupt' | 'finish') => (): void =>
    queueMicrotask(() => {
      for (const shard of shards) shard[order]();
    });

  async function open(job: ShardJob): Promise<ShardControl> {
    const onMeasured = (): void => {
      // Cool-down lasts until the last measured request of any thread has ended.
      if (measuring.delete(job) && measuring.size === 0) for (const shard of shards) shard.finish();
    };
    const onFinished = (): void => {
      onMeasured();
      if (running.delete(job) && running.size === 0) over.abort();
    };
    const { onRecord, onTick, onPrompt, onError } = recorder;
    const sink: Sink = { onRecord, onTick, onPrompt, onError, onMeasured, onFinished };
    const sourceOf = (dealer: Dealer): Source => ({
      order: dealer.orderFor(job.thread),
      lookAhead: jobs.length === 1 && !dealer.isAsync ? 1 : stage.lookAhead,
    });
    const links: ShardLinks = { main: sourceOf(main), spares: spares && sourceOf(spares), sink };
    if (jobs.length === 1) {
      await rehearse(job, tokenizer, stopSignal);
      return openLocalShard(job, links, tokenizer);
    }
    const { openWorkerShard } = await import('../threads/worker-shard.js');
    return openWorkerShard(job, links, stopSignal, (cause) => {
      const message = `Sending thread ${job.thread} died (${scrubberFor(job.target.secrets)(cause)}), so its share of the load stopped and its requests in flight are unfinished. Run again, with more memory if it ran out.`;
      recorder.addFinding({ code: 'thread-died', message, invalidates: true });
      onFinished();
    });
  }

  try {
    const opened = await Promise.allSettled(jobs.map(open));
    shards = opened.flatMap((result) => (result.status === 'fulfilled' ? [result.value] : []));
    for (const result of opened) if (result.status === 'rejected') throw result.reason;
    if (stopSignal.aborted) return;
    // Only now, or one thread's sockets could take the last descriptors while another still loads its code.
    await Promise.all(shards.map((shard) => shard.connect()));
    if (stopSignal.aborted || over.signal.aborted) return;
    stopSignal.addEventListener('abort', tellAll('interrupt'), { signal: over.signal });
    cancelSignal.addEventListener('abort', tellAll('finish'), { signal: over.signal });
    const ended = new Promise((resolve) => over.signal.addEventListener('abort', resolve));
    const { originMs, startMs } = stage.begin();
    for (const shard of shards) shard.start(originMs, startMs);
    await ended;
  } finally {
    main.close();
    await Promise.all(shards.map((shard) => shard.close()));
  }
}
