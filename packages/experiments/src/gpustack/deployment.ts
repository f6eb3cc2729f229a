import { messageOf } from '../../../core/src/index.js';
import type { Api } from './api.js';
import { checkInstance, type Deployed, stopLeftovers } from './benchmark.js';
import { NotStoppedError } from './measure.js';
import { deployModel, type Model, scaleToZero, waitForInstance } from './model.js';
import type { PlannedRun } from './plan.js';
import { type StateLog, stateLog, within } from './session.js';
import { waitForRoute, warmUp } from './warm-up.js';

/** What became of one run's model. */
export interface GpustackDeployment {
  run: string;
  model: string;
  endedAt: string;
  /** After `scale-down-failed` the model may still hold GPUs. */
  end: 'scaled-down' | 'left-running' | 'scale-down-failed';
  error?: string;
  states: StateLog['ended'];
}

export interface Deployment {
  /** Deploys on first use, so that a resumed run whose benchmarks are all done costs nothing. */
  use<Result>(measure: (on: Deployed) => Promise<Result>): Promise<Result>;
  /** Stops the benchmarks of an earlier process, and takes over the duty to scale its model down. */
  adopt(): Promise<void>;
  /** Never throws, and cannot be interrupted. Undefined if there was nothing to release. */
  release(): Promise<GpustackDeployment | undefined>;
}

export function deploymentOf(
  api: Api,
  run: PlannedRun,
  { clusterId, needsRoute, signal }: { clusterId: number; needsRoute: boolean; signal: AbortSignal },
): Deployment {
  const wanted = { ...run.model, cluster_id: clusterId };
  const log = stateLog(run.name, api.report);
  const deadline = { seconds: api.timing.stepSeconds, doing: `checking on ${wanted.name}`, signal };
  let duty: 'none' | 'adopted' | 'deployed' = 'none';
  let model: Model | undefined;
  let deployed: Deployed | undefined;
  let whyUnusable: string | undefined;

  async function deploy(): Promise<Deployed> {
    duty = 'deployed';
    model = await deployModel(api, wanted, log, signal);
    const instance = await waitForInstance(api, model, run, log, signal);
    let servedName = wanted.name;
    if (needsRoute || run.warmUpRequests > 0) {
      log.enter('warming up');
      servedName = await waitForRoute(api, wanted.name, signal);
      await warmUp(api, servedName, run.warmUpRequests, signal);
    }
    return { clusterId, model, instance, servedName };
  }

  return {
    async use(measure) {
      if (whyUnusable) throw new Error(`Not run: ${whyUnusable}`);
      try {
        const earlier = deployed;
        if (earlier) await within(deadline, (step) => checkInstance(api, step, earlier));
        deployed ??= await deploy();
      } catch (error) {
        whyUnusable = messageOf(error);
        throw error;
      } finally {
        log.end();
      }
      try {
        return await measure(deployed);
      } catch (error) {
        if (error instanceof NotStoppedError) whyUnusable = 'An earlier benchmark could not be stopped.';
        throw error;
      }
    },

    async adopt() {
      duty = 'adopted';
      await within(deadline, (step) => stopLeftovers(api, step, wanted.name, run.benchmarks));
    },

    async release() {
      const heldAs = duty;
      duty = 'none';
      const ending = (end: GpustackDeployment['end']): GpustackDeployment => {
        log.end();
        return { run: run.name, model: wanted.name, endedAt: new Date().toISOString(), end, states: log.ended };
      };
      if (heldAs === 'none') return undefined;
      if (!run.stopModel) return model && ending('left-running');
      try {
        if (heldAs === 'deployed') log.enter('scaling down');
        const wasUp = await scaleToZero(api, wanted, model);
        const record = ending('scaled-down');
        return wasUp || model ? record : undefined;
      } catch (error) {
        return { ...ending('scale-down-failed'), error: messageOf(error) };
      }
    },
  };
}
