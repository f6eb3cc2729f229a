import { existsSync } from 'node:fs';
import { mkdir, rm, rmdir } from 'node:fs/promises';
import { dirname, join, resolve } from 'node:path';
import { messageOf, PlanError } from '../errors.js';
import type { Ledger } from '../metrics/ledger.js';
import type { TurnRecord } from '../metrics/record.js';
import { summarize } from '../metrics/summary.js';
import type { Manifest, Milestones, Summary } from '../metrics/summary-types.js';
import type { Tick } from '../metrics/tick.js';
import { cannotWrite, RUN_FILES, replaceFile, toJsonFile } from './files.js';
import { LineFile } from './line-file.js';

type Files = Record<'manifest' | 'records' | 'timeline', LineFile>;

/** Writes a run's folder as the run goes. */
export class RunWriter {
  readonly #folder: string;
  readonly #firstMadeFolder: string | undefined;
  readonly #files: Files;
  #isUsed = false;

  private constructor(folder: string, firstMadeFolder: string | undefined, files: Files) {
    this.#folder = folder;
    this.#firstMadeFolder = firstMadeFolder;
    this.#files = files;
  }

  /** Takes a folder that holds no run, and proves that it can be written. */
  static async claim(folder: string): Promise<RunWriter> {
    const taken = Object.values(RUN_FILES).find((name) => existsSync(join(folder, name)));
    if (taken) throw new PlanError(`${folder} already holds a run (${taken}). Give another \`outputDir\`.`);
    const files: Partial<Files> = {};
    let writer: RunWriter | undefined;
    try {
      writer = new RunWriter(folder, await mkdir(resolve(folder), { recursive: true }), files as Files);
      for (const name of ['manifest', 'records', 'timeline'] as const) {
        files[name] = await LineFile.create(join(folder, RUN_FILES[name]));
      }
      // A full disk still lets empty files be made.
      files.manifest?.add('');
      await files.manifest?.flush();
      if (files.manifest?.error) throw files.manifest.error;
      return writer;
    } catch (error) {
      await writer?.removeIfUnused();
      throw cannotWrite(`to ${folder}`, error, 'outputDir');
    }
  }

  writeManifest(manifest: Manifest): void {
    this.#isUsed = true;
    this.#files.manifest.add(JSON.stringify(manifest, null, 2));
    void this.#files.manifest.flush();
  }

  addRecord(record: TurnRecord): void {
    this.#files.records.add(JSON.stringify(record));
  }

  addTick(tick: Tick): void {
    this.#files.timeline.add(JSON.stringify(tick));
  }

  addMilestones(milestones: Milestones): void {
    this.#files.timeline.add(JSON.stringify({ milestones }));
  }

  /** Resolves once all that was added has been written. */
  async flush(): Promise<void> {
    await Promise.all([this.#files.records.flush(), this.#files.timeline.flush()]);
  }

  /** Resolves with what went wrong, if anything did. */
  async close(summary: Summary): Promise<string | undefined> {
    const { manifest, records, timeline } = this.#files;
    await Promise.all([manifest.close(), records.close()]);
    let error = manifest.error ?? records.error;
    // A timeline without its closing line marks the run as partial, which it is if records were lost.
    timeline.error ??= error;
    await timeline.close();
    error ??= timeline.error;
    error ??= await replaceFile(join(this.#folder, RUN_FILES.summary), toJsonFile(summary)).catch((cause) => cause);
    return error
      ? `The run could not be saved whole in ${this.#folder}: ${messageOf(error)}. These figures are complete.`
      : undefined;
  }

  /** Leaves nothing behind of a run that never began. */
  async removeIfUnused(): Promise<void> {
    if (this.#isUsed) return;
    for (const [name, file] of Object.entries(this.#files)) {
      await file.close();
      await rm(join(this.#folder, RUN_FILES[name as keyof Files]), { force: true });
    }
    const firstMade = this.#firstMadeFolder;
    for (let folder = resolve(this.#folder); firstMade && folder.startsWith(firstMade); folder = dirname(folder)) {
      await rmdir(folder).catch(() => {});
    }
  }
}

/** Summarizes a run and ends its files. A disk that failed is a finding, so that the caller still gets the figures. */
export async function finishRun(
  ledger: Ledger,
  manifest: Manifest,
  milestones: Milestones,
  writer: RunWriter | undefined,
): Promise<Summary> {
  const summary = summarize(ledger, manifest, milestones);
  const problem = await writer?.close(summary);
  if (problem === undefined) return summary;
  const findings = [...(milestones.findings ?? []), { code: 'not-saved', message: problem }];
  return summarize(ledger, manifest, { ...milestones, findings });
}
