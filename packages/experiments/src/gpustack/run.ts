import { anyOf, checkOptions, messageOf, PlanError } from '../../../core/src/index.js';
import { inputsOf } from '../inputs.js';
import { type Experiment, FatalJobError, type Job, type NextJob, runJobs } from '../jobs.js';
import { worstOf } from '../saved-run.js';
import { Api } from './api.js';
import { type Deployment, deploymentOf, type GpustackDeployment } from './deployment.js';
import { measureOnServer } from './measure.js';
import { type GpustackOptions, type GpustackProgress, optionsSchema } from './options.js';
import { KIND, logDeployment, setAsideEarlier } from './output.js';
import { checkOwnLoad, measureOwnLoad } from './own-load.js';
import { type GpustackPlan, resolvePlan } from './plan.js';
import type { GpustackResult } from './results.js';
import { secretsIn, withoutSecrets } from './secrets.js';
import { checkServer } from './server-checks.js';
import { sleepSeconds } from './session.js';

export interface GpustackExperiment extends Experiment<GpustackResult> {
  outcome: GpustackResult['outcome'];
  plan: GpustackPlan;
  deployments: GpustackDeployment[];
}

/** What `runGpustack` would do. It checks the options and both files, and does not call the server. */
export async function planGpustack(options: GpustackOptions): Promise<GpustackPlan> {
  const plan = await resolvePlan(checkOptions(optionsSchema, options));
  await checkOwnLoad(plan);
  return withoutSecrets(plan, secretsIn(plan));
}

function outcomeOf({ status, jobs }: Experiment<GpustackResult>, hasLeak: boolean): GpustackResult['outcome'] {
  if (status === 'interrupted') return 'interrupted';
  if (hasLeak) return 'failed';
  const outcomes = jobs.map((job) => (job.status === 'finished' ? job.result.outcome : 'failed'));
  return worstOf(outcomes) ?? 'passed';
}

/** Passes each warning on once. A listener that throws ends the experiment, but must not cut its clean-up short. */
function reporterFor(
  listener: GpustackOptions['onProgress'],
  fail: (error: unknown) => void,
): (progress: GpustackProgress) => void {
  const warned = new Set<string>();
  return (progress) => {
    if (progress.type === 'warning' && warned.size === warned.add(progress.message).size) return;
    try {
      listener?.(progress);
    } catch (error) {
      fail(error);
    }
  };
}

/**
 * Deploys each run of the config on GPUStack, measures it and scales it down. It throws only before the first deploy,
 * or when it cannot save; after that a failure is data. Aborting resolves once the model is down.
 */
export async function runGpustack(input: GpustackOptions): Promise<GpustackExperiment> {
  const options = checkOptions(optionsSchema, input);
  const { clusterId, engine, maxErrorRate, resume } = options;
  const plan = await resolvePlan(options);
  const { outputDir } = plan;
  const listenerFailed = new AbortController();
  const signal = anyOf(listenerFailed.signal, options.signal);
  const report = reporterFor(options.onProgress, (error) => listenerFailed.abort(error));
  const warn = (message: string): void => report({ type: 'warning', message });
  const api = new Api(options, secretsIn(plan), report);
  if (clusterId === undefined) throw new PlanError('Give the cluster to deploy to as `clusterId`.');
  const workloads = await checkOwnLoad(plan);

  const shownPlan = withoutSecrets(plan, api.secrets);
  report({ type: 'planned', plan: shownPlan });
  plan.warnings.forEach(warn);
  const runs = shownPlan.runs.map(({ name, model, warmUpRequests, benchmarks }) => {
    const requests = Object.fromEntries(benchmarks.map(({ id, request }) => [id, request]));
    return [name, { model, warmUpRequests, benchmarks: requests }];
  });
  const settings = { gpustackUrl: api.url, clusterId, engine, maxErrorRate, runs: Object.fromEntries(runs) };
  try {
    await checkServer(api, plan, clusterId, signal);
  } catch (error) {
    if (!signal.aborted) throw error;
    listenerFailed.signal.throwIfAborted();
    const nothing = await runJobs<GpustackResult>({ kind: KIND, settings, jobs: [], signal });
    return { ...nothing, outcome: 'interrupted', plan: shownPlan, deployments: [] };
  }
  const prepareFolder = async (folder: string): Promise<void> => {
    const earlierFile = resume ? undefined : await setAsideEarlier(folder);
    if (earlierFile) warn(`${folder} holds an earlier experiment, which is kept as ${earlierFile}.`);
  };

  const deployments: GpustackDeployment[] = [];
  const leak = (): GpustackDeployment | undefined => deployments.find(({ end }) => end === 'scale-down-failed');
  let restUntilMs = 0;
  const release = async (deployment: Deployment): Promise<void> => {
    const record = await deployment.release();
    if (!record) return;
    deployments.push(record);
    if (record.end === 'scaled-down') restUntilMs = performance.now() + api.timing.restSeconds * 1000;
    if (record.error) warn(`${record.model} may still hold GPUs: scale it down by hand. ${record.error}`);
    await logDeployment(outputDir, record).catch((error) => warn(`Cannot log the deployment: ${messageOf(error)}`));
  };

  const measure = engine === 'gpustack' ? measureOnServer : measureOwnLoad;
  const queue = plan.runs.flatMap((run) => {
    const deployment = deploymentOf(api, run, { clusterId, needsRoute: engine === 'turnpace', signal });
    return run.benchmarks.map((planned) => ({ planned, deployment }));
  });
  const all = [...new Set(queue.map(({ deployment }) => deployment))];

  const cleanUpAfterEarlierProcess = async (): Promise<void> => {
    for (const deployment of all) {
      await deployment.adopt().catch((error) => signal.aborted || warn(messageOf(error)));
      await release(deployment);
    }
  };

  const nextJob: NextJob<GpustackResult> = async ({ length: index }): Promise<Job<GpustackResult> | undefined> => {
    if (resume && index === 0) await cleanUpAfterEarlierProcess();
    const [previous, next] = [queue[index - 1], queue[index]];
    if (previous && previous.deployment !== next?.deployment) await release(previous.deployment);
    if (!next) return undefined;
    const { planned, deployment } = next;
    const run = async (): Promise<GpustackResult> => {
      const blocker = leak();
      if (blocker) throw new FatalJobError(`Not run: ${blocker.model} could not be scaled down.`);
      if (restUntilMs > performance.now()) await sleepSeconds((restUntilMs - performance.now()) / 1000, signal);
      return deployment.use((on) => measure({ api, planned, on, outputDir, options, signal }));
    };
    return { id: planned.id, parameters: planned.parameters, run };
  };

  const experiment = await runJobs({
    kind: KIND,
    settings,
    inputs: inputsOf(workloads),
    jobs: nextJob,
    outputDir,
    resume,
    signal,
    onProgress: report,
    prepareFolder,
    async cleanUp() {
      for (const deployment of all) await release(deployment);
    },
  });
  listenerFailed.signal.throwIfAborted();
  return { ...experiment, outcome: outcomeOf(experiment, leak() !== undefined), plan: shownPlan, deployments };
}
