import { spawn } from 'node:child_process';
import { coreListsFor } from './cores.js';
import { runWhole, type Work } from './measure.js';
import type { Sheet } from './sheet.js';
import { CLI, cliWith, directFlagsOf, libraryWith, type Tool } from './tools.js';

interface Condition {
  name: string;
  tool: Tool;
  work: Partial<Work>;
  /** Processes that spin on the client's core. */
  rivals?: number;
  runs?: number;
}

const UNBATCHED = cliWith((job) => [...directFlagsOf(job), '--no-batched-reads']);
const streams = (count: number): Partial<Work> => ({ streams: count, requests: 2 * count });

// biome-ignore format: a table
const CONDITIONS: Condition[] = [
  { name: 'Healthy, 32 streams', tool: CLI, work: { ...streams(32), outputTokens: 30 }, runs: 10 },
  { name: 'Healthy, 100 requests/s', tool: CLI, work: { rate: 100, requests: 60, outputTokens: 30 }, runs: 10 },
  { name: '100 streams, 1 rival on the core', tool: CLI, work: streams(100), rivals: 1 },
  { name: '300 streams, 3 rivals on the core', tool: CLI, work: streams(300), rivals: 3 },
  { name: '600 streams, 6 rivals on the core', tool: CLI, work: streams(600), rivals: 6 },
  { name: '200 requests/s, onRecord blocks 2 ms', tool: libraryWith('2'), work: { rate: 200, requests: 400, outputTokens: 20 } },
  { name: '100 requests/s, onRecord blocks 8 ms', tool: libraryWith('8'), work: { rate: 100, requests: 200, outputTokens: 20 } },
  { name: '100 streams, onRecord blocks 30 ms', tool: libraryWith('30'), work: { ...streams(100), outputTokens: 50 } },
  { name: '1400 streams, every frame stamped', tool: UNBATCHED, work: streams(1400) },
  { name: '30000 requests/s', tool: CLI, work: { rate: 30_000, requests: 30_000, outputTokens: 2 } },
];

/** Holds the verdict against the truth: a valid run may be off in median TTFT or ITL by 5% or 1 ms, and no more. */
export async function verdicts({ repeats, sheet }: { repeats: number; sheet: Sheet }): Promise<void> {
  for (const { name, tool, work, rivals = 0, runs = repeats } of CONDITIONS) {
    const counts = { runs: 0, 'called valid': 0, 'really off': 0, 'valid but off': 0 };
    const spin = ['-c', coreListsFor().client, 'timeout', '300', 'sh', '-c', 'while :; do :; done'];
    const spinners = Array.from({ length: rivals }, () => spawn('taskset', spin, { stdio: 'ignore', detached: true }));
    try {
      for (let run = 0; run < runs; run++) {
        const result = await runWhole(tool, { api: 'chat', requests: 1, inputTokens: 200, outputTokens: 100, ...work });
        if (!result?.truth.ttft || !result.truth.tpot) continue;
        const { p50, itlP50 = 0, isValid } = result.reported;
        const isOff = (ms: number, trueMs: number): boolean => Math.abs(ms - trueMs) > Math.max(1, 0.05 * trueMs);
        const isWrong = isOff(p50, result.truth.ttft.p50) || isOff(itlP50, result.truth.tpot.p50);
        counts.runs++;
        if (isValid) counts['called valid']++;
        if (isWrong) counts['really off']++;
        if (isValid && isWrong) counts['valid but off']++;
      }
    } finally {
      for (const spinner of spinners) spinner.kill();
    }
    for (const [column, count] of Object.entries(counts)) sheet.add(name, column, count);
  }
}
