// GPUStack's records and rules, without HTTP. contract.ts holds this and the real server to the same behaviour.
import { EventEmitter } from 'node:events';

export class Refusal extends Error {
  constructor(
    readonly code: number,
    readonly reason: string,
    message: string,
  ) {
    super(message);
  }
}

const ID_FIELDS = { huggingface: 'huggingface_repo_id', model_scope: 'model_scope_model_id', local_path: 'local_path' };
const words = (text) => text.trim().split(/\s+/);
const nulls = (fields) => Object.fromEntries(fields.map((field) => [field, null]));
const pick = (body, fields) => Object.fromEntries(Object.entries(body).filter(([key]) => fields.includes(key)));

const MODEL_FIELDS = words(`name cluster_id source huggingface_repo_id model_scope_model_id local_path backend
  backend_version backend_parameters env replicas ready_replicas categories placement_strategy restart_on_error
  distributed_inference_across_workers distributable generic_proxy meta worker_selector extended_kv_cache gpu_selector
  speculative_config huggingface_filename model_scope_file_path description cpu_offloading image_name run_command`);
const OLD_FIELDS = words(`name description cluster_id model_id model_name model_instance_name profile dataset_name
  dataset_input_tokens dataset_output_tokens dataset_seed request_rate total_requests`);
const NEW_FIELDS = words(`load_type auto_tune stages lower_bound upper_bound max_points max_total_seconds max_seconds
  dataset_seed_increment slo_avg_ttft_ms slo_avg_tpot_ms turns prefix_buckets warmup cooldown max_errors`);

export const METRICS = {
  requests_per_second_mean: 4,
  request_latency_mean: 1.5,
  time_to_first_token_mean: 80,
  time_to_first_token_p99: 200,
  inter_token_latency_mean: 11,
  time_per_output_token_mean: 12,
  tokens_per_second_mean: 4608,
  input_tokens_per_second_mean: 4096,
  output_tokens_per_second_mean: 512,
  request_total: 100,
  request_successful: 100,
  request_errored: 0,
  request_incomplete: 0,
  raw_metrics: { benchmarks: [] },
};

export const isActive = ({ state }) => ['pending', 'queued', 'running'].includes(state);

export class Store extends EventEmitter {
  models = [];
  instances = [];
  benchmarks = [];
  /** By benchmark id. */
  points = new Map();
  /** By instance name: the model's settings when the instance was made, which it keeps. */
  startedWith = new Map();
  routes = new Set();
  benchmarkFields;
  #lastId = 0;

  constructor(version) {
    super();
    this.benchmarkFields = version === '2.2' ? OLD_FIELDS : [...OLD_FIELDS, ...NEW_FIELDS];
  }

  get(table, id) {
    const row = this[table].find((candidate) => candidate.id === Number(id));
    if (!row) throw new Refusal(404, 'NotFound', 'Not found');
    return row;
  }

  add(table, fields) {
    const now = new Date().toISOString();
    const row = { ...fields, id: ++this.#lastId, created_at: now, updated_at: now };
    this[table].unshift(row);
    this.emit(table, 1, row);
    return row;
  }

  change(table, row, fields) {
    this.emit(table, 2, Object.assign(row, fields));
    return row;
  }

  remove(table, row) {
    this[table] = this[table].filter((other) => other !== row);
    this.emit(table, 3, row);
  }

  #checkModel(body) {
    if (!body.name || !body[ID_FIELDS[body.source]]) throw new Refusal(422, 'Invalid', 'name and source are required');
    if (Object.values(body.env ?? {}).some((value) => typeof value !== 'string')) {
      throw new Refusal(422, 'Invalid', 'Input should be a valid string');
    }
    if (![1, 2, undefined].includes(body.cluster_id)) throw new Refusal(404, 'NotFound', 'Cluster not found');
    if (body.backend_parameters?.some((parameter) => /^--(port|api-key|served-model-name)\b/.test(parameter))) {
      throw new Refusal(400, 'BadRequest', 'That parameter is not supported.');
    }
    const fields = pick(body, MODEL_FIELDS);
    for (const key of ['extended_kv_cache', 'speculative_config']) {
      if (fields[key]) fields[key] = { enabled: false, ...fields[key] };
    }
    return fields;
  }

  createModel(body) {
    const fields = this.#checkModel(body);
    if (this.models.some(({ name }) => name === body.name) || (body.enable_model_route && this.routes.has(body.name))) {
      throw new Refusal(409, 'AlreadyExists', `The name '${body.name}' is in use.`);
    }
    if (body.enable_model_route) this.routes.add(body.name);
    return this.add('models', { ...nulls(MODEL_FIELDS), replicas: 1, ready_replicas: 0, ...fields });
  }

  updateModel(id, body) {
    return this.change('models', this.get('models', id), this.#checkModel(body));
  }

  /** The server's controller, which acts a moment after a change. */
  matchReplicas() {
    for (const instance of this.instances) {
      if (!this.models.find(({ id }) => id === instance.model_id)?.replicas) this.remove('instances', instance);
    }
    for (const model of this.models) {
      if (!model.replicas || this.instances.some((instance) => instance.model_id === model.id)) continue;
      const name = `${model.name}-${this.#lastId.toString(36).padStart(5, 'x')}`;
      this.startedWith.set(name, structuredClone(model));
      this.add('instances', { name, model_id: model.id, state: 'pending', state_message: null });
    }
  }

  createBenchmark(body) {
    const refuse = (message) => new Refusal(400, 'BadRequest', message);
    if (this.benchmarks.some(({ name }) => name === body.name)) throw new Refusal(409, 'AlreadyExists', 'In use.');
    const instance = this.instances.find(({ name }) => name === body.model_instance_name);
    if (instance?.state !== 'running') throw refuse('The instance is not in RUNNING state');
    if (!['Random', 'ShareGPT'].includes(body.dataset_name)) throw refuse('The dataset is not supported.');
    if (body.dataset_name === 'Random' && !(body.dataset_input_tokens && body.dataset_output_tokens)) {
      throw refuse('Both token lengths must be specified');
    }
    const { request_rate: rate = 10 } = body;
    return this.add('benchmarks', {
      ...nulls([...this.benchmarkFields, ...Object.keys(METRICS), 'state_message', 'progress']),
      ...pick(body, this.benchmarkFields),
      request_rate: rate > 0 ? rate : (body.total_requests ?? 1000),
      state: 'pending',
      gpu_summary: '1 x Test GPU',
      snapshot: {
        instances: { [instance.name]: pick(this.startedWith.get(instance.name), ['env', 'backend_parameters']) },
      },
    });
  }

  setBenchmarkState(id, body) {
    const benchmark = this.get('benchmarks', id);
    if (body.state === 'stopped' && !isActive(benchmark)) throw new Refusal(400, 'BadRequest', 'It cannot be stopped.');
    return this.change('benchmarks', benchmark, body);
  }
}
