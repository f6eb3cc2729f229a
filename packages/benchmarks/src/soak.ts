// A long run under mixed faults: node dist/benchmarks/src/soak.js [--seconds 600] [--streams 500] [--itl-ms 100]
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import { mkdtemp, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { text } from 'node:stream/consumers';
import { setTimeout as sleep } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { setFlagsFromString } from 'node:v8';
import { runInNewContext } from 'node:vm';
import { print, table } from '../../cli/src/terminal.js';
import { runBenchmark, type Summary, summarizeRun } from '../../core/src/index.js';
import type { FaultKind, SimulatorStats } from '../../simulator/src/index.js';

const FAULTY_SHARE = 0.05;
const OUTPUT_TOKENS = 50;
const SETTLE_MS = 500;
const MEMORY_SAMPLES = 10;
/** Of live memory, from the second sample to the last. */
const MAX_GROWTH_MIB = 16;

const REASON_BY_FAULT = {
  'http-status': 'http-500',
  redirect: 'redirect',
  'json-body': 'not-streamed',
  'html-body': 'html-body',
  'echo-headers': 'http-400',
  'error-frame': 'error-frame',
  'abort-finish': 'aborted',
  'content-filter': 'content-filter',
  'close-without-finish': 'truncated',
  'no-output': 'no-output',
  'bad-json-frame': 'bad-frame',
  stall: 'timeout',
} satisfies Partial<Record<FaultKind, string>>;
const RESETS = ['reset-before-response', 'reset-mid-stream'] as const;

async function startServer(streams: number, itlMs: number): Promise<{ url: string; stop(): Promise<SimulatorStats> }> {
  const kinds = [...Object.keys(REASON_BY_FAULT), ...RESETS];
  // The first fault that selects a request takes it, so the shares compound.
  const rate = 1 - (1 - FAULTY_SHARE) ** (1 / kinds.length);
  const faults = [...kinds, 'open-after-done'].map((kind) => ({ kind, rate }));
  // With no idle close, each resend is of a request that the server has counted.
  const flags = `--port 0 --keep-alive-ms 0 --max-batch ${streams} --itl-ms ${itlMs} --jitter 0.2`.split(' ');
  const bin = fileURLToPath(new URL('../../cli/src/bin.js', import.meta.url));
  const child = spawn(process.execPath, [bin, 'simulate', ...flags, '--faults', JSON.stringify(faults)]);
  process.on('exit', () => child.kill());
  const log = text(child.stderr);
  const [url] = await Promise.race([once(child.stdout, 'data'), log.then((why) => Promise.reject(new Error(why)))]);
  async function stop(): Promise<SimulatorStats> {
    child.kill();
    return JSON.parse((await log).trim().split('\n').at(-1) as string);
  }
  return { url: String(url).trim(), stop };
}

type Count = [what: string, server: number, ours: number];

function countsOf({ requests, tokens, failures }: Summary, server: SimulatorStats): Count[] {
  const struck = (kind: string): number => server.faults[kind as FaultKind] ?? 0;
  const dropped = (failures['connection-reset'] ?? 0) + (failures['connection-closed'] ?? 0);
  return [
    ['requests and resends', server.requests, requests.sent + requests.resends],
    ['succeeded', server.completed, requests.succeeded],
    ['unfinished', server.inFlight, requests.unfinished],
    ['input tokens', server.inputTokens, tokens.input],
    ['output tokens', server.outputTokens, tokens.output],
    ['resets, failed or resent', struck(RESETS[0]) + struck(RESETS[1]), dropped + requests.resends],
    ...Object.entries(REASON_BY_FAULT).map(([kind, reason]): Count => [reason, struck(kind), failures[reason] ?? 0]),
  ];
}

setFlagsFromString('--expose-gc');
const collectGarbage: () => void = runInNewContext('gc');
const openFiles = (): number => readdirSync('/dev/fd').length;

const flag = (fallback: string) => ({ type: 'string', default: fallback }) as const;
const { values } = parseArgs({ options: { seconds: flag('600'), streams: flag('500'), 'itl-ms': flag('100') } });
const [seconds, streams, itlMs] = [Number(values.seconds), Number(values.streams), Number(values['itl-ms'])];

const server = await startServer(streams, itlMs);
const outputDir = await mkdtemp(join(tmpdir(), 'turnpace-soak-'));
const handlesOf = (): number[] => [openFiles(), process.getActiveResourcesInfo().length];
await sleep(SETTLE_MS);
const handlesBefore = handlesOf();

const samples: { atSeconds: number; liveMib: number; rssMib: number; files: number }[] = [];
const summary = await runBenchmark({
  endpoint: { baseUrl: server.url, timeoutSeconds: 10 + (2 * OUTPUT_TOKENS * itlMs) / 1000 },
  workload: { isl: 500, osl: OUTPUT_TOKENS, numTurns: 4 },
  load: { concurrency: streams, durationSeconds: seconds, warmUp: 0 },
  outputDir,
  onProgress({ elapsedSeconds }) {
    if (samples.length === MEMORY_SAMPLES || elapsedSeconds < ((samples.length + 1) * seconds) / MEMORY_SAMPLES) return;
    collectGarbage();
    const { heapUsed, external, rss } = process.memoryUsage();
    const liveMib = (heapUsed + external) / 2 ** 20;
    samples.push({ atSeconds: elapsedSeconds, liveMib, rssMib: rss / 2 ** 20, files: openFiles() });
  },
});
await sleep(SETTLE_MS);
const [filesLeft = 0, handlesLeft = 0] = handlesOf().map((count, at) => count - (handlesBefore[at] ?? 0));
const counts = countsOf(summary, await server.stop());
counts.push(['sent, by the saved files', summary.requests.sent, (await summarizeRun(outputDir)).requests.sent]);
await rm(outputDir, { recursive: true });

const growthMib = (samples.at(-1)?.liveMib ?? 0) - (samples[1]?.liveMib ?? 0);
const problems = [
  ...counts.filter(([, theirs, ours]) => theirs !== ours).map(([what]) => `the counts of ${what} differ`),
  ...(growthMib > MAX_GROWTH_MIB ? [`live memory grew by ${growthMib.toFixed(1)} MiB`] : []),
  ...(filesLeft > 0 || handlesLeft > 0 ? ['something was left open'] : []),
];
const memoryRows = samples.map((sample) => Object.values(sample).map((value) => value.toFixed(0)));
print(`${table([['count', 'server', 'turnpace'], ...counts.map((row) => row.map(String))])}\n`);
print(`${table([['second', 'live MiB', 'RSS MiB', 'descriptors'], ...memoryRows])}\n`);
print(
  `Left open: ${filesLeft} descriptor(s), ${handlesLeft} handle(s). CPU: ${summary.client.cpuSeconds?.toFixed(0)} s.`,
);
print(problems.length > 0 ? `FAILED: ${problems.join('; ')}.` : 'Passed.');
process.exitCode = problems.length > 0 ? 1 : 0;
