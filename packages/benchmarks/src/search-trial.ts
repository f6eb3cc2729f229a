// Holds `search` against simulators of known capacity. Usage: search-trial.js [slowness] [part of a name]
import { once } from 'node:events';
import { parentPort, Worker, workerData } from 'node:worker_threads';
import { runSearch, type SearchOptions } from '../../experiments/src/index.js';
import { type SimulatorOptions, startSimulatorThread } from '../../simulator/src/index.js';

interface Trial {
  name: string;
  capacity: number;
  simulator: SimulatorOptions;
  search: SearchOptions;
}

const CHAT = { isl: 200, osl: 6, numTurns: 5 };

/** `count` slots that each hold a six-token request for `seconds`. Slow servers keep a busy host's pauses small. */
const slots = (count: number, seconds: number): SimulatorOptions => ({
  maxBatch: count,
  ttftMs: 500,
  itlMs: (seconds * 1000 - 500) / 5,
});
const SLOWING_BATCH = { ttftMs: 500, itlMs: 200, maxBatch: 1000 };

// biome-ignore format: a table
const TRIALS: Trial[] = [
  { name: '20 slots of 2 s, 4 s probes', capacity: 10, simulator: slots(20, 2), search: { slo: { ttft: 1000 }, load: { durationSeconds: 4 } } },
  { name: '2 slots of 2.5 s', capacity: 0.8, simulator: slots(2, 2.5), search: { slo: { ttft: 1000 } } },
  { name: '150 slots of 1.5 s', capacity: 100, simulator: slots(150, 1.5), search: { slo: { ttft: 1000, tpot: 400 } } },
  { name: 'an SLO too loose to miss', capacity: 30, simulator: slots(45, 1.5), search: { slo: { e2e: 60_000 } } },
  { name: 'a queue of 4, then 503', capacity: 6, simulator: { ...slots(12, 2), maxQueue: 4 }, search: { slo: { ttft: 2000 } } },
  { name: '20% jitter', capacity: 22, simulator: { ...slots(33, 1.5), jitter: 0.2 }, search: { slo: { ttft: 1500 } } },
  // A step takes 400 ms with 41 running, and a request then takes 2.5 s.
  { name: 'TPOT limit, slowing batch', capacity: 41 / 2.5, simulator: { ...SLOWING_BATCH, batchSlowdown: 0.025 }, search: { slo: { tpot: 400 } } },
  { name: 'five turns, 3 s think time', capacity: 12, simulator: slots(18, 1.5), search: { slo: { ttft: 1000 }, workload: CHAT, load: { thinkTimeSeconds: 3 } } },
  { name: 'users, TPOT limit', capacity: 51, simulator: { ...SLOWING_BATCH, batchSlowdown: 0.02 }, search: { slo: { tpot: 402 }, over: 'concurrency' } },
  // By Little's law: 12 requests/s, each turn spending 2 s in the queue, 1 s being served and, in four of five,
  // 4 s thinking. That holds for the typical wait and not for the tail, so half of the requests must meet the SLO.
  { name: 'users, five turns, 4 s think time', capacity: 74, simulator: slots(12, 1), search: { slo: { ttft: 2500 }, sloAttainment: 0.5, over: 'concurrency', workload: CHAT, load: { thinkTimeSeconds: 4 } } },
];

/** The same trial with every time multiplied, for a host whose pauses would otherwise miss the SLO. */
function slowed({ name, capacity, simulator, search }: Trial, factor: number): Trial {
  const { ttftMs = 0, itlMs = 0 } = simulator;
  const { durationSeconds, thinkTimeSeconds = 0 } = search.load ?? {};
  const slo = Object.fromEntries(Object.entries(search.slo).map(([metric, limitMs]) => [metric, limitMs * factor]));
  const load = {
    durationSeconds: durationSeconds && durationSeconds * factor,
    thinkTimeSeconds: Number(thinkTimeSeconds) * factor,
  };
  return {
    name,
    capacity: search.over === 'concurrency' ? capacity : capacity / factor,
    simulator: { ...simulator, ttftMs: ttftMs * factor, itlMs: itlMs * factor },
    search: { ...search, slo, load },
  };
}

async function run({ name, capacity, simulator: settings, search }: Trial): Promise<boolean> {
  const simulator = await startSimulatorThread(settings);
  const { bracket, probes, outcome } = await runSearch({
    endpoint: { baseUrl: simulator.url },
    workload: { isl: 50, osl: 6 },
    ...search,
  }).finally(() => simulator.close());
  const error = (bracket.met ?? 0) / capacity - 1;
  const path = probes.map(({ load, verdict }) => (verdict === 'met' ? load : `${load} (${verdict})`)).join(', ');
  process.stdout.write(
    `${name}: capacity ${capacity.toPrecision(3)}, found ${bracket.met} to ${bracket.missed} ` +
      `(${(error * 100).toFixed(1)}%) in ${probes.length} probes, ${outcome}\n  ${path}\n`,
  );
  return outcome === 'passed' && Math.abs(error) <= 0.05 && probes.length <= 8;
}

/** Searches that shared a thread would delay each other's reads, and so fail each other's probes. */
async function runOnOwnThread(trial: Trial): Promise<boolean> {
  const [hasLanded] = await once(new Worker(new URL(import.meta.url), { workerData: trial }), 'message');
  return hasLanded;
}

if (parentPort) {
  parentPort.postMessage(await run(workerData));
} else {
  const [slowness = '1', part = ''] = process.argv.slice(2);
  const trials = TRIALS.filter(({ name }) => name.includes(part)).map((trial) => slowed(trial, Number(slowness)));
  const results = await Promise.all(trials.map(runOnOwnThread));
  process.stdout.write(`${results.filter(Boolean).length} of ${results.length} within 5% in at most eight probes\n`);
  process.exitCode = results.every(Boolean) ? 0 : 1;
}
