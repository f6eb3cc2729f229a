// Memory, time and TTFT error on very large datasets and traces: node dist/benchmarks/src/large-files.js [SCALE]
// SCALE 1 writes a 700 MB ShareGPT file and traces of 10 million rows, one at a time, in the temporary folder.

import { execFile } from 'node:child_process';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { print } from '../../cli/src/terminal.js';
import type { BenchmarkOptions } from '../../core/src/index.js';
import { startSimulatorThread } from '../../simulator/src/index.js';
import type { Trial, TrialResult } from './large-file-trial.js';
import { machineText } from './machine.js';
import { writeMooncakeTrace, writeShareGpt, writeShuffledAzureTrace } from './made-up-files.js';

const TTFT_MS = 20;
const LOAD_SECONDS = 12;
const ROUNDS = 3;
const MAX_PEAK_MB = 400;
const MAX_ERROR_RATIO = 2;
/** Four times the size may take this many times as long, which leaves room for noise but not for a square. */
const MAX_TIME_RATIO = 5;
/** The made-up traces also have 100 requests a second, of about 2,000 tokens in and 100 out. */
const AT_RATE = { requestRate: 100, arrival: 'poisson' } as const;

// biome-ignore format: a table
const CASES = [
  { name: 'ShareGPT, JSON', file: 'chats.json', size: 700e6, unit: 'MB', write: writeShareGpt, isTrace: false },
  { name: 'Azure, shuffled CSV', file: 'azure.csv', size: 10e6, unit: 'million rows', write: writeShuffledAzureTrace, isTrace: true },
  { name: 'Mooncake, JSON Lines', file: 'mooncake.jsonl', size: 10e6, unit: 'million rows', write: writeMooncakeTrace, isTrace: true },
];

/** In a process of its own, so that the peak memory is that trial's alone. */
async function trial(request: Trial): Promise<TrialResult> {
  const script = fileURLToPath(new URL('./large-file-trial.js', import.meta.url));
  return JSON.parse((await promisify(execFile)(process.execPath, [script, JSON.stringify(request)])).stdout);
}

async function underLoad(workload: BenchmarkOptions['workload'], pace: object): Promise<TrialResult> {
  const simulator = await startSimulatorThread({ ttftMs: TTFT_MS, itlMs: 10, maxBatch: 1024, cacheTokens: 0 });
  try {
    const load = { ...pace, durationSeconds: LOAD_SECONDS, warmUp: 2 };
    return await trial({ sendsLoad: true, options: { endpoint: { baseUrl: simulator.url }, workload, load } });
  } finally {
    await simulator.close();
  }
}

/** The least of the rounds at each percentile: other programs only add delay, and a stall of our own is in every round. */
const errorsOf = (rounds: TrialResult[]): number[] =>
  [0, 1].map((at) => Math.min(...rounds.map(({ ttftMs }) => ttftMs[at] as number)) - TTFT_MS);
const errorText = (rounds: TrialResult[]): string =>
  `${errorsOf(rounds)
    .map((ms) => ms.toFixed(2))
    .join(' / ')} ms`;

const scale = Number(process.argv[2] ?? 1);
if (!(scale > 0)) throw new Error('SCALE must be a positive number.');
const folder = await mkdtemp(join(tmpdir(), 'turnpace-large-'));
const misses: string[] = [];
try {
  print(`${machineText()}\n`);
  print(
    '| File | Size | Ready after | CPU to read and yield it all | Peak memory | TTFT error, p50 / p99 | Synthetic |',
  );
  print('|---|---|---|---|---|---|---|');
  for (const { name, file, size, unit, write, isTrace } of CASES) {
    const path = join(folder, file);
    const [workload, pace] = isTrace ? [{ trace: path }, {}] : [{ dataset: path, osl: 100 }, AT_RATE];
    const readWhole = async (amount: number): Promise<TrialResult> => {
      await write(path, Math.ceil(amount));
      return trial({ sendsLoad: false, options: { workload, load: pace } });
    };
    const row = (amount: number, read: TrialResult, peakMb: number, errors: string): void =>
      print(
        `| ${name} | ${amount / 1e6} ${unit} | ${read.readySeconds.toFixed(1)} s | ${read.cpuSeconds.toFixed(1)} s | ${peakMb} MB | ${errors} |`,
      );
    const quarter = await readWhole((size * scale) / 4);
    row((size * scale) / 4, quarter, quarter.peakMb, '|');
    const whole = await readWhole(size * scale);
    const loaded: TrialResult[] = [];
    const synthetic: TrialResult[] = [];
    for (let round = 0; round < ROUNDS; round++) {
      loaded.push(await underLoad(workload, pace));
      synthetic.push(await underLoad({ isl: 2000, osl: 100 }, AT_RATE));
    }
    await rm(path);
    const peakMb = Math.max(whole.peakMb, ...loaded.map((round) => round.peakMb));
    row(size * scale, whole, peakMb, `${errorText(loaded)} | ${errorText(synthetic)}`);
    if (peakMb >= MAX_PEAK_MB) misses.push(`${name}: memory`);
    if (whole.cpuSeconds > MAX_TIME_RATIO * quarter.cpuSeconds) misses.push(`${name}: time grows faster than size`);
    const limits = errorsOf(synthetic).map((ms) => MAX_ERROR_RATIO * ms);
    if (!errorsOf(loaded).every((ms, at) => ms <= (limits[at] as number))) misses.push(`${name}: TTFT error`);
  }
} finally {
  await rm(folder, { recursive: true });
}
print(misses.length > 0 ? `\nMissed: ${misses.join('; ')}` : '\nEvery target was met.');
process.exitCode = misses.length > 0 ? 1 : 0;
