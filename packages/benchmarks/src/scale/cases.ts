// The timed processes load this table too, so it imports the product only inside its calls.
import { once } from 'node:events';
import { fileURLToPath } from 'node:url';
import type { BenchmarkOptions, Conversation, Summary } from '../../../core/src/public.js';
import type { SpecSweepOptions } from '../../../experiments/src/public.js';
import type { Simulator } from '../../../simulator/src/public.js';
import type { INPUTS } from './inputs.js';

export const BIN = fileURLToPath(new URL('../../../cli/src/bin.js', import.meta.url));
const MIX = fileURLToPath(new URL('../../../../bench-configs/mix.yaml', import.meta.url));

export interface Job {
  size: number;
  /** Of a simulator in another process. */
  url: string;
  input: string;
  /** Nothing is there yet. */
  output: string;
}

export type Case = {
  /** The small size and its unit. Without it, the case has only one size. */
  size?: [number, string];
  input?: keyof typeof INPUTS;
  /** The case whose output is this one's input. */
  after?: string;
  /** It prints its URL, gets `size` requests, and ends on SIGINT. */
  serves?: true;
  maxSeconds?: number;
} & ({ command(job: Job): unknown[] } | { call(job: Job): Promise<unknown> });

const core = () => import('../../../core/src/public.js');
const experiments = () => import('../../../experiments/src/public.js');
const report = () => import('../../../report/src/public.js');
const simulator = () => import('../../../simulator/src/public.js');

/** The words of a command line. Each value stays one word, even a path with spaces. */
const line = (texts: TemplateStringsArray, ...values: unknown[]): unknown[] =>
  texts.flatMap((text, at) => [...text.split(' ').filter(Boolean), ...values.slice(at, at + 1).flat()]);
const to = ({ url, output }: Job): unknown[] => line`-u ${url} --output-dir ${output} --warm-up 0`;
const upTo = (length: number): number[] => Array.from({ length }, (_, at) => at + 1);

const plan = <Load>({ url }: Job, load: Load) => ({
  endpoint: { baseUrl: url },
  workload: { isl: 1500, osl: 24, numTurns: 3 },
  load: { ...load, warmUp: 0 },
});
const SYNTHETIC = line`--isl 1500 --osl 24 --num-turns 3`;
const specSweep = ({ input, output }: Job): SpecSweepOptions => ({
  workloads: [input],
  outputDir: output,
  simulated: true,
  launch: { command: [process.execPath, BIN, 'simulate', '--'] },
  concurrencies: [128],
  maxNewTokens: 8,
});

export function requireSuccess({ requests, failures }: Summary): void {
  if (requests.failed > 0 || requests.succeeded === 0) throw new Error(`Requests failed: ${JSON.stringify(failures)}`);
}

function* ownConversations(count: number): Generator<Conversation> {
  for (const at of upTo(count))
    yield { turns: [{ text: `Question ${at}: why is it slow? `.repeat(100), maxTokens: 24 }] };
}

async function serve(starting: Promise<Pick<Simulator, 'url' | 'close'>>): Promise<void> {
  const server = await starting;
  const interrupted = once(process, 'SIGINT');
  process.stdout.write(server.url);
  await interrupted;
  await server.close();
}

export const SIMULATOR_OPTIONS = { ttftMs: 2, itlMs: 1, maxBatch: 1024 };
export const loadFor = (job: Job): BenchmarkOptions => plan(job, { concurrency: 96, numSessions: job.size / 3 });

const REQUESTS: Pick<Case, 'size'> = { size: [1200, 'requests'] };
const RUN = { size: [100_000, 'records'], input: 'run' } satisfies Partial<Case>;
const SHARDS = { size: [100, 'shards'], input: 'shards' } satisfies Partial<Case>;
const GPUSTACK = { size: [100, 'benchmarks'], input: 'gpustack' } satisfies Partial<Case>;
const SPEC = { size: [300, 'samples'], input: 'prompts.json' } satisfies Partial<Case>;
const RUNS: Pick<Case, 'size'> = { size: [12, 'runs'] };
const SEARCHED: Pick<Case, 'size'> = { size: [60, 'requests/s'] };

const replay = (input: keyof typeof INPUTS): Case => ({
  size: [1_000_000, 'rows'],
  input,
  command: (job) => line`direct --dry-run --trace ${job.input}`,
});
const reportAs = (format: string): Case => ({
  ...RUN,
  command: ({ input, output }) => line`report ${input} --format ${format} -o ${output}`,
});

/** A command's name is in lower case, and a library entry's is as it is exported. */
// biome-ignore format: a table
export const CASES: Record<string, Case> = {
  'help': { maxSeconds: 0.3, command: () => line`--help` },
  'direct help': { maxSeconds: 0.3, command: () => line`direct --help` },
  'simulate help': { maxSeconds: 0.3, command: () => line`simulate --help` },
  'smoke': { command: ({ url }) => line`smoke -u ${url}` },
  'direct': { ...REQUESTS, command: (job) => line`direct ${to(job)} ${SYNTHETIC} --concurrency 96 --num-sessions ${job.size / 3}` },
  'direct save-result': { ...REQUESTS, command: (job) => line`direct ${to(job)} ${SYNTHETIC} --concurrency 96 --num-sessions ${job.size / 3} --save-result ${`${job.output}.json`}` },
  'direct long-prompts': { size: [50_000, 'tokens'], command: (job) => line`direct ${to(job)} --isl ${job.size} --osl 8 --concurrency 8 --num-sessions 48` },
  'direct many-turns': { size: [20, 'turns'], command: (job) => line`direct ${to(job)} --isl 4000 --osl 4 --num-turns ${job.size} --concurrency 16 --num-sessions 16` },
  'dataset json': { size: [70, 'MB'], input: 'chats.json', command: ({ input }) => line`direct --dry-run --dataset ${input}` },
  'trace csv': replay('azure.csv'),
  'trace jsonl': replay('mooncake.jsonl'),
  'trace parquet': replay('mooncake.parquet'),
  'mix': { size: [120, 'users'], command: (job) => line`mix --config ${MIX} --no-simulate ${to(job)} --concurrency 96 --duration 600 --num-sessions ${job.size}` },
  'kv': { size: [30, 'GB'], command: (job) => line`kv ${to(job)} --workload long-doc-qa --tokens-per-gb-kvcache 6553 --kv-cache-volume ${job.size} --ldqa-max-output-length 8` },
  'sweep': { ...RUNS, command: (job) => line`sweep ${to(job)} --isl ${upTo(job.size / 3).map((at) => 100 * at).join()} --osl 8 --concurrency 24 --num-sessions 48` },
  'search': { ...SEARCHED, command: (job) => line`search ${to(job)} --osl 8 --slo ttft=500 --duration 1 --request-rate ${job.size / 2} --max-load ${job.size}` },
  'spec-sweep': { ...SPEC, command: ({ size, input, output }) => line`spec-sweep --simulate --workloads ${input} --output-dir ${output} --concurrencies 128 --max-new-tokens 8 --num-samples ${size}` },
  'compare': { ...RUNS, after: 'sweep', command: ({ input }) => line`compare ${input} ${input}` },
  'summarize': { ...RUN, command: ({ input }) => line`summarize ${input}` },
  ...Object.fromEntries(['html', 'markdown', 'summary-csv', 'requests-csv', 'vllm', 'hdr'].map((format) => [`report ${format}`, reportAs(format)])),
  'report sweep': { ...RUNS, after: 'sweep', command: ({ input, output }) => line`report ${input} -o ${output}` },
  'merge': { ...SHARDS, command: ({ input, output }) => line`merge ${input} --output-dir ${output}` },
  'gpustack': { ...GPUSTACK, command: ({ input }) => line`gpustack --dry-run --config ${`${input}/config.yaml`} --profile ${`${input}/profile.yaml`}` },
  'simulate': { ...REQUESTS, serves: true, command: () => line`simulate --port 0 --ttft-ms 2 --itl-ms 1 --max-batch 1024` },

  'runSmoke': { call: async ({ url }) => (await core()).runSmoke({ endpoint: { baseUrl: url } }) },
  'runConcurrencyBenchmark': { ...REQUESTS, call: async (job) => requireSuccess(await (await core()).runConcurrencyBenchmark(plan(job, { concurrency: 96, numSessions: job.size / 3 }))) },
  'runRateBenchmark': { size: [120, 'requests/s'], call: async (job) => requireSuccess(await (await core()).runRateBenchmark(plan(job, { requestRate: job.size, durationSeconds: 2 }))) },
  'runBenchmark': { size: [1200, 'own conversations'], call: async (job) => requireSuccess(await (await core()).runBenchmark({ ...plan(job, { concurrency: 96 }), workload: ownConversations(job.size) })) },
  'dryRun': { size: [30_000, 'conversations'], call: async (job) => (await core()).dryRun(plan(job, { numSessions: job.size })) },
  'readSummary': { ...RUN, call: async ({ input }) => (await core()).readSummary(input) },
  'summarizeRun': { ...RUN, call: async ({ input }) => (await core()).summarizeRun(input) },
  'mergeRuns': { ...SHARDS, call: async ({ input }) => requireSuccess(await (await core()).mergeRuns([input])) },
  'writeReport': { ...RUN, call: async ({ input, output }) => (await report()).writeReport(input, { output }) },
  'runSweep': { ...RUNS, call: async (job) => (await experiments()).runSweep({ ...plan(job, { concurrency: 24, numSessions: 48 }), workload: { osl: 8 }, repeats: job.size }) },
  'readSweep': { ...RUNS, after: 'sweep', call: async ({ input }) => (await experiments()).readSweep(input) },
  'experiments.compare': { ...RUNS, after: 'sweep', call: async ({ input }) => (await experiments()).compare(input, input) },
  'runSearch': { ...SEARCHED, call: async (job) => (await experiments()).runSearch({ ...plan(job, { requestRate: job.size / 2, durationSeconds: 1 }), slo: { ttft: 500 }, maxLoad: job.size }) },
  'readSearch': { ...SEARCHED, after: 'search', call: async ({ input }) => (await experiments()).readSearch(input) },
  'planSpecSweep': { size: [6, 'modes'], input: 'prompts.json', call: async (job) => (await experiments()).planSpecSweep({ ...specSweep(job), mtpNumSteps: upTo(job.size) }) },
  'runSpecSweep': { ...SPEC, call: async (job) => (await experiments()).runSpecSweep({ ...specSweep(job), numSamples: job.size }) },
  'readSpecSweeps, specSweepCsv': { size: SPEC.size, after: 'spec-sweep', call: ({ input }) => experiments().then(async ({ readSpecSweeps, specSweepCsv }) => specSweepCsv((await readSpecSweeps([input])).rows)) },
  'planGpustack': { ...GPUSTACK, call: async ({ input }) => (await experiments()).planGpustack({ config: `${input}/config.yaml`, profile: `${input}/profile.yaml` }) },
  'startSimulator': { ...REQUESTS, serves: true, call: async () => serve((await simulator()).startSimulator(SIMULATOR_OPTIONS)) },
  'startSimulatorThread': { ...REQUESTS, serves: true, call: async () => serve((await simulator()).startSimulatorThread(SIMULATOR_OPTIONS)) },
};
