// What each workload costs the client under load: node dist/benchmarks/src/workload-cost.js generated|files
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { print } from '../../cli/src/terminal.js';
import { type LoadOptions, prepareRun, runBenchmark, type WorkloadOptions } from '../../core/src/index.js';
import { startSimulatorThread } from '../../simulator/src/index.js';
import { machineText } from './machine.js';
import { writeMooncakeTrace, writeShareGpt, writeShuffledAzureTrace } from './made-up-files.js';

const TTFT_MS = 20;
const ROUNDS = 3;
const MAX_ERROR_RATIO = 2;
const TIMED_CONVERSATIONS = 100_000;
const REQUEST_RATE = 100;

const size = { kvCacheVolume: 200, tokensPerGbKvcache: 1_000_000, warmup: false };
const perRound = (value: number): number[] => [value, value, value];

/** Each has about 2,000 tokens in a request, and at least `TIMED_CONVERSATIONS`. The first is the baseline. */
// biome-ignore format: a table
const GENERATED: Record<string, WorkloadOptions> = {
  'synthetic': { isl: 2000, osl: 20 },
  'synthetic, drawn': { isl: 'lognormal:2000:1000', osl: 'normal:20:5', numTurns: 'uniform:1:5', numPrefixes: 100, prefixSkew: 1 },
  'mix': { kind: 'mix', numClients: 1, roundRatios: perRound(1), meanNewTokensPerRound: perRound(1200), meanReturnTokensPerRound: perRound(20), meanInterRoundInterval: perRound(0.2) },
  'long-doc-qa': { kind: 'long-doc-qa', ...size, documentLength: 2000, maxOutputLength: 20 },
  'multi-round-chat': { kind: 'multi-round-chat', ...size, sharedPromptLength: 400, chatHistoryLength: 1500, outputLength: 20, qps: 100, duration: 3000 },
  'long-doc-permutator': { kind: 'long-doc-permutator', numContexts: 10, contextLength: 150, systemPromptLength: 500, numPermutations: TIMED_CONVERSATIONS, maxOutputLength: 20 },
  'prefix-suffix-tuner': { kind: 'prefix-suffix-tuner', ...size, thrash: 200, contextLength: 2000 },
  'random-prefill': { kind: 'random-prefill', requestLength: 2000, numRequests: TIMED_CONVERSATIONS },
};

/** The traces have 100 requests a second too. The dataset is too large to be held, so it is read during the run. */
async function fileCasesIn(folder: string): Promise<Record<string, WorkloadOptions>> {
  const [dataset, azure, mooncake] = [
    join(folder, 'chats.json'),
    join(folder, 'azure.csv'),
    join(folder, 'trace.jsonl'),
  ];
  await writeShareGpt(dataset, 70e6);
  await writeShuffledAzureTrace(azure, 1e6);
  await writeMooncakeTrace(mooncake, 1e6);
  return {
    synthetic: { isl: 2000, osl: 100 },
    'ShareGPT, 70 MB': { dataset, osl: 100 },
    'Azure, a million rows': { trace: azure },
    'Mooncake, a million rows': { trace: mooncake },
  };
}

const group = process.argv[2];
if (group !== 'generated' && group !== 'files') throw new Error('Name the workloads: generated or files.');
const loadOf = (workload: WorkloadOptions): LoadOptions => ({
  ...(group === 'files' ? { durationSeconds: 5, warmUp: 1 } : { durationSeconds: 3, warmUp: 0.5 }),
  ...(!('trace' in workload) && { requestRate: REQUEST_RATE }),
});

async function microsecondsEach(options: WorkloadOptions): Promise<number> {
  const { workload, shard, tokenizer } = await prepareRun({ workload: options, load: loadOf(options) });
  tokenizer.close();
  const before = process.cpuUsage();
  let made = 0;
  for await (const _conversation of workload.conversations(shard)) if (++made === TIMED_CONVERSATIONS) break;
  const { user, system } = process.cpuUsage(before);
  return (user + system) / made;
}

type ErrorMs = Record<'p50' | 'p99', number>;

/** Other programs only add delay, and a stall of our own is in every round, so the least of the rounds is kept. */
async function ttftErrorsOf(cases: Record<string, WorkloadOptions>): Promise<Record<string, ErrorMs>> {
  const errors: Record<string, ErrorMs> = {};
  const simulator = await startSimulatorThread({ ttftMs: TTFT_MS, itlMs: 10, maxBatch: 1024, cacheTokens: 0 });
  const endpoint = { baseUrl: simulator.url };
  try {
    for (let round = 0; round < ROUNDS; round++) {
      for (const [name, workload] of Object.entries(cases)) {
        const {
          latencyMs: { ttft },
          errorRate,
          failures,
        } = await runBenchmark({ endpoint, workload, load: loadOf(workload) });
        if (errorRate || !ttft) throw new Error(`Requests failed: ${JSON.stringify(failures)}`);
        const least = (key: keyof ErrorMs): number =>
          Math.min(ttft[key] - TTFT_MS, errors[name]?.[key] ?? Number.POSITIVE_INFINITY);
        errors[name] = { p50: least('p50'), p99: least('p99') };
      }
    }
  } finally {
    await simulator.close();
  }
  return errors;
}

const folder = await mkdtemp(join(tmpdir(), 'turnpace-workloads-'));
try {
  const cases = group === 'files' ? await fileCasesIn(folder) : GENERATED;
  const errors = await ttftErrorsOf(cases);
  const misses: string[] = [];
  print(`${machineText()}\n`);
  print('| Workload | CPU to make a conversation | TTFT error, p50 / p99 |\n|---|---|---|');
  for (const [name, workload] of Object.entries(cases)) {
    const [{ p50, p99 }, baseline] = [errors[name], errors.synthetic] as [ErrorMs, ErrorMs];
    print(
      `| ${name} | ${(await microsecondsEach(workload)).toFixed(1)} µs | ${p50.toFixed(2)} / ${p99.toFixed(2)} ms |`,
    );
    if (p50 > MAX_ERROR_RATIO * baseline.p50 || p99 > MAX_ERROR_RATIO * baseline.p99) misses.push(name);
  }
  print(misses.length > 0 ? `\nOver twice the synthetic error: ${misses.join('; ')}` : '\nEvery target was met.');
  process.exitCode = misses.length > 0 ? 1 : 0;
} finally {
  await rm(folder, { recursive: true });
}
