import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, open, rename, rm, stat } from 'node:fs/promises';
import { basename, dirname, join, resolve } from 'node:path';
import { z } from 'zod';
import { cannotWrite, checkOptions, PlanError, RUN_FILES } from '../../core/src/index.js';
import { EXPERIMENT_FILE } from '../../experiments/src/index.js';
import { type Write, writeRequestsCsv } from './exports/csv.js';
import { writeHdrLog } from './exports/hdr-log.js';
import { summaryCsv } from './exports/summary-csv.js';
import { vllmResultOf } from './exports/vllm-result.js';
import { pageHtml } from './page/html.js';
import { pageMarkdown } from './page/markdown.js';
import { pageOf } from './pages.js';
import type { ShownRun } from './run/run.js';
import { readSubjects, runsOf, type Subject } from './subjects.js';
import { PLAIN_WORDING, type Wording } from './wording.js';

const FILE_NAMES = {
  html: 'report.html',
  markdown: 'report.md',
  'summary-csv': 'summary.csv',
  'requests-csv': 'requests.csv',
  vllm: 'vllm-result.json',
  hdr: 'latency.hlog',
} as const;

export type ReportFormat = keyof typeof FILE_NAMES;

export interface ReportOptions {
  /** Default `html`. */
  format?: ReportFormat | undefined;
  /** The file to write, or a folder to write it in. Default: the first folder. */
  output?: string | undefined;
}

const pathsSchema = z.array(z.string().min(1)).min(1, 'needs a folder');
const formatSchema = z.enum(Object.keys(FILE_NAMES) as ReportFormat[]).default('html');
const optionsSchema = z.strictObject({ format: formatSchema, output: z.string().min(1).optional() });

function recordedRuns(subjects: Subject[], format: ReportFormat): ShownRun[] {
  const runs = subjects.flatMap(runsOf);
  const lacking = subjects.find((subject) => runsOf(subject).length === 0) ?? runs.find((run) => !run.hasRecords);
  if (!lacking) return runs;
  throw new PlanError(
    `\`format\` ${format} needs a run's ${RUN_FILES.records}, and ${lacking.path} has none. Give the folder of a run.`,
  );
}

async function writeFormat(subjects: Subject[], format: ReportFormat, wording: Wording, write: Write): Promise<void> {
  if (format === 'html') return write(await pageHtml(await pageOf(subjects, wording, true)));
  if (format === 'markdown') return write(pageMarkdown(await pageOf(subjects, wording, false)));
  if (format === 'summary-csv') return write(summaryCsv(subjects));
  const runs = recordedRuns(subjects, format);
  if (format === 'requests-csv') return writeRequestsCsv(runs, write);
  if (format === 'vllm') {
    // One a line, as with vLLM's --append-result.
    for (const run of runs) await write(`${JSON.stringify(await vllmResultOf(run))}\n`);
    return;
  }
  if (runs.length > 1)
    throw new PlanError(`\`format\` hdr takes one run, and these are ${runs.length}. Give one run's folder.`);
  return writeHdrLog(runs[0] as ShownRun, write);
}

/** The file changes only once all of it is written. */
async function toFile(path: string, produce: (write: Write) => Promise<void>): Promise<void> {
  const refuse = (error: unknown): never => {
    throw cannotWrite(path, error, 'output');
  };
  const existing = await stat(path).catch(() => undefined);
  if (existing && !existing.isFile()) refuse('it is not a plain file');
  if (existing && [...Object.values(RUN_FILES), EXPERIMENT_FILE].includes(basename(path))) refuse('it holds results');
  const draft = `${path}.${randomBytes(4).toString('hex')}.tmp`;
  await mkdir(dirname(path), { recursive: true }).catch(refuse);
  const file = await open(draft, 'wx').catch(refuse);
  try {
    await produce((text) => file.writeFile(text).catch(refuse)).finally(() => file.close());
    await rename(draft, path).catch(refuse);
  } finally {
    await rm(draft, { force: true });
  }
}

/** `writeReport`, as the command line needs it: in its own words, and to `sink` instead of a file if there is one. */
export async function makeReport(
  folders: string | readonly string[],
  options: ReportOptions,
  { wording, sink }: { wording: Wording; sink?: Write | undefined },
): Promise<string> {
  const paths = checkOptions(pathsSchema, [folders].flat(), 'folders');
  const { format, output } = checkOptions(optionsSchema, options);
  try {
    const subjects = await readSubjects(paths);
    const target = output ?? (subjects[0] as Subject).folder;
    const isFolder = target.endsWith('/') || existsSync(`${target}/`);
    const path = isFolder ? join(target, FILE_NAMES[format]) : target;
    if (paths.some((given) => resolve(given) === resolve(path))) {
      throw new PlanError(`${path} is what the report is made from. Give another \`output\`.`);
    }
    const produce = (write: Write): Promise<void> => writeFormat(subjects, format, wording, write);
    await (sink ? produce(sink) : toFile(path, produce));
    return path;
  } catch (error) {
    // The readers check a file's outline. One that was edited deeper down fails where the field is used.
    if (!(error instanceof TypeError)) throw error;
    throw new PlanError(`Cannot report ${paths.join(', ')}: a saved file is damaged (${error.message}).`, {
      cause: error,
    });
  }
}

/** Writes the report of saved runs or experiments, and resolves with its path. Several folders are overlaid. */
export const writeReport = (folders: string | readonly string[], options: ReportOptions = {}): Promise<string> =>
  makeReport(folders, options, { wording: PLAIN_WORDING });
