import { existsSync } from 'node:fs';
import { readdir } from 'node:fs/promises';
import { join } from 'node:path';
import { isDeepStrictEqual } from 'node:util';
import { type Difference, differencesOf } from '../differences.js';
import { messageOf, PlanError } from '../errors.js';
import type { Manifest } from '../metrics/summary-types.js';
import { RUN_FILES } from '../store/files.js';
import { readManifest, runFolderOf } from '../store/run-reader.js';

export interface SavedShard {
  folder: string;
  index: number;
  manifest: Manifest;
}

const MAX_NAMED = 8;
const MAX_VALUE_CHARACTERS = 80;

/** Such as "Shard 3" or "Shards 0, 4-9". The indices must rise. */
export function nameShards(indices: number[]): string {
  const ranges: [number, number][] = [];
  for (const index of indices) {
    const last = ranges.at(-1);
    if (last?.[1] === index - 1) last[1] = index;
    else ranges.push([index, index]);
  }
  const named = ranges.slice(0, MAX_NAMED).map(([from, to]) => (from === to ? from : `${from}-${to}`));
  const others = ranges.slice(MAX_NAMED).reduce((sum, [from, to]) => sum + to - from + 1, 0);
  return `Shard${indices.length > 1 ? 's' : ''} ${named.join(', ')}${others > 0 ? ` and ${others} more` : ''}`;
}

const holdsRun = (folder: string): boolean => existsSync(join(folder, RUN_FILES.manifest));

/** The shard at a path, or the shards in the folders just below it. An earlier merge among those is passed over. */
async function shardsAt(path: string): Promise<SavedShard[]> {
  const root = runFolderOf(path);
  const names = await readdir(root).catch((error) => {
    throw new PlanError(`Cannot read ${root}: ${messageOf(error)}`);
  });
  const shards: SavedShard[] = [];
  for (const folder of holdsRun(root) ? [root] : names.map((name) => join(root, name)).filter(holdsRun)) {
    const manifest = await readManifest(folder);
    if (manifest.plan.shard) shards.push({ folder, index: manifest.plan.shard.index, manifest });
    else if (folder === root) {
      const what = manifest.shards ? 'is a merge already' : 'was not run with --shard';
      throw new PlanError(`${root} ${what}, so it is no part of a split run. Leave it out.`);
    }
  }
  if (shards.length === 0) throw new PlanError(`${root} holds no shard, and no folder in it does.`);
  return shards;
}

/** What all shards of a run have in common. How and when a client sends its share is its own affair. */
function commonPartOf({ plan, workload }: Manifest): object {
  const { shard, startAt: _at, workers: _workers, batchedReads: _reads, serverMetrics: _metrics, ...common } = plan;
  const endpoint = plan.simulated ? { ...plan.endpoint, baseUrl: undefined } : plan.endpoint;
  // The shape tells two files of the same name apart.
  return { 'the shard count': shard?.count, ...common, endpoint, "the workload's shape": workload.shape };
}

function describe({ path, one, other }: Difference): string {
  const show = (value: unknown): string => JSON.stringify(value)?.slice(0, MAX_VALUE_CHARACTERS) ?? 'unset';
  return `${path} is ${show(one)}, not ${show(other)}`;
}

function refuseOtherPlans(shards: SavedShard[]): void {
  // The majority's plan is taken as the right one, so that the message blames the stray shard.
  let usual = shards[0] as SavedShard;
  let lead = 0;
  for (const shard of shards) {
    if (lead === 0) usual = shard;
    lead += isDeepStrictEqual(commonPartOf(shard.manifest), commonPartOf(usual.manifest)) ? 1 : -1;
  }
  for (const { index, folder, manifest } of shards) {
    const differences = differencesOf(commonPartOf(manifest), commonPartOf(usual.manifest)).slice(0, MAX_NAMED);
    if (differences.length === 0) continue;
    throw new PlanError(
      `Shard ${index} (${folder}) ran a different plan from shard ${usual.index} (${usual.folder}): ${differences.map(describe).join('; ')}. Only the shards of one run can be merged.`,
    );
  }
}

function refuseGaps(shards: SavedShard[]): void {
  const count = shards[0]?.manifest.plan.shard?.count ?? 0;
  const found = new Set(shards.map(({ index }) => index));
  const missing = Array.from({ length: count }, (_, index) => index).filter((index) => !found.has(index));
  const problems = shards
    .flatMap(({ index, folder }, at) =>
      shards[at - 1]?.index === index ? `Shard ${index} is there twice: ${shards[at - 1]?.folder} and ${folder}.` : [],
    )
    .slice(0, MAX_NAMED);
  if (missing.length > 0) {
    problems.push(
      `${nameShards(missing)} of ${count} ${missing.length > 1 ? 'are' : 'is'} missing. A shard that stopped before its load leaves no folder: see its log.`,
    );
  }
  if (problems.length > 0) throw new PlanError(problems.join('\n'));
}

/** Every shard of one run, once, in order. Anything else is refused. */
export async function readShardSet(paths: readonly string[]): Promise<SavedShard[]> {
  const found: SavedShard[][] = [];
  for (const path of paths) found.push(await shardsAt(path));
  const shards = found.flat().sort((a, b) => a.index - b.index);
  refuseOtherPlans(shards);
  refuseGaps(shards);
  return shards;
}
