// Times `bench-cli report` on a made-up run: node dist/benchmarks/src/large-report.js [RECORDS] [FORMAT...]
import { mkdtemp, open, readFile, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import {
  Distribution,
  RUN_FILES,
  randomFor,
  roundToMicrosecond,
  runBenchmark,
  summarizeRun,
  type Tick,
  type TurnRecord,
  toJsonFile,
} from '../../core/src/index.js';
import { startSimulator } from '../../simulator/src/index.js';
import { timeCli } from './time-cli.js';

const [count = '1000000', ...formats] = process.argv.slice(2);
const RECORDS = Number(count);
const RECORDS_PER_TICK = 140;
const TICK_MS = 500;
const TURNS = 4;
const GAPS_PER_TURN_AND_TICK = 100;
const TARGETS = { seconds: 10, peakMb: 300, fileMb: 3 };

const random = randomFor('large-report');
/** Spread over a factor of 55, so that every histogram has many buckets in use. */
const about = (ms: number): number => Math.round(1000 * ms * Math.exp(2 * (random() + random() - 1))) / 1000;

/** A short real run, whose manifest and first record are the pattern of the long one. */
async function patternIn(folder: string): Promise<TurnRecord> {
  const simulator = await startSimulator({ ttftMs: 1, itlMs: 1 });
  const load = { concurrency: 1, numSessions: 1, warmUp: 0 };
  const options = { endpoint: { baseUrl: simulator.url }, workload: { osl: 20, numTurns: TURNS }, load };
  await runBenchmark({ ...options, slo: { ttft: 500 }, outputDir: folder }).finally(() => simulator.close());
  return JSON.parse((await readFile(join(folder, RUN_FILES.records), 'utf8')).split('\n')[0] as string);
}

function recordAt(index: number, pattern: TurnRecord): TurnRecord {
  const sentMs = roundToMicrosecond((index * TICK_MS) / RECORDS_PER_TICK);
  const firstOutputMs = roundToMicrosecond(sentMs + about(150));
  const endMs = roundToMicrosecond(firstOutputMs + about(2000));
  const conversation = Math.floor(index / TURNS);
  const inputTokens = Math.round(about(2000));
  return {
    ...pattern,
    ...{ conversation, sessionId: `${pattern.sessionId}-${conversation}`, turn: index % TURNS },
    ...{ dueMs: sentMs, startMs: sentMs, sentMs, lagMs: about(0.1), readDelayMs: about(0.1) },
    ...{
      firstOutputMs,
      firstAnswerMs: firstOutputMs,
      firstChunkMs: endMs,
      lastOutputMs: endMs,
      finishMs: endMs,
      endMs,
    },
    ...{ inputTokens, cachedTokens: Math.round(inputTokens * random()) },
    outcome: random() < 0.001 ? { kind: 'failed', reason: 'http-503', message: 'busy' } : pattern.outcome,
  };
}

function tickAt(index: number, sent: number): Tick {
  const gaps: Tick['gaps'] = {};
  for (let turn = 0; turn < TURNS; turn++) {
    const distribution = new Distribution();
    for (let gap = 0; gap < GAPS_PER_TURN_AND_TICK; gap++) distribution.add(about(20), 7);
    gaps[turn] = { requests: sent / TURNS, chunkGap: distribution.save(), itl: distribution.save() };
  }
  const atMs = (index + 1) * TICK_MS;
  const tokens = Array.from({ length: 100 }, (_, step) => [atMs - TICK_MS + 5 * step, Math.round(about(20))]).flat();
  const counts = { sent, sentMeasured: sent, inFlight: 600, peakInFlight: 700, missedSlots: 0, idleSlots: 0 };
  return { thread: 0, atMs, phase: 'measured', ...counts, tokens, gaps };
}

async function writeLargeRun(folder: string): Promise<void> {
  const pattern = await patternIn(folder);
  const records = await open(join(folder, RUN_FILES.records), 'w');
  const timeline = await open(join(folder, RUN_FILES.timeline), 'w');
  for (let first = 0; first < RECORDS; first += RECORDS_PER_TICK) {
    const length = Math.min(RECORDS_PER_TICK, RECORDS - first);
    await records.writeFile(
      Array.from({ length }, (_, at) => `${JSON.stringify(recordAt(first + at, pattern))}\n`).join(''),
    );
    await timeline.writeFile(`${JSON.stringify(tickAt(first / RECORDS_PER_TICK, length))}\n`);
  }
  await timeline.writeFile(
    `${JSON.stringify({ milestones: { closed: { cpuSeconds: null, wasInterrupted: false } } })}\n`,
  );
  await Promise.all([records.close(), timeline.close()]);
  await writeFile(join(folder, RUN_FILES.summary), toJsonFile(await summarizeRun(folder)));
}

async function timeReport(folder: string, format: string): Promise<void> {
  const { seconds, cpuSeconds, peakMb, stdout } = timeCli(['report', folder, '--format', format]);
  const fileMb = (await stat(stdout.trim())).size / 1e6;
  const isMet = seconds < TARGETS.seconds && peakMb < TARGETS.peakMb && fileMb < TARGETS.fileMb;
  const judgement = format === 'html' ? `; targets ${isMet ? 'met' : 'MISSED'}` : '';
  process.stdout.write(
    `${format}: ${seconds.toFixed(1)} s (${cpuSeconds.toFixed(1)} s of CPU), peak ${peakMb.toFixed(0)} MB, file ${fileMb.toFixed(2)} MB${judgement}\n`,
  );
  if (format === 'html' && !isMet) process.exitCode = 1;
}

const folder = await mkdtemp(join(tmpdir(), 'turnpace-large-report-'));
try {
  await writeLargeRun(folder);
  const { size } = await stat(join(folder, RUN_FILES.records));
  process.stdout.write(`${RECORDS} records, ${(size / 1e6).toFixed(0)} MB\n`);
  for (const format of formats.length > 0 ? formats : ['html']) await timeReport(folder, format);
} finally {
  await rm(folder, { recursive: true });
}
