// Holds `search` against simulators of known capacity. Usage: search-trial.js [part of a name]
import { runSearch, type SearchOptions } from '../../experiments/src/index.js';
import { type SimulatorOptions, startSimulatorThread } from '../../simulator/src/index.js';

interface Trial {
  name: string;
  capacity: number;
  simulator: SimulatorOptions;
  search: SearchOptions;
}

const AT_ONCE = 3;
const CHAT = { isl: 200, osl: 6, numTurns: 5 };

/** `count` slots that each hold a six-token request for `seconds`. */
const slots = (count: number, seconds: number): SimulatorOptions => ({
  maxBatch: count,
  ttftMs: 200,
  itlMs: (seconds * 1000 - 200) / 5,
});
const SLOWING_BATCH = { ttftMs: 200, itlMs: 100, maxBatch: 1000 };

// biome-ignore format: a table
const TRIALS: Trial[] = [
  { name: '20 slots of 2 s, 4 s probes', capacity: 10, simulator: slots(20, 2), search: { slo: { ttft: 500 }, load: { durationSeconds: 4 } } },
  { name: '2 slots of 2.5 s', capacity: 0.8, simulator: slots(2, 2.5), search: { slo: { ttft: 1000 }, load: { durationSeconds: 30 } } },
  { name: '96 slots of 0.6 s', capacity: 160, simulator: slots(96, 0.6), search: { slo: { ttft: 500, tpot: 200 } } },
  { name: 'an SLO too loose to miss', capacity: 30, simulator: slots(15, 0.5), search: { slo: { e2e: 60_000 } } },
  { name: 'no queue, 503 when full', capacity: 20, simulator: { ...slots(10, 0.5), maxQueue: 0 }, search: { slo: { ttft: 500 } } },
  { name: '20% jitter', capacity: 50, simulator: { ...slots(35, 0.7), jitter: 0.2 }, search: { slo: { ttft: 800 } } },
  // A step takes 200 ms with 41 running, and a request then takes 1.2 s.
  { name: 'TPOT limit, slowing batch', capacity: 41 / 1.2, simulator: { ...SLOWING_BATCH, batchSlowdown: 0.025 }, search: { slo: { tpot: 200 } } },
  { name: 'five turns, 1 s think time', capacity: 24, simulator: slots(12, 0.5), search: { slo: { ttft: 500 }, workload: CHAT, load: { thinkTimeSeconds: 1 } } },
  { name: 'users, TPOT limit', capacity: 51, simulator: { ...SLOWING_BATCH, batchSlowdown: 0.02 }, search: { slo: { tpot: 201 }, over: 'concurrency' } },
  // By Little's law: 20 requests/s, each user spending 1 s in the queue, 0.3 s being served and 2 s thinking.
  { name: 'users, five turns, 2 s think time', capacity: 66, simulator: slots(6, 0.3), search: { slo: { ttft: 1200 }, over: 'concurrency', workload: CHAT, load: { thinkTimeSeconds: 2 } } },
];

async function run({ name, capacity, simulator: settings, search }: Trial): Promise<boolean> {
  const simulator = await startSimulatorThread(settings);
  const { bracket, probes, outcome } = await runSearch({
    endpoint: { baseUrl: simulator.url },
    workload: { isl: 50, osl: 6 },
    ...search,
    load: { durationSeconds: 10, ...search.load },
  }).finally(() => simulator.close());
  const error = (bracket.met ?? 0) / capacity - 1;
  const path = probes.map(({ load, verdict }) => (verdict === 'met' ? load : `${load} (${verdict})`)).join(', ');
  process.stdout.write(
    `${name}: capacity ${capacity.toPrecision(3)}, found ${bracket.met} to ${bracket.missed} ` +
      `(${(error * 100).toFixed(1)}%) in ${probes.length} probes, ${outcome}\n  ${path}\n`,
  );
  return outcome === 'passed' && Math.abs(error) <= 0.05 && probes.length <= 8;
}

const queue = TRIALS.filter(({ name }) => name.includes(process.argv[2] ?? ''));
const results: boolean[] = [];
await Promise.all(
  Array.from({ length: AT_ONCE }, async () => {
    for (let trial = queue.shift(); trial; trial = queue.shift()) results.push(await run(trial));
  }),
);
process.stdout.write(`${results.filter(Boolean).length} of ${results.length} within 5% in at most eight probes\n`);
process.exitCode = results.every(Boolean) ? 0 : 1;
