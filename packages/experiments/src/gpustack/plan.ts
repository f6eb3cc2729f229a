import { PlanError, sumOf } from '../../../core/src/index.js';
import { type Config, type Profile, readConfig, readProfiles } from './files.js';
import { benchmarkBaseOf, modelNameOf } from './names.js';
import type { CheckedOptions } from './options.js';
import { ownPlanOf } from './own-plan.js';
import type { GpustackJobParameters } from './results.js';

export interface PlannedBenchmark {
  id: string;
  parameters: GpustackJobParameters;
  /** The benchmark's name without its time suffix. */
  baseName: string;
  /** What GPUStack is asked for or, with the turnpace engine, the options of the run. */
  request: Record<string, unknown>;
  deadlineSeconds: number;
}

export interface PlannedRun {
  name: string;
  /** The fields of GPUStack's model that the files decide. */
  model: {
    name: string;
    source: Config['source'];
    backend: string;
    backend_version: string | null;
    backend_parameters: string[];
    env: Record<string, string> | null;
  } & Partial<Record<(typeof ID_FIELDS)[Config['source']], string>>;
  startSeconds: number;
  pollSeconds: number;
  warmUpRequests: number;
  stopModel: boolean;
  benchmarks: PlannedBenchmark[];
}

export interface GpustackPlan {
  engine: CheckedOptions['engine'];
  outputDir: string | undefined;
  runs: PlannedRun[];
  warnings: string[];
}

export const ID_FIELDS = {
  huggingface: 'huggingface_repo_id',
  model_scope: 'model_scope_model_id',
  local_path: 'local_path',
} as const;

/** In profile files, but in no version of the server. */
export const NEVER_SUPPORTED = ['max_concurrency', 'dataset_shared_prefix_tokens'];

const DEFAULT_RATE = 10;
const SPARE_BENCHMARK_SECONDS = 7200;
/** Any other backend is a custom one, whose parameters GPUStack does not check. */
const MANAGED_BACKENDS = ['vLLM', 'SGLang', 'MindIE', 'VoxBox'];
const RESERVED_PARAMETER = /(?:^|\s)(--(?:port|api-key|served-model-name))(?:[=\s]|$)/;
/** GPUStack's rule for the route that a model is served under. */
const ROUTE_NAME = /^[A-Za-z]([\w.:-]*[A-Za-z\d])?$/;

const isMultiPoint = (profile: Profile): boolean => Boolean(profile.auto_tune || profile.stages);

function serverRequestOf(profile: Profile, rate: number, warnings: string[]): Record<string, unknown> {
  const { name, description: _description, turnpace, ...fields } = profile;
  if (!profile.dataset_name) {
    const otherWay = turnpace ? ', or `engine` turnpace' : '';
    throw new PlanError(`The profile "${name}" needs a dataset_name, Random or ShareGPT${otherWay}.`);
  }
  for (const field of NEVER_SUPPORTED.filter((key) => key in profile)) {
    warnings.push(`The profile "${name}" sets ${field}, which GPUStack ignores.`);
  }
  if (turnpace) warnings.push(`The profile "${name}" has turnpace settings, which only \`engine\` turnpace uses.`);
  if (!isMultiPoint(profile) && !profile.total_requests && !profile.max_seconds) {
    warnings.push(`The profile "${name}" has neither total_requests nor max_seconds, so it may run to the deadline.`);
  }
  return { ...fields, profile: name, request_rate: rate };
}

function neededSecondsOf(profile: Profile, rate: number): number {
  const pointSeconds = (perSecond: number, requests = 0, limit?: number): number =>
    limit ?? (perSecond > 0 ? requests / perSecond : 0);
  const stages = profile.stages?.map((stage) => pointSeconds(stage.rate, stage.max_requests, stage.max_seconds));
  return (
    profile.max_total_seconds ??
    (stages && sumOf(stages)) ??
    pointSeconds(rate, profile.total_requests, profile.max_seconds)
  );
}

function benchmarksOf(
  run: string,
  modelName: string,
  profile: Profile,
  { engine, requestRates, timing }: CheckedOptions,
  warnings: string[],
): PlannedBenchmark[] {
  const choosesPoints = isMultiPoint(profile);
  if (choosesPoints && engine === 'gpustack' && requestRates) {
    throw new PlanError(
      `The profile "${profile.name}" chooses its own loads, so GPUStack would ignore \`requestRates\`.`,
    );
  }
  if (choosesPoints && engine === 'turnpace' && !requestRates) {
    throw new PlanError(
      `The profile "${profile.name}" leaves the loads to GPUStack. With \`engine\` turnpace, give \`requestRates\`.`,
    );
  }
  const rates = [...new Set(requestRates ?? [profile.request_rate ?? DEFAULT_RATE])];
  if (
    engine === 'gpustack' &&
    rates.length > 1 &&
    profile.dataset_name === 'Random' &&
    profile.dataset_seed !== undefined
  ) {
    warnings.push(
      `The profile "${profile.name}" fixes dataset_seed, so each rate repeats the prompts of the one before and may hit the prefix cache. Remove the seed (GPUStack 2.3 then draws one), or turn the cache off.`,
    );
  }
  return rates.map((rate) => {
    const load = choosesPoints && !requestRates ? null : rate;
    const loadType = profile.load_type === 'concurrency' ? 'concurrency' : 'rate';
    return {
      id: `${run}/${profile.name}${load === null ? '' : `/r${load}`}`,
      parameters: { run, profile: profile.name, loadType, load },
      baseName: benchmarkBaseOf(modelName, profile.name, rate),
      request: engine === 'gpustack' ? serverRequestOf(profile, rate, warnings) : ownPlanOf(profile, rate, warnings),
      deadlineSeconds: timing.benchmarkSeconds ?? SPARE_BENCHMARK_SECONDS + Math.ceil(neededSecondsOf(profile, rate)),
    };
  });
}

function modelOf(run: Config['runs'][number], source: Config['source'], repository: string): PlannedRun['model'] {
  const name = modelNameOf(repository, run.name);
  if (!ROUTE_NAME.test(name)) {
    throw new PlanError(
      `The run "${run.name}" gives the model name "${name}". GPUStack needs letters, digits and "-_.:", with a letter first and a letter or digit last.`,
    );
  }
  const reserved = RESERVED_PARAMETER.exec(run.backend_parameters.join(' '))?.[1];
  if (reserved && MANAGED_BACKENDS.includes(run.backend)) {
    throw new PlanError(`The run "${run.name}" sets ${reserved}, which GPUStack manages itself. Remove it.`);
  }
  return {
    name,
    source,
    [ID_FIELDS[source]]: repository,
    backend: run.backend,
    backend_version: run.backend_version || null,
    backend_parameters: run.backend_parameters,
    env: Object.keys(run.envs).length > 0 ? run.envs : null,
  };
}

function chosenRuns({ runs }: Config, { runNames, config }: CheckedOptions): Config['runs'] {
  const names = runs.map(({ name }) => name);
  const repeated = names.find((name, index) => names.indexOf(name) < index);
  if (repeated) throw new PlanError(`${config} has two runs named "${repeated}".`);
  const unknown = runNames?.filter((name) => !names.includes(name)) ?? [];
  if (unknown.length > 0) {
    throw new PlanError(`\`runNames\`: ${config} has no run "${unknown.join('", "')}". It has: ${names.join(', ')}.`);
  }
  return runs.filter(({ name }) => runNames?.includes(name) ?? true);
}

/** Reads both files and settles every run and benchmark, without calling the server. The plan holds secrets. */
export async function resolvePlan(options: CheckedOptions): Promise<GpustackPlan> {
  const warnings: string[] = [];
  const config = await readConfig(options.config, warnings);
  const profileNamed = await readProfiles(options.profile);
  const repository = options.model ?? config.model;
  if (!repository) throw new PlanError(`Name the model in ${options.config}, or give \`model\`.`);

  const planned = chosenRuns(config, options).map((run): PlannedRun => {
    const model = modelOf(run, config.source, repository);
    const { init_delay = 60, timeout = 1800, interval = 1 } = { ...config.health_check, ...run.health_check };
    const testCases = [...new Set(options.testCases ?? run.test_cases ?? config.test_cases)];
    return {
      name: run.name,
      model,
      // Polling starts at once, so the delay only lengthens the time allowed.
      startSeconds: init_delay + timeout,
      pollSeconds: interval,
      warmUpRequests: run.warmup_num_requests ?? config.warmup?.num_requests ?? 10,
      stopModel: options.stopModelAfterRun ?? run.stop_model_after_run ?? config.stop_model_after_run ?? true,
      benchmarks: testCases.flatMap((name) =>
        benchmarksOf(run.name, model.name, profileNamed(name), options, warnings),
      ),
    };
  });
  const runs = planned.filter(({ benchmarks }) => benchmarks.length > 0);
  if (runs.length === 0)
    throw new PlanError(`Nothing to measure: list test_cases in ${options.config}, or give \`testCases\`.`);
  for (const { name, benchmarks } of planned) {
    if (benchmarks.length === 0) warnings.push(`The run "${name}" has no test cases, so it is not deployed.`);
  }
  for (const { name, stopModel } of runs.slice(0, -1)) {
    if (!stopModel) warnings.push(`The run "${name}" is left running, so later runs need GPUs of their own.`);
  }
  const outputDir = options.outputDir ?? config.output_dir ?? options.defaultOutputDir;
  return { engine: options.engine, outputDir, runs, warnings: [...new Set(warnings)] };
}
