import { existsSync } from 'node:fs';
import { copyFile } from 'node:fs/promises';
import { join } from 'node:path';
import { z } from 'zod';
import { leastOf, sumOf } from '../basics.js';
import { Ledger } from '../metrics/ledger.js';
import type { Manifest, Milestones, Summary } from '../metrics/summary-types.js';
import { checkOptions } from '../plan/check.js';
import { abortSignal, outputFolder } from '../plan/fields.js';
import { RUN_FILES } from '../store/files.js';
import { readSummary, visitRun } from '../store/run-reader.js';
import { finishRun, RunWriter } from '../store/run-writer.js';
import { readShardSet, type SavedShard } from './shard-set.js';
import { judgeShards, reportOf, type ShardReport, wereAllInterrupted } from './shard-verdict.js';
import { shiftRecord, shiftTick } from './shift.js';

const mergeSchema = z.strictObject({
  folders: z.array(z.string().min(1)).min(1, 'name the folders of the shards'),
  /** Where to save the merged run. Without it, nothing is written. */
  outputDir: outputFolder,
  /** Aborting it rejects, and leaves nothing in `outputDir`. */
  signal: abortSignal,
});

export type MergeOptions = Omit<z.input<typeof mergeSchema>, 'folders'>;

const sumIfKnown = (values: (number | null)[]): number | null =>
  values.includes(null) ? null : sumOf(values as number[]);

function mergedManifestOf(manifests: Manifest[]): Manifest {
  const first = manifests[0] as Manifest;
  const { shard: _shard, startAt: _startAt, ...plan } = first.plan;
  const originMs = leastOf(manifests.map(({ startedAt }) => Date.parse(startedAt)));
  const checks = (key: keyof Manifest['server']['checks']): number =>
    sumOf(manifests.map(({ server }) => server.checks[key]));
  const planned = (key: 'plannedRequests' | 'plannedTokens'): number | null =>
    sumIfKnown(manifests.map(({ workload }) => workload[key]));
  const warmUp = (key: 'requests' | 'inputTokens'): number =>
    sumOf(manifests.map(({ workload }) => workload.warmUp?.[key] ?? 0));
  const findings = new Map(manifests.flatMap((manifest) => manifest.findings).map((found) => [found.code, found]));
  return {
    ...first,
    plan,
    startedAt: new Date(originMs).toISOString(),
    shards: manifests.length,
    threads: sumOf(manifests.map(({ threads }) => threads)),
    workload: {
      ...first.workload,
      plannedRequests: planned('plannedRequests'),
      plannedTokens: planned('plannedTokens'),
      ...(first.workload.warmUp && { warmUp: { requests: warmUp('requests'), inputTokens: warmUp('inputTokens') } }),
    },
    server: {
      ...first.server,
      checks: { requests: checks('requests'), failed: checks('failed'), tokens: checks('tokens') },
    },
    findings: [...findings.values()],
  };
}

/** Streams one shard after another into the ledger and the writer, so that few files are open and little is held. */
async function pour(
  shards: SavedShard[],
  originMs: number,
  ledger: Ledger,
  writer: RunWriter | undefined,
  signal: AbortSignal | undefined,
): Promise<Milestones> {
  const reports: ShardReport[] = [];
  const cpuSeconds: (number | null)[] = [];
  let serverMetrics: Milestones['serverMetrics'];
  let firstThread = 0;
  for (const { folder, index, manifest } of shards) {
    const shiftMs = Date.parse(manifest.startedAt) - originMs;
    const recordsBefore = ledger.counts.records;
    const own = await readSummary(folder);
    const milestones = await visitRun(folder, {
      onRecord(record) {
        shiftRecord(record, shiftMs);
        ledger.addRecord(record);
        writer?.addRecord(record);
      },
      onTick(tick) {
        shiftTick(tick, shiftMs);
        tick.thread += firstThread;
        ledger.addTick(tick);
        writer?.addTick(tick);
      },
      onChunk: async () => writer?.flush(),
    });
    signal?.throwIfAborted();
    reports.push(reportOf(index, own, milestones, shiftMs, ledger.counts.records - recordsBefore));
    cpuSeconds.push(milestones.closed?.cpuSeconds ?? null);
    serverMetrics ??= milestones.serverMetrics;
    firstThread += manifest.threads;
  }
  const closed = { cpuSeconds: sumIfKnown(cpuSeconds), wasInterrupted: wereAllInterrupted(reports) };
  return { ...judgeShards(reports), serverMetrics, closed };
}

/** Every shard that sampled the server saw all of its load, so one's samples stand for all. */
async function copyServerSamples(shards: SavedShard[], outputDir: string): Promise<void> {
  const samples = shards.map(({ folder }) => join(folder, RUN_FILES.serverMetrics)).find((path) => existsSync(path));
  if (samples) await copyFile(samples, join(outputDir, RUN_FILES.serverMetrics));
}

/**
 * Adds up the saved shards of one run into an ordinary run. Each of `folders` is a shard's, or holds shards' folders.
 * A missing or doubled shard, or one with another plan, rejects with a `PlanError` that names it.
 */
export async function mergeRuns(folders: readonly string[], options: MergeOptions = {}): Promise<Summary> {
  const { outputDir, signal, ...given } = checkOptions(mergeSchema, { ...options, folders });
  const shards = await readShardSet(given.folders);
  const manifest = mergedManifestOf(shards.map((shard) => shard.manifest));
  const ledger = new Ledger(manifest.plan.slo);
  const writer = outputDir === undefined ? undefined : await RunWriter.claim(outputDir);
  try {
    const milestones = await pour(shards, Date.parse(manifest.startedAt), ledger, writer, signal);
    if (outputDir !== undefined) await copyServerSamples(shards, outputDir);
    // Last, so that half a merge never passes for a run.
    writer?.writeManifest(manifest);
    writer?.addMilestones(milestones);
    return await finishRun(ledger, manifest, milestones, writer);
  } finally {
    await writer?.removeIfUnused();
  }
}
