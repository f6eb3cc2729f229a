// Times `bench-cli merge`: node dist/benchmarks/src/large-merge.js [SHARDS] [SECONDS] [REQUESTS_PER_SECOND]
// One shard really runs on the simulator, at its share of the rate. The others are copies whose clocks differ a little.

import { copyFile, mkdir, mkdtemp, rm, stat, writeFile } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { RUN_FILES, readManifest, runBenchmark, type Summary, toJsonFile } from '../../core/src/index.js';
import { startSimulatorThread } from '../../simulator/src/index.js';
import { machineText } from './machine.js';
import { timeCli } from './time-cli.js';

const [count = 1000, durationSeconds = 10, requestRate = 10_000] = process.argv.slice(2).map(Number);
const MAX_SKEW_MS = 20;
/** The shard that ran may be invalid on a busy machine, which takes nothing from the merge's work. */
const PASSED_OR_INVALID = [0, 3];

async function runFirstShard(outputDir: string): Promise<Summary> {
  const simulator = await startSimulatorThread({ ttftMs: 50, itlMs: 10, jitter: 0.2, maxBatch: 1024 });
  return runBenchmark({
    endpoint: { baseUrl: simulator.url },
    workload: { isl: 2000, osl: 100, numTurns: 4 },
    load: { requestRate, durationSeconds, arrival: 'poisson', warmUp: 0 },
    seed: 1,
    shard: { index: 0, count },
    outputDir,
  }).finally(() => simulator.close());
}

async function writeShards(parent: string): Promise<Summary> {
  const first = join(parent, 'shard-0');
  const summary = await runFirstShard(first);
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
  return summary;
}

const parent = await mkdtemp(join(tmpdir(), 'turnpace-large-merge-'));
try {
  const first = await writeShards(parent);
  const merged = join(parent, 'merged');
  const cost = timeCli(['merge', parent, '--output-dir', merged, '--json'], PASSED_OR_INVALID);
  const { requests }: Summary = JSON.parse(cost.stdout);
  if (requests.succeeded !== count * first.requests.succeeded) throw new Error('The merge lost requests.');
  const files = await Promise.all([RUN_FILES.records, RUN_FILES.timeline].map((name) => stat(join(merged, name))));
  const megabytes = files.reduce((sum, { size }) => sum + size, 0) / 1e6;
  process.stdout.write(
    `${count} shards, ${requests.sent} requests, ${megabytes.toFixed(0)} MB: ${cost.seconds.toFixed(1)} s (${cost.cpuSeconds.toFixed(1)} s of CPU), peak ${cost.peakMb.toFixed(0)} MB\n` +
      `${machineText()}\n`,
  );
} finally {
  await rm(parent, { recursive: true });
}
