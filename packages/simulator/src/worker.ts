import { parentPort, workerData } from 'node:worker_threads';
import { startSimulator } from './server.js';
import type { WorkerCommand } from './thread.js';

const simulator = await startSimulator(workerData);
parentPort?.on('message', async (command: WorkerCommand) => {
  if (command === 'close') await simulator.close();
  parentPort?.postMessage(await simulator.stats());
});
parentPort?.postMessage(simulator.url);
