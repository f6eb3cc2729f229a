import { z } from 'zod';
import { ServerError } from '../../../core/src/index.js';
import { type Api, unlessStatus } from './api.js';
import { describeState, type Instance, instancesOf, type Model, WRITE_GRACE_SECONDS } from './model.js';
import { freeBenchmarkName, stemOf } from './names.js';
import type { PlannedBenchmark } from './plan.js';
import { droppedFields, warnOfDropped } from './server-checks.js';
import { roundedPercent, type StateLog, type Step, sleepSeconds, within } from './session.js';

const benchmarkSchema = z.looseObject({
  id: z.int(),
  state: z.string(),
  state_message: z.string().nullish(),
  progress: z.number().nullish(),
});
const eventSchema = z.object({ type: z.unknown(), data: benchmarkSchema.partial({ state: true }) });

export type Benchmark = z.output<typeof benchmarkSchema>;

/** What a benchmark runs against. */
export interface Deployed {
  clusterId: number;
  model: Model;
  instance: Instance;
  /** Its name under `/v1`. */
  servedName: string;
}

const DELETED = 3;
const METRICS = ['raw_metrics', 'request_latency_mean', 'tokens_per_second_mean', 'requests_per_second_mean'];

const hasEnded = (state: string): boolean => ['completed', 'stopped', 'error', 'unreachable'].includes(state);

const benchmarksLike = (api: Api, step: Step, search: string): Promise<Benchmark[]> =>
  api.list(step, '/v2/benchmarks', benchmarkSchema, { search });

/** `refused` names belong to other owners, whose benchmarks are not listed. */
export async function chooseName(
  api: Api,
  step: Step,
  { baseName }: PlannedBenchmark,
  refused: string[],
): Promise<string> {
  const earlier = await benchmarksLike(api, step, stemOf(baseName));
  return freeBenchmarkName(baseName, new Set([...refused, ...earlier.map(({ name }) => String(name))]));
}

/** Finds a benchmark whose create got no clear answer. Its name was free just before. */
export async function findCreated(api: Api, step: Step, name: string, on: Deployed): Promise<Benchmark | undefined> {
  const found = await benchmarksLike(api, step, name);
  return found.find((benchmark) => benchmark.name === name && benchmark.model_instance_name === on.instance.name);
}

/** Resolves with undefined if someone else took the name. */
export function createBenchmark(
  api: Api,
  name: string,
  { request, parameters }: PlannedBenchmark,
  on: Deployed,
  signal: AbortSignal,
): Promise<Benchmark | undefined> {
  const deadline = { seconds: api.timing.stepSeconds, doing: `creating ${name}`, signal };
  const target = { model_id: on.model.id, model_name: on.model.name, model_instance_name: on.instance.name };
  const body = { ...request, name, cluster_id: on.clusterId, ...target };
  return within({ ...deadline, graceSeconds: WRITE_GRACE_SECONDS }, async (step) => {
    const created = await unlessStatus(api.call(step, 'POST', '/v2/benchmarks', benchmarkSchema, body), 409);
    if (created) warnOfDropped(api, parameters.profile, droppedFields(request, created));
    return created ?? findCreated(api, step, name, on);
  });
}

const deletion = (id: number): ServerError => new ServerError('deleted', `Benchmark ${id} was deleted on the server.`);

export async function readBenchmark(api: Api, step: Step, id: number): Promise<Benchmark> {
  const record = await unlessStatus(api.call(step, 'GET', `/v2/benchmarks/${id}`, benchmarkSchema), 404);
  if (!record) throw deletion(id);
  return record;
}

/**
 * Follows the watch stream a window at a time, and reads the record between windows. That one rule covers a stream
 * that drops, one that goes silent, and one that keeps its heartbeat but loses an event.
 */
export async function waitForEnd(
  api: Api,
  step: Step,
  { id, name }: { id: number; name: string },
  on: Deployed,
  log: StateLog,
): Promise<Benchmark> {
  let latest: Benchmark | undefined;
  let isDeleted = false;
  const isLast = (line: unknown): boolean => {
    const { data: event } = eventSchema.safeParse(line);
    if (event?.data.id !== id) return false;
    isDeleted = event.type === DELETED;
    return isDeleted || (event.data.state !== undefined && see(event.data as Benchmark));
  };
  const see = (benchmark: Benchmark): boolean => {
    latest = benchmark;
    step.obstacle = `it is ${describeState(api, benchmark)}`;
    if (!hasEnded(benchmark.state)) log.enter(api.scrub(benchmark.state), roundedPercent(benchmark.progress));
    return hasEnded(benchmark.state);
  };
  const path = `/v2/benchmarks?${new URLSearchParams({ watch: 'true', search: name })}`;
  for (;;) {
    const hasHeardEnd = await api.watch(step, path, isLast);
    if (isDeleted) throw deletion(id);
    if (hasHeardEnd && latest) return latest;
    const record = await readBenchmark(api, step, id);
    if (see(record)) return record;
    // An unreachable instance may only be too busy to answer, and the benchmark can still end well.
    await checkInstance(api, step, on, ['running', 'unreachable']);
    await sleepSeconds(api.timing.pollSeconds, step.signal);
  }
}

export async function checkInstance(api: Api, step: Step, on: Deployed, healthy = ['running']): Promise<void> {
  const instance = (await instancesOf(api, step, on.model)).find(({ name }) => name === on.instance.name);
  if (instance && healthy.includes(instance.state)) return;
  const state = instance ? describeState(api, instance) : 'it is gone';
  throw new ServerError('instance-failed', `The instance of ${on.model.name} is no longer running (${state}).`);
}

/** Version 2.2 says `completed` first and uploads the metrics afterwards. */
export async function waitForMetrics(api: Api, step: Step, id: number): Promise<Benchmark> {
  for (; ; await sleepSeconds(api.timing.pollSeconds, step.signal)) {
    const record = await readBenchmark(api, step, id);
    if (METRICS.some((field) => (record[field] ?? null) !== null)) return record;
    step.obstacle = `it has none, and is ${describeState(api, record)}`;
  }
}

/** The rows of an auto-tuned or staged benchmark. Version 2.2 has no such route. */
export async function readPoints(api: Api, step: Step, id: number): Promise<Record<string, unknown>[]> {
  const path = `/v2/benchmarks/${id}/results?include_raw=false`;
  return (await unlessStatus(api.call(step, 'GET', path, z.array(z.looseObject({}))), 404)) ?? [];
}

export async function stopBenchmark(api: Api, step: Step, id: number): Promise<void> {
  const path = `/v2/benchmarks/${id}/state`;
  // 400: it has ended already. 404: it is gone.
  await unlessStatus(api.call(step, 'PATCH', path, z.unknown(), { state: 'stopped' }), 400, 404);
}

/** Stops what a killed process left running, which would otherwise share the model with the resumed experiment. */
export async function stopLeftovers(
  api: Api,
  step: Step,
  modelName: string,
  planned: PlannedBenchmark[],
): Promise<void> {
  for (const { id, name, state, model_name } of await benchmarksLike(api, step, stemOf(modelName))) {
    const isOurs =
      model_name === modelName && planned.some(({ baseName }) => String(name).startsWith(stemOf(baseName)));
    if (isOurs && !hasEnded(state)) await stopBenchmark(api, step, id);
  }
}
