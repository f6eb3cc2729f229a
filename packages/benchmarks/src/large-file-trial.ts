// One measurement for large-files.ts, which starts it as a process.
import { type BenchmarkOptions, prepareRun, runBenchmark } from '../../core/src/index.js';

export interface Trial {
  /** Otherwise every conversation is made, and none is sent. */
  sendsLoad: boolean;
  options: BenchmarkOptions;
}

export interface TrialResult {
  readySeconds: number;
  cpuSeconds: number;
  peakMb: number;
  /** The median and the 99th percentile, if load was sent. */
  ttftMs: number[];
}

const { sendsLoad, options }: Trial = JSON.parse(process.argv[2] as string);
let readySeconds = 0;
let ttftMs: number[] = [];
const onReady = (): void => {
  readySeconds = performance.now() / 1000;
};

if (sendsLoad) {
  const { latencyMs, failures, errorRate } = await runBenchmark({ ...options, onReady });
  if (errorRate || !latencyMs.ttft) throw new Error(`Requests failed: ${JSON.stringify(failures)}`);
  ttftMs = [latencyMs.ttft.p50, latencyMs.ttft.p99];
} else {
  const { workload, shard } = await prepareRun(options);
  onReady();
  let made = 0;
  for await (const _conversation of workload.conversations(shard)) made++;
  if (made !== workload.count) throw new Error(`Made ${made} of ${workload.count} conversations.`);
}

const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage();
const cpuSeconds = (userCPUTime + systemCPUTime) / 1e6;
const result: TrialResult = { readySeconds, cpuSeconds, peakMb: Math.round((maxRSS * 1024) / 1e6), ttftMs };
process.stdout.write(JSON.stringify(result));
