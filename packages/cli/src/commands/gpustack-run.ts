import {
  type GpustackOptions,
  type GpustackProgress,
  planGpustack,
  runGpustack,
} from '../../../experiments/src/index.js';
import { EXIT, type Invocation } from '../command.js';
import { withInterrupts } from '../interrupts.js';
import { withFlags } from '../plan-options.js';
import { inFlagTerms, log, print, printJson } from '../terminal.js';
import { planText, progressText, resultsText } from './gpustack-text.js';

export async function runGpustackCommand(invocation: Invocation): Promise<number> {
  const { values, flags } = invocation;
  const options = withFlags({ defaultOutputDir: 'benchmark_results', workers: 'auto' }, invocation) as GpustackOptions;
  const show = (result: unknown, text: string): void =>
    values.json ? printJson(result) : print(inFlagTerms(text, flags));

  if (values['dry-run']) {
    const plan = await planGpustack(options);
    for (const warning of plan.warnings) log(inFlagTerms(`Warning: ${warning}`, flags));
    show(plan, planText(plan));
    return EXIT.passed;
  }

  const onProgress = (progress: GpustackProgress): void => {
    if (progress.type === 'planned') log(`${planText(progress.plan)}\n`);
    else if (progress.type !== 'request' || values.verbose) {
      log(`${new Date().toTimeString().slice(0, 8)}  ${inFlagTerms(progressText(progress), flags)}`);
    }
  };
  return withInterrupts(async ({ signal, cancelSignal }) => {
    cancelSignal.addEventListener('abort', () =>
      log('The model is not scaled down yet. One more Ctrl-C ends this process and may leave it on its GPUs.'),
    );
    const experiment = await runGpustack({ ...options, signal, onProgress });
    log('');
    show(experiment, resultsText(experiment));
    return EXIT[experiment.outcome];
  });
}
