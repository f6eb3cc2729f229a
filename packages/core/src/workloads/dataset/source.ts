import { createHash } from 'node:crypto';
import { existsSync } from 'node:fs';
import { rm } from 'node:fs/promises';
import { basename } from 'node:path';
import { PlanError } from '../../errors.js';
import { type InputFile, inspectFile } from '../../files/input-file.js';
import { type Batch, type ReadOptions, readRows } from '../../files/read-rows.js';
import { BrokenRow, type Fields } from '../../files/row.js';
import { DATASET_NAMES, downloadSet, type NamedSet, namedSet } from './named-sets.js';
import { DATASET_LAYOUT, type Sample, sampleOf } from './sample.js';

export { DATASET_NAMES };

export interface DatasetSource {
  file: InputFile;
  set?: NamedSet;
  /** The file is ours, in the download cache. */
  isDownload?: boolean;
}

/** The most text that is kept in memory, when it cannot be left in its file. */
export const MAX_HELD_CHARS = 2 ** 30;

/** Finds a dataset by its name, its path, or `NAME=PATH` for a local copy of a named set. */
export async function findDataset(source: string): Promise<DatasetSource> {
  const [, name = '', copy = ''] = /^([^=]+)=(.+)$/s.exec(source) ?? [];
  const copied = namedSet(name);
  if (copied && !existsSync(source)) return { file: await inspectFile(copy), set: copied };
  const set = namedSet(source);
  if (!set && !existsSync(source)) {
    throw new PlanError(`There is no dataset ${source}. Give a file, or one of ${DATASET_NAMES.join(', ')}.`);
  }
  return { file: await inspectFile(set ? await downloadSet(set) : source), set, isDownload: set !== undefined };
}

function sampleOfSet(fields: Fields, { name, turns: wanted, suffix }: NamedSet): Sample {
  const { turns } = sampleOf(fields);
  if (turns.length < wanted) throw new BrokenRow(`a row of ${name} needs ${wanted} turn(s), and has ${turns.length}.`);
  return { messages: [], turns: turns.slice(0, wanted).map(({ text }) => ({ text: text + suffix, answer: '' })) };
}

export async function* readSamples(
  { file, set, isDownload }: DatasetSource,
  options?: ReadOptions,
): AsyncGenerator<Batch<Sample>> {
  try {
    yield* readRows(file, DATASET_LAYOUT, set ? (fields) => sampleOfSet(fields, set) : sampleOf, options);
  } catch (error) {
    if (!set || !isDownload || !(error instanceof PlanError)) throw error;
    // Such as a proxy's login page, which would otherwise stay in the cache for good.
    await rm(file.path, { force: true });
    throw new PlanError(`${error.message}\nThe download of ${set.name} was discarded. Run again to fetch it afresh.`);
  }
}

export interface Samples {
  /** Of the named set, or of the file. */
  name: string;
  /** The user turns of each row that has any, in file order. */
  samples: string[][];
  /** SHA-256, in hex, of the samples, so the same whatever the file's format. */
  digest: string;
}

/** Loads and checks a whole dataset, by name or path. Throws `PlanError`. */
export async function loadSamples(source: string, signal?: AbortSignal): Promise<Samples> {
  const samples: string[][] = [];
  const hash = createHash('sha256');
  let chars = 0;
  const found = await findDataset(source);
  for await (const { rows } of readSamples(found, { signal })) {
    for (const { turns } of rows) {
      if (turns.length === 0) continue;
      const texts = turns.map(({ text }) => text);
      const json = JSON.stringify(texts);
      samples.push(texts);
      hash.update(`${json}\n`);
      chars += json.length;
    }
    if (chars > MAX_HELD_CHARS)
      throw new PlanError(`${source} has over the limit of 1 GiB of prompts. Use a part of it.`);
  }
  if (samples.length === 0) throw new PlanError(`No row of ${source} has any user text.`);
  return { name: found.set?.name ?? basename(source), samples, digest: hash.digest('hex') };
}
