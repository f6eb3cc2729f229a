// What each generated workload costs the client: node dist/benchmarks/src/generated-workloads.js
import { print } from '../../cli/src/terminal.js';
import { prepareRun, runBenchmark, type WorkloadOptions } from '../../core/src/index.js';
import { startSimulatorThread } from '../../simulator/src/index.js';
import { machineText } from './machine.js';

const TTFT_MS = 20;
const ROUNDS = 3;
const MAX_ERROR_RATIO = 2;
const TIMED_CONVERSATIONS = 100_000;
const LOAD = { requestRate: 100, durationSeconds: 4, warmUp: 1 };

const size = { kvCacheVolume: 200, tokensPerGbKvcache: 1_000_000, warmup: false };
const perRound = (value: number): number[] => [value, value, value];

/** Each has about 2,000 tokens in a request, and at least `TIMED_CONVERSATIONS`. The first is the baseline. */
// biome-ignore format: a table
const CASES: Record<string, WorkloadOptions> = {
  'synthetic': { isl: 2000, osl: 20 },
  'synthetic, drawn': { isl: 'lognormal:2000:1000', osl: 'normal:20:5', numTurns: 'uniform:1:5', numPrefixes: 100, prefixSkew: 1 },
  'mix': { kind: 'mix', numClients: 1, roundRatios: perRound(1), meanNewTokensPerRound: perRound(1200), meanReturnTokensPerRound: perRound(20), meanInterRoundInterval: perRound(0.2) },
  'long-doc-qa': { kind: 'long-doc-qa', ...size, documentLength: 2000, maxOutputLength: 20 },
  'multi-round-chat': { kind: 'multi-round-chat', ...size, sharedPromptLength: 400, chatHistoryLength: 1500, outputLength: 20, qps: 100, duration: 3000 },
  'long-doc-permutator': { kind: 'long-doc-permutator', numContexts: 10, contextLength: 150, systemPromptLength: 500, numPermutations: TIMED_CONVERSATIONS, maxOutputLength: 20 },
  'prefix-suffix-tuner': { kind: 'prefix-suffix-tuner', ...size, thrash: 200, contextLength: 2000 },
  'random-prefill': { kind: 'random-prefill', requestLength: 2000, numRequests: TIMED_CONVERSATIONS },
};

async function microsecondsEach(options: WorkloadOptions): Promise<number> {
  const { workload, shard, tokenizer } = await prepareRun({ workload: options, load: LOAD });
  tokenizer.close();
  const before = process.cpuUsage();
  let made = 0;
  for (const _conversation of workload.conversations(shard) as Iterable<unknown>) {
    if (++made === TIMED_CONVERSATIONS) break;
  }
  const { user, system } = process.cpuUsage(before);
  return (user + system) / made;
}

async function medianErrorMs(baseUrl: string, workload: WorkloadOptions): Promise<number> {
  const { latencyMs, errorRate, failures } = await runBenchmark({ endpoint: { baseUrl }, workload, load: LOAD });
  if (errorRate || !latencyMs.ttft) throw new Error(`Requests failed: ${JSON.stringify(failures)}`);
  return latencyMs.ttft.p50 - TTFT_MS;
}

// Other programs only add delay, so the least of the rounds is kept.
const errorsMs = new Map<string, number>();
const simulator = await startSimulatorThread({ ttftMs: TTFT_MS, itlMs: 10, maxBatch: 1024, cacheTokens: 0 });
try {
  for (let round = 0; round < ROUNDS; round++) {
    for (const [name, workload] of Object.entries(CASES)) {
      const errorMs = await medianErrorMs(simulator.url, workload);
      errorsMs.set(name, Math.min(errorMs, errorsMs.get(name) ?? errorMs));
    }
  }
} finally {
  await simulator.close();
}

print(`${machineText()}\n`);
print('| Workload | CPU to make a conversation | Median TTFT error |\n|---|---|---|');
for (const [name, workload] of Object.entries(CASES)) {
  print(`| ${name} | ${(await microsecondsEach(workload)).toFixed(1)} µs | ${errorsMs.get(name)?.toFixed(2)} ms |`);
}
const limitMs = MAX_ERROR_RATIO * (errorsMs.get('synthetic') as number);
const misses = [...errorsMs].filter(([, errorMs]) => errorMs > limitMs).map(([name]) => name);
print(misses.length > 0 ? `\nOver twice the synthetic error: ${misses.join(', ')}` : '\nEvery target was met.');
process.exitCode = misses.length > 0 ? 1 : 0;
