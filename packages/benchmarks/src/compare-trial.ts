// Counts `compare`'s false alarms and catches on simulators. Usage: compare-trial.js [pairs] [drift between runs]
import { setTimeout as sleep } from 'node:timers/promises';
import { randomNormal } from 'd3-random';
import { randomFor, runBenchmark, type Summary } from '../../core/src/index.js';
import { compare } from '../../experiments/src/index.js';
import { startSimulator } from '../../simulator/src/index.js';

const [pairs = 100, drift = 0.01] = process.argv.slice(2).map(Number);
const REPEATS = 3;
const AT_ONCE = 50;
let invalidRuns = 0;

/** Each run meets a new server, whose every delay has 10% jitter and whose speed is off by a normal `drift`. */
async function side(pair: number, name: string, slowdown: number): Promise<Summary[]> {
  const random = randomFor(`pair ${pair}`, name);
  const summaries: Summary[] = [];
  while (summaries.length < REPEATS) {
    const factor = slowdown * randomNormal.source(random)(1, drift)();
    const seed = Math.floor(random() * 2 ** 31);
    // Slow replies, spread over time, keep a pause of a busy host from reaching most of a run.
    const simulator = await startSimulator({
      ttftMs: 1000 * factor,
      itlMs: 500 * factor,
      stopAfterTokens: 3,
      jitter: 0.1,
      seed,
    });
    const run = runBenchmark({
      endpoint: { baseUrl: simulator.url },
      workload: { isl: 20, osl: 3 },
      load: { requestRate: 4, numSessions: 25, warmUp: 0 },
      workers: 1,
    });
    const summary = await run.finally(() => simulator.close());
    // As a user would, make a run again if the client was too busy for it.
    if (summary.verdict.valid) summaries.push(summary);
    else if (++invalidRuns > pairs * REPEATS) throw new Error('Too many runs were invalid. Use a quieter machine.');
  }
  return summaries;
}

const counts = {
  equal: { passed: 0, regressed: 0, 'cannot-tell': 0 },
  slower: { passed: 0, regressed: 0, 'cannot-tell': 0 },
};
let next = 0;
await Promise.all(
  Array.from({ length: AT_ONCE }, async (_, lane) => {
    await sleep(lane * 300);
    for (let pair = next++; pair < pairs; pair = next++) {
      const baseline = await side(pair, 'baseline', 1);
      counts.equal[(await compare(baseline, await side(pair, 'equal', 1))).outcome]++;
      const { outcome, points } = await compare(baseline, await side(pair, 'slower', 1.1));
      counts.slower[outcome]++;
      const missed = outcome === 'regressed' ? undefined : points[0]?.rows.find(({ figure }) => figure === 'e2e.p50');
      if (missed) process.stderr.write(`Missed: ${JSON.stringify(missed)}\n`);
      process.stderr.write(`${pair + 1} ${JSON.stringify(counts)}\n`);
    }
  }),
);
process.stdout.write(`${JSON.stringify({ ...counts, invalidRuns }, null, 2)}\n`);
process.exitCode = counts.equal.regressed <= 0.05 * pairs && counts.slower.regressed >= 0.95 * pairs ? 0 : 1;
