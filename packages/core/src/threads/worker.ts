import { type MessagePort, parentPort, workerData } from 'node:worker_threads';
import { messageOf, PlanError } from '../errors.js';
import type { Sink } from '../runners/shard-job.js';
import type { Deliver } from '../runners/supply.js';
import { openTokenizer } from '../text/open-tokenizer.js';
import { openLocalShard, type Source } from './local-shard.js';
import type { FromWorker, SourceName, ToWorker, WorkerStart } from './messages.js';
import { rehearse } from './rehearsal.js';

const BATCH_MS = 20;

const port = parentPort as MessagePort;
const { job, lookAhead } = workerData as WorkerStart;
const delivers: Partial<Record<SourceName, Deliver>> = {};
const rehearsal = new AbortController();
let batch: FromWorker[] = [];

function flush(): void {
  if (batch.length > 0) port.postMessage(batch);
  batch = [];
}

function postSoon(message: FromWorker): void {
  if (batch.push(message) === 1) setTimeout(flush, BATCH_MS);
}

function post(message: FromWorker): void {
  batch.push(message);
  flush();
}

const sourceOf = (source: SourceName, size: number): Source => ({
  lookAhead: size,
  order(count, deliver) {
    delivers[source] = deliver;
    post({ type: 'order', source, count });
  },
});

const sink: Sink = {
  onRecord: (record) => postSoon({ type: 'record', record }),
  onPrompt: (prompt) => postSoon({ type: 'prompt', prompt }),
  onTick: (tick) => post({ type: 'tick', tick }),
  onMeasured: () => post({ type: 'measured' }),
  onFinished: () => post({ type: 'finished' }),
  onError: (error) => post({ type: 'error', message: messageOf(error), isPlanError: error instanceof PlanError }),
};

port.on('message', (message: ToWorker) => {
  if (message.type === 'conversations') delivers[message.source]?.(message.conversations, message.isLast);
  else if (message.type === 'stop-rehearsing') rehearsal.abort();
  else if (message.type === 'start') shard.start(message.originMs, message.startMs);
  else if (message.type === 'connect') void shard.connect().then(() => post({ type: 'connected' }));
  else shard[message.type]();
});

const main = sourceOf('main', lookAhead.main);
const spares = lookAhead.spares === undefined ? undefined : sourceOf('spares', lookAhead.spares);
const tokenizer = await openTokenizer(job.tokenizer);
await rehearse(job, tokenizer, rehearsal.signal);
const shard = await openLocalShard(job, { main, spares, sink }, tokenizer);
post({ type: 'ready' });
