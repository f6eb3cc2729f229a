// Counts `compare`'s false alarms and catches on simulators. Usage: compare-trial.js [pairs] [drift between runs]
import { randomNormal } from 'd3-random';
import { randomFor, runBenchmark, type Summary } from '../../core/src/index.js';
import { compare } from '../../experiments/src/index.js';
import { startSimulator } from '../../simulator/src/index.js';

const [pairs = 100, drift = 0.01] = process.argv.slice(2).map(Number);
const REPEATS = 3;
const AT_ONCE = 4;

/** Each run meets a new server, whose every delay has 20% jitter and whose speed is off by a normal `drift`. */
async function side(pair: number, name: string, slowdown: number): Promise<Summary[]> {
  const random = randomFor(`pair ${pair}`, name);
  const summaries: Summary[] = [];
  for (let repeat = 0; repeat < REPEATS; repeat++) {
    const factor = slowdown * randomNormal.source(random)(1, drift)();
    const seed = Math.floor(random() * 2 ** 31);
    const simulator = await startSimulator({ ttftMs: 200 * factor, itlMs: 50 * factor, jitter: 0.2, seed });
    const run = runBenchmark({
      endpoint: { baseUrl: simulator.url },
      workload: { isl: 20, osl: 5 },
      load: { concurrency: 20, numSessions: 60, warmUp: 0 },
      workers: 1,
    });
    summaries.push(await run.finally(() => simulator.close()));
  }
  return summaries;
}

const counts = {
  equal: { passed: 0, regressed: 0, 'cannot-tell': 0 },
  slower: { passed: 0, regressed: 0, 'cannot-tell': 0 },
};
let next = 0;
await Promise.all(
  Array.from({ length: AT_ONCE }, async () => {
    for (let pair = next++; pair < pairs; pair = next++) {
      const baseline = await side(pair, 'baseline', 1);
      counts.equal[(await compare(baseline, await side(pair, 'equal', 1))).outcome]++;
      counts.slower[(await compare(baseline, await side(pair, 'slower', 1.1))).outcome]++;
      process.stderr.write(`${pair + 1} ${JSON.stringify(counts)}\n`);
    }
  }),
);
process.stdout.write(`${JSON.stringify(counts, null, 2)}\n`);
process.exitCode = counts.equal.regressed <= 0.05 * pairs && counts.slower.regressed >= 0.95 * pairs ? 0 : 1;
