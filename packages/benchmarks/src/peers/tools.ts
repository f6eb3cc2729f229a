import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

/** The same work for every tool: single turns on distinct prompts, in a closed loop or at a constant rate. */
export interface Job {
  url: string;
  api: 'chat' | 'generate';
  streams?: number;
  rate?: number;
  requests: number;
  inputTokens: number;
  outputTokens: number;
  /** The client's, each with a thread that sends. */
  cores?: number;
}

/** What a tool reports, in milliseconds. */
export interface Reported {
  p50: number;
  p99: number;
  itlP50?: number;
  isValid?: boolean;
}

export interface Tool {
  name: string;
  kind: 'turnpace' | 'floor' | 'native peer' | 'Python peer';
  version?: string[];
  command(job: Job): (string | number)[];
  /** In the folder where it ran. */
  resultFile: string;
  // biome-ignore lint/suspicious/noExplicitAny: each tool's own JSON
  read(result: any): Reported;
}

const MODEL = 'paced';
const TOKENIZER = process.env.TURNPACE_BENCH_TOKENIZER ?? 'openai-community/gpt2';
const script = (path: string): string[] => [process.execPath, fileURLToPath(new URL(path, import.meta.url))];
const either = ({ streams, rate }: Job, closed: string, open: string, ...alsoOpen: string[]): (string | number)[] =>
  streams === undefined ? [open, rate as number, ...alsoOpen] : [closed, streams];

const ourResult: Pick<Tool, 'kind' | 'resultFile' | 'read'> = {
  kind: 'turnpace',
  resultFile: 'run/summary.json',
  read: ({ latencyMs, verdict }) => ({ ...latencyMs.ttft, itlP50: latencyMs.itl?.p50, isValid: verdict.valid }),
};

/** Our command line, with `flags` in place of a job's. */
export const cliWith = (flags: (job: Job) => (string | number)[]): Tool => ({
  name: 'turnpace CLI',
  ...ourResult,
  command: (job) => [
    ...script('../../../cli/src/bin.js'),
    ...flags(job),
    '-u',
    job.url,
    '--warm-up',
    0,
    '--output-dir',
    'run',
  ],
});

// biome-ignore format: a command line
export const directFlagsOf = (job: Job): (string | number)[] => [
  'direct', '--api', job.api, '--isl', job.inputTokens, '--osl', job.outputTokens, '--hit-rate', 0,
  '--num-sessions', job.requests, ...either(job, '--concurrency', '--request-rate'),
  ...(job.cores ? ['--workers', job.cores] : []),
];

export const CLI = cliWith(directFlagsOf);

/** Our library. `blockMs` makes its `onRecord` hold the thread that long. */
export const libraryWith = (blockMs = '0'): Tool => ({
  name: 'turnpace library',
  ...ourResult,
  command: (job) => [...script('./library-client.js'), JSON.stringify(job), blockMs],
});

const floorWith = (name: string, ...more: string[]): Tool => ({
  name,
  kind: 'floor',
  command: (job) => [...script('./floor.js'), JSON.stringify(job), ...more],
  resultFile: 'result.json',
  read: (result) => result,
});

export const FLOOR = floorWith('floor (bare sockets)');
export const PARSING_FLOOR = floorWith('bare sockets that parse each frame', 'parse');

// Each peer streams, trusts the server's token counts, draws no progress and saves as little as it can.
// biome-ignore format: command lines
export const TOOLS: Tool[] = [
  CLI,
  libraryWith(),
  FLOOR,
  {
    name: 'vllm-bench',
    kind: 'native peer',
    version: ['vllm-bench', '--version'],
    command: (job) => [
      'vllm-bench', '--backend', 'openai-chat', '--base-url', job.url, '--model', MODEL, '--tokenizer', TOKENIZER,
      '--random-input-len', job.inputTokens, '--random-output-len', job.outputTokens, '--num-prompts', job.requests,
      ...either(job, '--max-concurrency', '--request-rate', '--burstiness', 'inf'),
      '--ignore-eos', '--disable-tqdm', '--no-steady-state', '--save-result', '--result-filename', 'result.json',
    ],
    resultFile: 'result.json',
    read: (result) => ({ p50: result.median_ttft_ms, p99: result.p99_ttft_ms }),
  },
  {
    name: 'AIPerf',
    kind: 'Python peer',
    version: ['aiperf', '--version'],
    command: (job) => [
      'aiperf', 'profile', '-m', MODEL, '-u', job.url, '--endpoint-type', 'chat', '--streaming', '--tokenizer', TOKENIZER,
      '--isl', job.inputTokens, '--osl', job.outputTokens, '--request-count', job.requests,
      ...either(job, '--concurrency', '--request-rate', '--arrival-pattern', 'constant'),
      '--use-server-token-count', '--ui-type', 'none', '--no-gpu-telemetry', '--no-server-metrics',
      '--workers-max', 1, '--record-processors', 1, '--export-level', 'summary', '--artifact-dir', '.',
    ],
    resultFile: 'profile_export_aiperf.json',
    read: (result) => result.time_to_first_token,
  },
  {
    name: 'GuideLLM',
    kind: 'Python peer',
    version: ['guidellm', '--version'],
    command: (job) => [
      'env', 'GUIDELLM__MAX_WORKER_PROCESSES=1', 'guidellm', 'run', '--backend', `kind=openai_http,target=${job.url},model=${MODEL}`,
      '--profile', either(job, 'kind=concurrent,streams=', 'kind=constant,rate=').join(''),
      '--constraint', `kind=max_requests,count=${job.requests}`, '--tokenizer', `kind=huggingface_auto,model=${TOKENIZER}`,
      '--data', `kind=synthetic_text,prompt_tokens=${job.inputTokens},output_tokens=${job.outputTokens}`,
      '--output', 'kind=json,path=result.json', '--disable-console',
    ],
    resultFile: 'result.json',
    read: (result) => result.benchmarks[0].metrics.time_to_first_token_ms.successful.percentiles,
  },
  {
    name: 'Ray',
    kind: 'Python peer',
    version: ['python3', '-c', 'import ray.llm._internal.serve.benchmark; print(ray.__version__)'],
    command: (job) => [
      'python3', '-m', 'ray.llm._internal.serve.benchmark', '-u', job.url, '-m', MODEL, '--tokenizer', TOKENIZER,
      '--isl', job.inputTokens, '--osl', job.outputTokens, '--hit-rate', 0, '--num-sessions', job.requests,
      ...either(job, '--concurrency', '--request-rate'), '--save-result', 'result.json',
    ],
    resultFile: 'result.json',
    read: ({ stats }) => ({ p50: stats.p50_ttft_ms, p99: stats.p99_ttft_ms }),
  },
];

/** A peer's version, or why it cannot run here. */
export function probe({ version = [process.execPath, '--version'] }: Tool): { version: string } | { problem: string } {
  const [program, ...args] = version as [string, ...string[]];
  const { error, status, stdout, stderr } = spawnSync(program, args, { encoding: 'utf8' });
  if (error) return { problem: `${program} is not on PATH` };
  const lastLine = (text: string): string => text.trim().split('\n').at(-1) ?? '';
  return status === 0 ? { version: lastLine(stdout) } : { problem: lastLine(stderr) };
}
