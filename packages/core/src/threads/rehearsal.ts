import { once } from 'node:events';
import type { Conversation } from '../conversation.js';
import { Ledger } from '../metrics/ledger.js';
import { processTimeMs } from '../runners/clock.js';
import type { ShardJob, Sink } from '../runners/shard-job.js';
import { Dealer } from '../runners/supply.js';
import { makeShard, UNSPLIT } from '../shard.js';
import type { Tokenizer } from '../text/tokenizer.js';
import { openLocalShard } from './local-shard.js';
import { openStandIn } from './stand-in.js';

/**
 * V8 compiles a function after a few thousand calls. Code compiled for the only instance of a closure is thrown
 * away when the run makes another, so two short acts come first.
 */
const ACT_SECONDS = [0.015, 0.015, 1.25];
/** Leaves the compiler idle time, which it needs on a single core. */
const REQUESTS_PER_SECOND = 4000;
const SLOTS = 32;
const LEAD_MS = 2;

/** The job's own runner and requests, sent to `origin` with none of the target's headers. */
function jobOfAct(job: ShardJob, origin: string, durationSeconds: number): ShardJob {
  const { pacing, target } = job;
  const route = { origin, pathStart: '', headers: {}, secrets: [], insecure: false };
  return {
    ...job,
    shard: UNSPLIT,
    target: { ...target, route, query: '', headers: { 'content-type': 'application/json' } },
    pacing:
      pacing.kind === 'closed' ? { ...pacing, slots: SLOTS } : { kind: 'rate', requestsPerSecond: REQUESTS_PER_SECOND },
    load: { thinkTimeSeconds: 0, graceSeconds: 0.02, maxInFlight: 2 * SLOTS },
    schedule: { warmUp: 0, durationSeconds, measuresMainOnly: false },
    tokenBudget: Number.POSITIVE_INFINITY,
    socketsAhead: SLOTS,
    logsPrompts: false,
  };
}

const withoutDelays = (conversation: Conversation): Conversation =>
  conversation.turns.some(({ delayMs }) => delayMs)
    ? { ...conversation, turns: conversation.turns.map((turn) => ({ ...turn, delayMs: 0 })) }
    : conversation;

async function act(job: ShardJob, samples: Conversation[], tokenizer: Tokenizer, signal?: AbortSignal): Promise<void> {
  const over = new AbortController();
  const end = (): void => over.abort();
  const ended = once(over.signal, 'abort');
  const ledger = new Ledger(undefined);
  const sink: Sink = {
    onRecord: (record) => ledger.addRecord(record),
    onTick: (tick) => ledger.addTick(tick),
    onPrompt() {},
    onMeasured() {},
    onError: end,
    onFinished: end,
  };
  const source = makeShard(Number.POSITIVE_INFINITY, UNSPLIT, (at) => samples[at % samples.length] as Conversation);
  const main = { order: new Dealer(source, Number.POSITIVE_INFINITY, 1, end).orderFor(0), lookAhead: 1 };
  signal?.addEventListener('abort', end, { signal: over.signal });
  const shard = await openLocalShard(job, { main, spares: undefined, sink }, tokenizer);
  await shard.connect();
  shard.start(processTimeMs() + LEAD_MS, 0);
  await ended;
  shard.finish();
  await shard.close();
}

/**
 * Runs the job against a stand-in on this thread, and drops the results. Cold code is several times slower, and
 * compiling it under a heavy load delays the stamps. The target sees none of this.
 */
export async function rehearse(job: ShardJob, tokenizer: Tokenizer, signal?: AbortSignal): Promise<void> {
  if (job.rehearsal.length === 0) return;
  // A sandbox may forbid listening. The run is then only colder, and the verdict shows any delay.
  const standIn = await openStandIn(job.setup.sampleReply).catch(() => undefined);
  if (!standIn) return;
  const samples = job.rehearsal.map(withoutDelays);
  try {
    for (const seconds of ACT_SECONDS) {
      if (!signal?.aborted) await act(jobOfAct(job, standIn.origin, seconds), samples, tokenizer, signal);
    }
  } finally {
    await standIn.close();
  }
}
