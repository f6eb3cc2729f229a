import { copyFile, mkdir, open, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import {
  Distribution,
  RUN_FILES,
  randomFor,
  readManifest,
  roundToMicrosecond,
  runBenchmark,
  type Summary,
  summarizeRun,
  type Tick,
  type TurnRecord,
  toJsonFile,
} from '../../../core/src/index.js';
import { startSimulator, startSimulatorThread } from '../../../simulator/src/index.js';

const RECORDS_PER_TICK = 140;
const TICK_MS = 500;
const TURNS = 4;
const GAPS_PER_TURN_AND_TICK = 100;
const MAX_SKEW_MS = 20;
const SHARD_LOAD = { perSecond: 10, seconds: 10 };

const random = randomFor('made-up-run');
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
    conversation,
    sessionId: `${pattern.sessionId}-${conversation}`,
    turn: index % TURNS,
    dueMs: sentMs,
    startMs: sentMs,
    sentMs,
    lagMs: about(0.1),
    readDelayMs: about(0.1),
    firstOutputMs,
    firstAnswerMs: firstOutputMs,
    firstChunkMs: endMs,
    lastOutputMs: endMs,
    finishMs: endMs,
    endMs,
    inputTokens,
    cachedTokens: Math.round(inputTokens * random()),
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

export async function writeLargeRun(folder: string, count: number): Promise<void> {
  const pattern = await patternIn(folder);
  const records = await open(join(folder, RUN_FILES.records), 'w');
  const timeline = await open(join(folder, RUN_FILES.timeline), 'w');
  for (let first = 0; first < count; first += RECORDS_PER_TICK) {
    const length = Math.min(RECORDS_PER_TICK, count - first);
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

async function runFirstShard(outputDir: string, count: number): Promise<Summary> {
  const simulator = await startSimulatorThread({ ttftMs: 50, itlMs: 10, jitter: 0.2, maxBatch: 1024 });
  return runBenchmark({
    endpoint: { baseUrl: simulator.url },
    workload: { isl: 2000, osl: 100, numTurns: 4 },
    load: {
      requestRate: count * SHARD_LOAD.perSecond,
      durationSeconds: SHARD_LOAD.seconds,
      arrival: 'poisson',
      warmUp: 0,
    },
    seed: 1,
    shard: { index: 0, count },
    outputDir,
  }).finally(() => simulator.close());
}

/** One shard really runs, at its share of the rate. The others are copies whose clocks differ a little. */
export async function writeShards(parent: string, count: number): Promise<void> {
  const first = join(parent, 'shard-0');
  const summary = await runFirstShard(first, count);
  const manifest = await readManifest(first);
  for (let index = 1; index < count; index++) {
    const folder = join(parent, `shard-${index}`);
    const startedAt = new Date(Date.parse(manifest.startedAt) + (index % MAX_SKEW_MS)).toISOString();
    const own = { startedAt, plan: { ...manifest.plan, shard: { index, count } } };
    await mkdir(folder);
    await writeFile(join(folder, RUN_FILES.manifest), toJsonFile({ ...manifest, ...own }));
    await writeFile(join(folder, RUN_FILES.summary), toJsonFile({ ...summary, ...own }));
    for (const name of [RUN_FILES.records, RUN_FILES.timeline]) await copyFile(join(first, name), join(folder, name));
  }
}
