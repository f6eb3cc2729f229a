import { z } from 'zod';
import { PlanError } from '../../../core/src/index.js';
import { type Api, hasStatus, unlessStatus } from './api.js';
import { foreignFields, modelsNamed } from './model.js';
import { type GpustackPlan, NEVER_SUPPORTED } from './plan.js';
import { type Step, within } from './session.js';
import { servedModels } from './warm-up.js';

/** Without one of these, the server would run another benchmark than the profile describes. */
const SHAPES_THE_LOAD = /^(auto_tune|stages|turns|prefix_buckets|max_seconds|sl[ao]_.*)$/;

const createSchema = z.object({ properties: z.record(z.string(), z.unknown()) });
const openApiSchema = z.object({ components: z.object({ schemas: z.object({ BenchmarkCreate: createSchema }) }) });

/** The server drops unknown fields without a word, and its versions differ: 2.3.0 spells sla_ as slo_. */
async function checkProfileFields(api: Api, step: Step, { runs }: GpustackPlan): Promise<void> {
  const answer = await api.attempt(step, 'GET', '/openapi.json', openApiSchema);
  // The description can be switched off. Each benchmark's record is then the first evidence.
  if ('failure' in answer) return;
  const known = answer.value.components.schemas.BenchmarkCreate.properties;
  for (const { request, parameters } of runs.flatMap((run) => run.benchmarks)) {
    const dropped = droppedFields(request, known);
    const vital = dropped.filter(
      (field) => request[field] && (SHAPES_THE_LOAD.test(field) || request[field] === 'concurrency'),
    );
    if (vital.length > 0) {
      throw new PlanError(
        `This GPUStack does not know ${vital.join(', ')}, so it would not run the profile "${parameters.profile}" as written. Its own profiles are at ${api.url}/v2/benchmark-profiles/default-config.`,
      );
    }
    warnOfDropped(api, parameters.profile, dropped);
  }
}

export const droppedFields = (request: object, known: object): string[] =>
  Object.keys(request).filter((field) => !Object.hasOwn(known, field) && !NEVER_SUPPORTED.includes(field));

export function warnOfDropped(api: Api, profile: string, fields: string[]): void {
  if (fields.length === 0) return;
  api.report({ type: 'warning', message: `This GPUStack ignores ${fields.join(', ')} in the profile "${profile}".` });
}

async function ownerOfCluster(api: Api, step: Step, clusterId: number): Promise<unknown> {
  const cluster = z.looseObject({ id: z.int() });
  try {
    return (await api.call(step, 'GET', `/v2/clusters/${clusterId}`, cluster)).owner_principal_id;
  } catch (error) {
    if (!hasStatus(error, 403, 404)) throw error;
  }
  // A key may be allowed to deploy to a cluster that it cannot read, so only the list shows a wrong id.
  const ids = (await unlessStatus(api.list(step, '/v2/clusters', cluster, {}), 403, 404))?.map(({ id }) => id);
  if (!ids || ids.includes(clusterId)) return undefined;
  throw new PlanError(`\`clusterId\`: the server has no cluster ${clusterId}. It lists: ${ids.join(', ') || 'none'}.`);
}

/** Everything that the server can tell us before a GPU is used. It changes nothing. */
export function checkServer(api: Api, plan: GpustackPlan, clusterId: number, signal: AbortSignal): Promise<void> {
  return within({ seconds: api.timing.stepSeconds, doing: `checking ${api.url}`, signal }, async (step) => {
    const owner = await ownerOfCluster(api, step, clusterId);
    for (const run of plan.runs) {
      const wanted = { ...run.model, cluster_id: clusterId };
      for (const model of await modelsNamed(api, step, wanted.name)) {
        const differences = foreignFields(model, wanted);
        // Names are unique for each owner, and an administrator sees every owner's.
        if (differences.length === 0 || (owner && (model.owner_principal_id ?? owner) !== owner)) continue;
        throw new PlanError(
          `GPUStack already has a model ${wanted.name} (id ${model.id}) with another ${differences.join(' and ')}. Rename the run "${run.name}", or delete that model.`,
        );
      }
    }
    if (plan.engine === 'gpustack') await checkProfileFields(api, step, plan);
    if (plan.engine === 'turnpace' || plan.runs.some((run) => run.warmUpRequests > 0)) await servedModels(api, step);
  });
}
