import { anyOf } from '../abort.js';
import { assumedSetup, checkServer } from '../endpoints/preflight.js';
import { PlanError } from '../errors.js';
import type { Summary } from '../metrics/summary-types.js';
import type { LoadOptions, PlanOptions } from '../plan/plan.js';
import { meanThinkSeconds } from '../plan/think-time.js';
import { startSampling } from '../server-metrics/sampler.js';
import { RunWriter } from '../store/run-writer.js';
import { demandOf } from '../threads/sizing.js';
import type { WorkloadOptions } from '../workloads/kinds.js';
import { sizeOfWarmUp } from './dry-run.js';
import { type RunHooks, splitHooks } from './hooks.js';
import { type CheckedRun, sendLoad, threadsFor } from './load.js';
import { manifestOf } from './manifest.js';
import { type PreparedRun, prepareRun } from './prepare.js';
import { Recorder } from './recorder.js';

export interface BenchmarkOptions extends Omit<PlanOptions, 'workload'>, RunHooks {
  workload?: WorkloadOptions;
}

export interface RateBenchmarkOptions extends BenchmarkOptions {
  load: Omit<LoadOptions, 'concurrency'> & { requestRate: number };
}

export interface ConcurrencyBenchmarkOptions extends BenchmarkOptions {
  load: Omit<LoadOptions, 'requestRate'> & { concurrency: number };
}

async function check(run: PreparedRun, hooks: RunHooks, signal: AbortSignal): Promise<CheckedRun> {
  const { target, tokenizer, seedKey, workload, pacing, plan } = run;
  const wordPool = tokenizer.words();
  // The same for every shard: on other text each would find another scale, and so write other prompts.
  const checkKey = `${seedKey}/check`;
  const setup = await checkServer({
    target,
    tokenizer,
    wordPool,
    seedKey: checkKey,
    shape: workload.shape,
    signal,
  }).catch((error) => {
    if (signal.aborted) return assumedSetup(target);
    throw error;
  });
  const demand = demandOf(pacing, workload.shape, setup, meanThinkSeconds(plan.load));
  return { ...run, setup, wordPool, demand, logsPrompts: hooks.onPrompt !== undefined };
}

async function measure(prepared: PreparedRun, hooks: RunHooks, writer: RunWriter | undefined): Promise<Summary> {
  const interruption = anyOf(hooks.signal, hooks.cancelSignal);
  const run = await check(prepared, hooks, interruption);
  const threads = threadsFor(run);
  const manifest = manifestOf(run, run.setup, threads, await sizeOfWarmUp(run));
  if (!interruption.aborted) await hooks.onReady?.(manifest);

  const recorder = new Recorder(manifest, hooks, writer);
  const { signal: failure } = recorder.failure;
  const stopSignal = anyOf(interruption, failure);
  const context = { tokenizer: run.tokenizer, recorder, stopSignal, cancelSignal: anyOf(hooks.cancelSignal, failure) };
  const source = stopSignal.aborted ? undefined : run.metricsSource;
  const stopSampling = source && (await startSampling(source, hooks.outputDir, recorder, stopSignal));
  if (!stopSignal.aborted) await sendLoad(run, threads, context).catch(recorder.onError);
  const wasInterrupted = stopSignal.aborted;
  await stopSampling?.();
  const summary = await recorder.close(wasInterrupted);
  failure.throwIfAborted();
  return summary;
}

/**
 * Runs any plan: at `load.requestRate`, at `load.concurrency`, or as the workload itself paces it.
 * A failed request is data. A bad plan rejects with a `PlanError`, and an unusable server with a `ServerError`.
 */
export async function runBenchmark(options: BenchmarkOptions): Promise<Summary> {
  const [hooks, plan] = splitHooks(options ?? {});
  const run = await prepareRun(plan, anyOf(hooks.signal, hooks.cancelSignal));
  let writer: RunWriter | undefined;
  try {
    writer = hooks.outputDir === undefined ? undefined : await RunWriter.claim(hooks.outputDir);
    return await measure(run, hooks, writer);
  } finally {
    run.tokenizer.close();
    run.workload.close?.();
    await writer?.removeIfUnused();
  }
}

/** An open loop: starts `load.requestRate` turns a second, however the server fares. */
export async function runRateBenchmark(options: RateBenchmarkOptions): Promise<Summary> {
  if (options?.load?.requestRate === undefined) throw new PlanError('runRateBenchmark needs `load.requestRate`.');
  return runBenchmark(options);
}

/** A closed loop: keeps `load.concurrency` conversations live. */
export async function runConcurrencyBenchmark(options: ConcurrencyBenchmarkOptions): Promise<Summary> {
  if (options?.load?.concurrency === undefined)
    throw new PlanError('runConcurrencyBenchmark needs `load.concurrency`.');
  return runBenchmark(options);
}
