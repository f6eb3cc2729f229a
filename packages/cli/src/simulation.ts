import { checkOptions } from '../../core/src/index.js';
import { type Options, withValue } from './plan-options.js';

/**
 * Calls `work` with the plan. If the plan says `simulated`, it is first pointed at a simulator on another thread,
 * which a config file may set up under `simulator`.
 */
export async function withSimulation<Result>(
  options: Options,
  work: (plan: Options) => Promise<Result>,
): Promise<Result> {
  const { simulator: settings = {}, ...plan } = options;
  if (plan.simulated !== true) return work(plan);
  const { simulatorOptionsSchema, startSimulatorThread } = await import('../../simulator/src/index.js');
  const { model } = (plan.endpoint ?? {}) as Options;
  const named = { ...(typeof model === 'string' && model && { model }), ...(settings as Options) };
  const simulator = await startSimulatorThread(checkOptions(simulatorOptionsSchema, named, 'simulator'));
  try {
    return await work(withValue(plan, 'endpoint.baseUrl', simulator.url));
  } finally {
    await simulator.close();
  }
}
