// A harness that embeds turnpace, with its defaults but for warm-up, and with records being written.
import { runBenchmark } from '../../../core/src/index.js';
import type { Job } from './tools.js';

const job: Job = JSON.parse(process.argv[2] as string);
await runBenchmark({
  endpoint: { baseUrl: job.url, api: job.api },
  workload: { isl: job.inputTokens, osl: job.outputTokens, hitRate: 0 },
  load: { concurrency: job.streams, requestRate: job.rate, numSessions: job.requests, warmUp: 0 },
  outputDir: 'run',
});
