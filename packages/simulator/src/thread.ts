import { once } from 'node:events';
import { Worker } from 'node:worker_threads';
import { PlanError } from '../../core/src/basics.js';
import { parseOptions, type SimulatorOptions } from './options.js';
import type { Simulator } from './server.js';
import type { SimulatorStats } from './stats.js';

export type WorkerCommand = 'stats' | 'close';

/** Starts a simulated LLM server in a worker thread, so that its work does not delay the caller's event loop. */
export async function startSimulatorThread(options: SimulatorOptions = {}): Promise<Simulator> {
  const settings = parseOptions(options);
  const worker = new Worker(new URL('./worker.js', import.meta.url), { workerData: settings, execArgv: [] });
  const stopped = new AbortController();
  worker.on('error', (error) => stopped.abort(error));
  const exited = new Promise((resolve) => worker.on('exit', resolve)).then(() =>
    stopped.abort(new Error('The simulator thread has stopped.')),
  );

  async function nextMessage<Message>(): Promise<Message> {
    try {
      return (await once(worker, 'message', { signal: stopped.signal }))[0];
    } catch {
      await exited;
      // An error loses its class between threads, and keeps its name.
      const { reason } = stopped.signal;
      throw reason?.name === 'PlanError' ? new PlanError(reason.message) : reason;
    }
  }

  // One command at a time, so that each answer belongs to the last one sent.
  let lastAnswer: Promise<unknown> = Promise.resolve();
  function ask(command: WorkerCommand): Promise<SimulatorStats> {
    const answer = lastAnswer.then(() => {
      worker.postMessage(command);
      return nextMessage<SimulatorStats>();
    });
    lastAnswer = answer;
    return answer;
  }

  let finalStats: Promise<SimulatorStats> | undefined;
  return {
    url: await nextMessage<string>(),
    model: settings.model,
    stats: () => finalStats ?? ask('stats'),
    async close() {
      finalStats ??= ask('close');
      await finalStats.finally(() => worker.terminate());
    },
  };
}
