// A harness that embeds turnpace, with its defaults but for warm-up, and with records being written.
import { runBenchmark } from '../../../core/src/index.js';
import type { Job } from './tools.js';

const job: Job = JSON.parse(process.argv[2] as string);
const blockMs = Number(process.argv[3]);
const cell = new Int32Array(new SharedArrayBuffer(4));
await runBenchmark({
  endpoint: { baseUrl: job.url, api: job.api },
  workload: { isl: job.inputTokens, osl: job.outputTokens, hitRate: 0 },
  load: { concurrency: job.streams, requestRate: job.rate, numSessions: job.requests, warmUp: 0 },
  workers: job.cores,
  outputDir: 'run',
  onRecord: () => blockMs > 0 && Atomics.wait(cell, 0, 0, blockMs),
});
