import { type BenchmarkOptions, messageOf, type RunHooks, runBenchmark, type Summary } from '../../core/src/index.js';
import { ownFile, withOwnShard } from './auto-shard.js';
import { EXIT, type Invocation } from './command.js';
import { showDryRun } from './dry-run.js';
import { withInterrupts } from './interrupts.js';
import { newResultsFolder } from './output-paths.js';
import type { Options } from './plan-options.js';
import { showProgress } from './progress.js';
import { type PromptLog, promptLogsOf, withPromptLogs } from './prompt-log.js';
import { withSimulation } from './simulation.js';
import { plannedText, planText, summaryText } from './summary-text.js';
import { log, print, printJson } from './terminal.js';

/** What a command adds to its run. */
export interface RunExtras {
  /** More sections for the printed report. */
  sections?(summary: Summary): string[];
  promptLogs?: PromptLog[];
  /** Shows no progress. */
  isQuiet?: boolean;
  /** Writes more files, once the report is out. */
  save?(summary: Summary, folder: string): Promise<void>;
}

/** Prints a summary as `--json` asks, and gives the exit code that it calls for. */
export function report(summary: Summary, { values, flags }: Invocation, sections: string[] = []): number {
  if (values.json) printJson(summary);
  else print(summaryText(summary, flags, sections));
  return EXIT[summary.outcome];
}

/** Makes one run from a command line: progress, interrupts, the report and the exit code. */
export function runAndReport(given: Options, invocation: Invocation, extras: RunExtras = {}): Promise<number> {
  const options = withOwnShard(given);
  const logs = [...promptLogsOf(invocation), ...(extras.promptLogs ?? [])];
  const ownLogs = logs.map((promptLog) => ({ ...promptLog, path: ownFile(promptLog.path, given) }));
  return withPromptLogs(ownLogs, (onPrompt) =>
    invocation.values['dry-run']
      ? showDryRun(options, invocation, onPrompt)
      : runLive({ ...options, onPrompt }, invocation, extras),
  );
}

function runLive(options: Options, invocation: Invocation, extras: RunExtras): Promise<number> {
  const outputDir = String(options.outputDir ?? newResultsFolder('run'));
  return withInterrupts(async (interrupts) => {
    const progress = await showProgress();
    const hooks: RunHooks = {
      ...interrupts,
      outputDir,
      onReady: (manifest) => log(`${planText(manifest)}\n${plannedText(manifest)}\nSaving to   ${outputDir}\n`),
      onProgress: extras.isQuiet ? undefined : progress.update,
    };
    const summary = await withSimulation(options, (plan) =>
      runBenchmark({ workers: 'auto', ...plan, ...hooks } as BenchmarkOptions),
    ).finally(progress.stop);
    log('');
    const exitCode = report(summary, invocation, extras.sections?.(summary));
    try {
      await extras.save?.(summary, outputDir);
      return exitCode;
    } catch (error) {
      log(`bench-cli: cannot save the extra files: ${messageOf(error)}`);
      return exitCode === EXIT.interrupted ? exitCode : EXIT.failed;
    }
  });
}
