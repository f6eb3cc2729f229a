import type { SeriesOptions } from '../../experiments/src/index.js';
import { EXIT, type Flag, type Invocation } from './command.js';
import { withInterrupts } from './interrupts.js';
import { newResultsFolder } from './output-paths.js';
import type { Options } from './plan-options.js';
import { type ProgressDisplay, showProgress } from './progress.js';
import { withSimulation } from './simulation.js';
import { inFlagTerms, log, print, printJson } from './terminal.js';

/** A command that makes many runs of a plan. */
export interface Series<Run, Result> {
  kind: string;
  run(options: Options): Promise<Result>;
  /** A few words on a run that has ended. */
  runText(run: Run): string;
  text(result: Result, flags: Flag[]): string;
}

/** Progress, interrupts, the report and the exit code. */
export function runSeries<Run, Result extends { outcome: keyof typeof EXIT; status: string }>(
  series: Series<Run, Result>,
  options: Options,
  { values, flags }: Invocation,
): Promise<number> {
  const outputDir = options.outputDir ?? (options.resume ? undefined : newResultsFolder(series.kind));
  return withInterrupts(async (interrupts) => {
    const progress: ProgressDisplay = await showProgress();
    let hasFailedRun = false;
    const hooks: SeriesOptions<Run> = {
      ...interrupts,
      onProgress: progress.update,
      onRunStart({ label, index, total }) {
        if (index === 0) log(`Saving to ${outputDir}`);
        log(`[${index + 1}${total ? `/${total}` : ''}] ${label}`);
      },
      onRunEnd({ label, index, total, record, isReused }) {
        progress.stop();
        hasFailedRun ||= record.status === 'failed';
        if (isReused) log(`[${index + 1}${total ? `/${total}` : ''}] ${label}: kept from before`);
        else if (record.status === 'finished') log(`  ${series.runText(record.result)}`);
        else if (record.status === 'failed' && !record.fatal)
          log(`  failed: ${inFlagTerms(record.error, flags).split('\n')[0]}`);
      },
    };
    const result = await withSimulation(options, (plan) =>
      series.run({ workers: 'auto', ...plan, ...hooks, outputDir }),
    ).finally(progress.stop);
    log('');
    if (values.json) printJson(result);
    else print(series.text(result, flags));
    const isUnfinished = result.status !== 'complete' || hasFailedRun;
    log(
      `\nSaved in ${outputDir}${isUnfinished ? `. To go on, run the same command with --output-dir ${outputDir} --resume` : ''}`,
    );
    return EXIT[result.outcome];
  });
}
