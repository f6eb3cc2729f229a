import { createReadStream, existsSync } from 'node:fs';
import { readFile } from 'node:fs/promises';
import { basename, dirname, join } from 'node:path';
import { isRecord, parseJson } from '../basics.js';
import { messageOf, PlanError } from '../errors.js';
import { inWholeLines, linesOf } from '../files/line-rows.js';
import { BrokenRow } from '../files/row.js';
import { Ledger } from '../metrics/ledger.js';
import type { TurnRecord } from '../metrics/record.js';
import { summarize } from '../metrics/summary.js';
import { FORMAT_VERSION, type Manifest, type Milestones, type Summary } from '../metrics/summary-types.js';
import type { Tick } from '../metrics/tick.js';
import { RUN_FILES } from './files.js';

/** The folder of a run that is named by its folder or by one of its files. */
export const runFolderOf = (path: string): string =>
  Object.values<string>(RUN_FILES).includes(basename(path)) ? dirname(path) : path;

export const isRunFolder = (folder: string): boolean =>
  [RUN_FILES.manifest, RUN_FILES.summary].some((name) => existsSync(join(folder, name)));

/** What to tell the user, if a later version of turnpace wrote this file. */
export function newerFormatProblem(path: string, content: unknown): string | undefined {
  const version = Number(isRecord(content) && content.formatVersion);
  return version > FORMAT_VERSION
    ? `${path} has format ${version}, and this version reads format ${FORMAT_VERSION}. Upgrade turnpace.`
    : undefined;
}

async function readRunFile<Content>(path: string): Promise<Content> {
  const text = await readFile(path).then(
    (bytes) => new TextDecoder().decode(bytes),
    (error) => Promise.reject(new PlanError(`${dirname(path)} is not the folder of a run: ${messageOf(error)}`)),
  );
  const content = parseJson(text) as Partial<Manifest> | undefined;
  const newer = newerFormatProblem(path, content);
  if (newer) throw new PlanError(newer);
  if (Number(content?.formatVersion) !== FORMAT_VERSION || !content?.plan?.load || !content.server || !content.pacing) {
    throw new PlanError(`${path} is not a file of a turnpace run, or it is cut short.`);
  }
  return content as Content;
}

/** Calls `onLine` with each line's JSON. A last line that a kill cut short is left out. */
export async function readJsonLines<Line>(
  path: string,
  onLine: (line: Line) => void,
  onChunk?: () => Promise<void>,
): Promise<void> {
  let lineNumber = 0;
  let isAtEnd = false;
  function feed(lines: string): void {
    const mayBeCut = isAtEnd && !lines.includes('\r');
    for (const line of linesOf(lines)) {
      lineNumber++;
      // Trimming also drops a byte order mark.
      const json = line.trim();
      if (json && (!mayBeCut || parseJson(json))) onLine(JSON.parse(json));
    }
  }
  const parser = inWholeLines({ feed, end() {} }, () => lineNumber + 1);
  try {
    for await (const chunk of createReadStream(path, { encoding: 'utf8', highWaterMark: 256 * 1024 })) {
      await parser.feed(chunk);
      await onChunk?.();
    }
    isAtEnd = true;
    await parser.end();
  } catch (error) {
    const line = (error instanceof BrokenRow && error.line) || lineNumber;
    throw new PlanError(`Cannot read ${path}${line > 0 ? `, line ${line}` : ''}: ${messageOf(error)}`);
  }
}

export const readManifest = (folder: string): Promise<Manifest> => readRunFile(join(folder, RUN_FILES.manifest));

export interface RunVisitor {
  onRecord?(record: TurnRecord): void;
  onTick?(tick: Tick): void;
  /** Awaited between pieces of a file, so that a visitor that writes can keep up. */
  onChunk?(): Promise<void>;
}

/** Streams a saved run's ticks and then its records, in constant memory. */
export async function visitRun(folder: string, { onRecord, onTick, onChunk }: RunVisitor): Promise<Milestones> {
  // Loaded here, so that compiling the schemas does not delay the start of a run.
  const { checkedRecord, checkedTick } = await import('./line-schemas.js');
  const milestones: Milestones = {};
  const onLine = (line: unknown): unknown =>
    isRecord(line) && 'milestones' in line ? Object.assign(milestones, line.milestones) : onTick?.(checkedTick(line));
  await readJsonLines(join(folder, RUN_FILES.timeline), onLine, onChunk);
  if (onRecord) await readJsonLines(join(folder, RUN_FILES.records), (line) => onRecord(checkedRecord(line)), onChunk);
  return milestones;
}

/** Builds a run's summary again from its records and timeline. That of a killed run is marked `partial`. */
export async function summarizeRun(path: string): Promise<Summary> {
  const folder = runFolderOf(path);
  const manifest = await readManifest(folder);
  const ledger = new Ledger(manifest.plan.slo);
  const visitor: RunVisitor = {
    onRecord: (record) => ledger.addRecord(record),
    onTick: (tick) => ledger.addTick(tick),
  };
  return summarize(ledger, manifest, await visitRun(folder, visitor));
}

/** A saved run's summary: the saved one, or a rebuilt one if the run never got to write it. */
export function readSummary(path: string): Promise<Summary> {
  const folder = runFolderOf(path);
  const saved =
    folder === path && path.endsWith('.json') && !existsSync(join(path, RUN_FILES.manifest))
      ? path
      : join(folder, RUN_FILES.summary);
  return existsSync(saved) ? readRunFile(saved) : summarizeRun(folder);
}
