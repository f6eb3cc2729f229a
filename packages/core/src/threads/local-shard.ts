import { setTimeout as sleep } from 'node:timers/promises';
import { ReadBatcher } from '../endpoints/read-batcher.js';
import { httpTransport } from '../endpoints/transport.js';
import { randomFor } from '../random.js';
import { SystemClock } from '../runners/clock.js';
import type { ConversationLoop } from '../runners/conversation-loop.js';
import type { ShardControl, ShardJob, Sink } from '../runners/shard-job.js';
import { startShard, toolsFor } from '../runners/start-shard.js';
import { type Order, Supply } from '../runners/supply.js';
import type { Tokenizer } from '../text/tokenizer.js';

export interface Source {
  order: Order;
  lookAhead: number;
}

export interface ShardLinks {
  main: Source;
  spares: Source | undefined;
  sink: Sink;
}

/** A source may be waiting for the run's own records, so it is not waited for long. */
const MAX_STOCKING_MS = 1000;

/** Makes a shard ready on this thread, with conversations in stock. */
export async function openLocalShard(job: ShardJob, links: ShardLinks, tokenizer: Tokenizer): Promise<ShardControl> {
  const clock = new SystemClock();
  const tools = toolsFor(job, tokenizer);
  const main = new Supply(links.main.order, links.main.lookAhead);
  const spares = links.spares && new Supply(links.spares.order, links.spares.lookAhead);
  while (!(main.isStocked && spares?.isStocked !== false) && clock.nowMs() < MAX_STOCKING_MS) await sleep(1);

  const { holdsLength, pace, dialect } = job.setup;
  const mayBatch = job.batchedReads && holdsLength && dialect.stream;
  const random = randomFor(job.seedKey, 'stamped', job.shard.index);
  let loop: ConversationLoop | undefined;
  const transport = httpTransport(job.target, {
    clock,
    batcher: mayBatch ? new ReadBatcher(random, pace.tokensPerFrame) : undefined,
    onTokens: (tokens, fromMs, toMs) => loop?.tally.addTokens(tokens, fromMs, toMs),
  });

  return {
    connect: () => transport.openAhead(job.socketsAhead),
    start(originMs, startMs) {
      clock.setOrigin(originMs);
      transport.watch.restart();
      const takeLoopReport = () => transport.watch.takeReport();
      loop = startShard(job, { clock, transport, main, spares, tools, sink: links.sink, takeLoopReport }, startMs);
    },
    interrupt: () => loop?.interrupt(),
    finish: () => loop?.finish(),
    async close() {
      clock.close();
      await transport.close();
    },
  };
}
