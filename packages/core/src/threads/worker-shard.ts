import { Worker } from 'node:worker_threads';
import { anyOf } from '../abort.js';
import { messageOf, PlanError, TurnpaceError } from '../errors.js';
import type { ShardControl, ShardJob } from '../runners/shard-job.js';
import type { ShardLinks } from './local-shard.js';
import type { FromWorker, ToWorker, WorkerStart } from './messages.js';

/** Makes a shard ready on a thread of its own. `onDeath` is called if that thread ends before its shard has. */
export function openWorkerShard(
  job: ShardJob,
  links: ShardLinks,
  stopSignal: AbortSignal,
  onDeath: (cause: string) => void,
): Promise<ShardControl> {
  const { sink } = links;
  const workerData: WorkerStart = { job, lookAhead: { main: links.main.lookAhead, spares: links.spares?.lookAhead } };
  const worker = new Worker(new URL('./worker.js', import.meta.url), { workerData, execArgv: [] });
  const post = (message: ToWorker): void => worker.postMessage(message);
  // A signal of its own, since Node prints a warning at the eleventh listener on one.
  const stop = anyOf(stopSignal);
  const stopRehearsing = (): void => post({ type: 'stop-rehearsing' });
  if (stop.aborted) stopRehearsing();
  stop.addEventListener('abort', stopRehearsing);
  let state: 'opening' | 'ready' | 'over' = 'opening';
  let cause = 'it exited';
  const { promise: connected, resolve: onConnected } = Promise.withResolvers<void>();
  const control: ShardControl = {
    connect() {
      post({ type: 'connect' });
      return connected;
    },
    start: (originMs, startMs) => post({ type: 'start', originMs, startMs }),
    interrupt: () => post({ type: 'interrupt' }),
    finish: () => post({ type: 'finish' }),
    async close() {
      state = 'over';
      await worker.terminate();
    },
  };

  return new Promise((resolve, reject) => {
    function receive(message: FromWorker): void {
      if (message.type === 'record') sink.onRecord(message.record);
      else if (message.type === 'tick') sink.onTick(message.tick);
      else if (message.type === 'prompt') sink.onPrompt(message.prompt);
      else if (message.type === 'connected') onConnected();
      else if (message.type === 'measured') sink.onMeasured();
      else if (message.type === 'error') sink.onError(new (message.isPlanError ? PlanError : Error)(message.message));
      else if (message.type === 'order') {
        const { source, count } = message;
        links[source]?.order(count, (conversations, isLast) =>
          post({ type: 'conversations', source, conversations, isLast }),
        );
      } else if (message.type === 'ready') {
        state = 'ready';
        resolve(control);
      } else {
        state = 'over';
        sink.onFinished();
      }
    }
    worker.on('message', (batch: FromWorker[]) => batch.forEach(receive));
    worker.on('error', (error) => {
      cause = messageOf(error);
    });
    worker.on('exit', () => {
      stop.removeEventListener('abort', stopRehearsing);
      onConnected();
      if (state === 'opening') reject(new TurnpaceError(`A worker thread could not start: ${cause}`));
      else if (state === 'ready') onDeath(cause);
    });
  });
}
