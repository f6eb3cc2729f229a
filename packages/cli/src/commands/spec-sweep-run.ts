import { writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import {
  planSpecSweep,
  readSpecSweeps,
  runSpecSweep,
  type SpecSweep,
  type SpecSweepProgress,
  specSweepCsv,
} from '../../../experiments/src/index.js';
import { EXIT, type Invocation, trailingArguments, UsageError } from '../command.js';
import { withInterrupts } from '../interrupts.js';
import { checkWritable, newResultsFolder } from '../output-paths.js';
import { type Options, optionsOf, valueAt, withValue } from '../plan-options.js';
import { type ProgressDisplay, showProgress } from '../progress.js';
import { inFlagTerms, log, print, printJson } from '../terminal.js';
import { dryRunText, jobText, specSweepText } from './spec-sweep-text.js';

const SIMULATOR = [process.execPath, fileURLToPath(new URL('../bin.js', import.meta.url)), 'simulate', '--'];

async function sweepOptionsOf(invocation: Invocation): Promise<Options> {
  const { values } = invocation;
  let options = await optionsOf(invocation);
  if (values['disable-thinking']) {
    if (values['enable-thinking']) throw new UsageError('Give --enable-thinking or --disable-thinking, not both.');
    options.enableThinking = false;
  }
  const trailing = trailingArguments(invocation);
  if (trailing.length > 0) {
    const serverArgs = [valueAt(options, 'launch.serverArgs') ?? [], trailing].flat();
    options = withValue(options, 'launch.serverArgs', serverArgs);
  }
  if (options.simulated !== true) return options;
  if (valueAt(options, 'launch.command') || valueAt(options, 'endpoint.baseUrl')) {
    throw new UsageError('--simulate starts its own server, so leave out --launch-command and --base-url.');
  }
  return withValue(options, 'launch.command', SIMULATOR);
}

function logProgress(progress: SpecSweepProgress, display: ProgressDisplay, { flags }: Invocation): void {
  if (progress.type === 'load') {
    display.update(progress.progress);
    return;
  }
  display.stop();
  if (progress.type === 'note') log(progress.message);
  else {
    const text = progress.type === 'job-started' ? progress.id : inFlagTerms(jobText(progress.record), flags);
    log(`[${progress.index + 1}/${progress.total}] ${text}${progress.type === 'job-reused' ? ' (kept)' : ''}`);
  }
}

function exitCodeOf({ status, rows }: SpecSweep): number {
  if (status === 'interrupted') return EXIT.interrupted;
  if (status !== 'complete' || rows.some((row) => row.status !== 'ok')) return EXIT.failed;
  return rows.some(({ findings }) => findings.some(({ invalidates }) => invalidates)) ? EXIT.invalid : EXIT.passed;
}

async function report(sweep: SpecSweep, { values, flags }: Invocation, csvPaths: string[]): Promise<number> {
  const csv = specSweepCsv(sweep.rows);
  if (values.json) printJson(sweep);
  else print(`${specSweepText(sweep, flags)}\n\n${csv.trimEnd()}`);
  for (const path of csvPaths) await writeFile(path, csv);
  return exitCodeOf(sweep);
}

export async function runSpecSweepCommand(invocation: Invocation): Promise<number> {
  const { values, flags } = invocation;
  const options = await sweepOptionsOf(invocation);
  if (values['dry-run']) {
    const plan = await planSpecSweep(options);
    for (const problem of plan.problems) log(`Not on this machine: ${inFlagTerms(problem, flags)}`);
    if (values.json) printJson(plan);
    else print(dryRunText(plan));
    return EXIT.passed;
  }
  const csvPaths = values['csv-output'] === undefined ? [] : [String(values['csv-output'])];
  for (const path of csvPaths) await checkWritable(path, 'csv-output');
  if (values.aggregate) return report(await readSpecSweeps(values.aggregate as string[]), invocation, csvPaths);

  const outputDir = options.outputDir ?? (options.resume ? undefined : newResultsFolder('spec-sweep'));
  return withInterrupts(async (interrupts) => {
    const display = await showProgress();
    const onProgress = (progress: SpecSweepProgress): void => logProgress(progress, display, invocation);
    const sweep = await runSpecSweep({ ...options, outputDir: outputDir as string, ...interrupts, onProgress }).finally(
      display.stop,
    );
    const rest = [EXIT.passed, EXIT.invalid].some((code) => code === exitCodeOf(sweep))
      ? ''
      : ' To run the rest, add --resume and that --output-dir.';
    log(`\nSaved in ${outputDir}.${rest}\n`);
    return report(sweep, invocation, [join(String(outputDir), 'results.csv'), ...csvPaths]);
  });
}
