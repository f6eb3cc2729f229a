import { isDeepStrictEqual } from 'node:util';
import { z } from 'zod';
import { ServerError } from '../../../core/src/index.js';
import { type Api, hasStatus, unlessStatus } from './api.js';
import { ID_FIELDS, type PlannedRun } from './plan.js';
import { roundedPercent, type StateLog, type Step, sleepSeconds, within } from './session.js';

const modelSchema = z.looseObject({ id: z.int(), name: z.string() });
const instanceSchema = z.looseObject({
  name: z.string(),
  state: z.string(),
  state_message: z.string().nullish(),
  download_progress: z.number().nullish(),
});

export type Model = z.output<typeof modelSchema>;
export type Instance = z.output<typeof instanceSchema>;
export type WantedModel = PlannedRun['model'] & { cluster_id: number };

/** How long a write may go on after an interrupt. */
export const WRITE_GRACE_SECONDS = 5;

/** Sent on update too, so that nothing set by hand on an earlier deployment gets into the measurement. */
const FIXED_SETTINGS = {
  placement_strategy: 'spread',
  distributed_inference_across_workers: true,
  restart_on_error: false,
  generic_proxy: false,
  worker_selector: {},
  extended_kv_cache: {},
  speculative_config: {},
  huggingface_filename: null,
  model_scope_file_path: null,
  cpu_offloading: null,
  gpu_selector: null,
  image_name: null,
  run_command: null,
};
/** The server fills some of these in by itself, and none of them changes what an instance does. */
const LABELS = { categories: ['llm'], meta: {}, description: null, distributable: false };

export async function modelsNamed(api: Api, step: Step, name: string): Promise<Model[]> {
  const models = await api.list(step, '/v2/models', modelSchema, { search: name });
  return models.filter((model) => model.name === name);
}

/** The fields that show a model of the same name to be someone else's. */
export const foreignFields = (model: Model, wanted: WantedModel): string[] =>
  (['cluster_id', 'backend', 'source', ID_FIELDS[wanted.source]] as const).filter((key) => model[key] !== wanted[key]);

async function findModel(api: Api, step: Step, wanted: WantedModel): Promise<Model | undefined> {
  return (await modelsNamed(api, step, wanted.name)).find((model) => foreignFields(model, wanted).length === 0);
}

export const instancesOf = (api: Api, step: Step, { id }: Model): Promise<Instance[]> =>
  api.list(step, '/v2/model-instances', instanceSchema, { model_id: String(id) });

export const describeState = (api: Api, { state, state_message }: Pick<Instance, 'state' | 'state_message'>): string =>
  api.scrub(state_message ? `${state}: ${state_message.replace(/[.\s]+$/, '')}` : state);

const hasFailed = ({ state }: Instance): boolean => state === 'error' || state === 'unreachable';

/** The server hands back null, false or an object that is switched off for what we sent as empty. */
function isUnset(value: unknown): boolean {
  if (typeof value !== 'object' || value === null) return !value;
  return Object.keys(value).length === 0 || (value as { enabled?: unknown }).enabled === false;
}

function hasSettings(model: Model, wanted: WantedModel): boolean {
  return Object.entries({ ...FIXED_SETTINGS, ...wanted }).every(([key, value]) =>
    isUnset(value) ? isUnset(model[key]) : isDeepStrictEqual(model[key], value),
  );
}

/** Resolves once no instance is left, with whether there was anything to do. */
export function scaleToZero(api: Api, wanted: WantedModel, known?: Model, signal?: AbortSignal): Promise<boolean> {
  const { scaleDownSeconds: seconds, pollSeconds } = api.timing;
  return within({ seconds, doing: `scaling ${wanted.name} down`, signal }, async (step) => {
    const found = known ?? (await findModel(api, step, wanted));
    if (!found) return false;
    const path = `/v2/models/${found.id}`;
    for (let round = 0; ; round++) {
      const model = await unlessStatus(api.call(step, 'GET', path, modelSchema), 404);
      if (model && model.replicas !== 0) {
        step.obstacle = 'its replica count is not 0';
        const { id: _id, created_at: _created, updated_at: _updated, ready_replicas: _ready, ...settings } = model;
        await unlessStatus(api.call(step, 'PUT', path, modelSchema, { ...settings, replicas: 0 }), 404);
        if (round === 0) continue;
      } else {
        const instances = await instancesOf(api, step, found);
        if (instances.length === 0) return round > 0;
        step.obstacle = `${instances.length} instance(s) still listed`;
      }
      await sleepSeconds(pollSeconds, step.signal);
    }
  });
}

/** Creates the model, or brings an earlier one to these settings and one replica. */
export async function deployModel(api: Api, wanted: WantedModel, log: StateLog, signal: AbortSignal): Promise<Model> {
  const { stepSeconds: seconds, restSeconds } = api.timing;
  const deadline = { seconds, doing: `deploying ${wanted.name}`, signal };
  const write = (method: 'POST' | 'PUT', path: string, more = {}): Promise<Model> =>
    within({ ...deadline, graceSeconds: WRITE_GRACE_SECONDS }, (step) =>
      api.call(step, method, path, modelSchema, { ...LABELS, ...FIXED_SETTINGS, ...wanted, replicas: 1, ...more }),
    );
  const find = (): Promise<Model | undefined> => within(deadline, (step) => findModel(api, step, wanted));

  log.enter('deploying');
  let found = await find();
  if (!found) {
    try {
      return await write('POST', '/v2/models', { ready_replicas: 0, enable_model_route: true });
    } catch (error) {
      // The name may have been taken by our own first attempt, whose reply was lost.
      found = hasStatus(error, 409) ? await find() : undefined;
      if (!found) throw error;
    }
  }
  const model = found;
  const instances = await within(deadline, (step) => instancesOf(api, step, model));
  const isCurrent = model.replicas === 1 && !model.stale && hasSettings(model, wanted) && !instances.some(hasFailed);
  // An instance keeps the settings that it started with, whatever the model says later.
  if (!isCurrent && (model.replicas !== 0 || instances.length > 0)) {
    log.enter('removing the old instance');
    await scaleToZero(api, wanted, model, signal);
    await sleepSeconds(restSeconds, signal);
    log.enter('deploying');
  }
  return write('PUT', `/v2/models/${model.id}`);
}

export function waitForInstance(
  api: Api,
  model: Model,
  run: PlannedRun,
  log: StateLog,
  signal: AbortSignal,
): Promise<Instance> {
  const advice = 'If it needs longer, raise health_check.timeout.';
  const deadline = { seconds: run.startSeconds, doing: `waiting for ${model.name} to start`, advice, signal };
  return within(deadline, async (step) => {
    for (let hadInstance = false; ; await sleepSeconds(run.pollSeconds, step.signal)) {
      const [instance] = await instancesOf(api, step, model);
      if (instance?.state === 'running') return instance;
      step.obstacle = instance ? describeState(api, instance) : 'it has no instance';
      if (!instance) {
        // Fails with 404 if the model was deleted. Otherwise the server makes another instance.
        if (hadInstance) await api.call(step, 'GET', `/v2/models/${model.id}`, modelSchema);
        continue;
      }
      hadInstance = true;
      if (hasFailed(instance))
        throw new ServerError('instance-failed', `${model.name} did not start (${step.obstacle}).`);
      const detail = instance.state === 'downloading' ? roundedPercent(instance.download_progress) : undefined;
      log.enter(api.scrub(instance.state), detail ?? api.scrub(instance.state_message ?? ''));
    }
  });
}
