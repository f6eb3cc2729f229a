import { promptMaker } from '../endpoints/prompt.js';
import { scrubberFor } from '../plan/secrets.js';
import { thinkTimer } from '../plan/think-time.js';
import type { Tokenizer } from '../text/tokenizer.js';
import { WordWriter } from '../text/word-writer.js';
import { runClosedLoop } from './closed-loop.js';
import { ConversationLoop, type LoopParts } from './conversation-loop.js';
import { runAtRate } from './rate.js';
import type { ShardJob } from './shard-job.js';
import { runTimed } from './timed.js';

export function toolsFor(job: ShardJob, tokenizer: Tokenizer): LoopParts['tools'] {
  const { setup, target, wordPool, seedKey } = job;
  const writer = new WordWriter(wordPool, seedKey, setup.serverTokensPerWord);
  const countsText = !setup.reportsUsage || Number.isFinite(job.tokenBudget);
  // The first count loads the encoder, which must not happen on the clock.
  if (countsText) tokenizer.count('');
  return {
    makePrompt: promptMaker(target.saved, setup.request, writer, tokenizer.renderChat),
    setup,
    think: thinkTimer(job.load, seedKey),
    count: countsText ? tokenizer.count : undefined,
    countAnswer: tokenizer.count,
    scrub: scrubberFor(target.secrets),
  };
}

/** Sets a shard's runner going. Its first request is due at `startMs`. */
export function startShard(job: ShardJob, parts: LoopParts, startMs: number): ConversationLoop {
  const loop = new ConversationLoop(job, parts, startMs);
  const { pacing } = job;
  if (pacing.kind === 'closed') runClosedLoop(loop, pacing);
  else if (pacing.kind === 'rate') runAtRate(loop, pacing.requestsPerSecond);
  else runTimed(loop);
  return loop;
}
