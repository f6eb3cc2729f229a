import {
  datasetTools,
  type EndpointOptions,
  endpointSchema,
  type Finding,
  messageOf,
  PlanError,
  prepareRun,
  type Samples,
  type Target,
  targetOf,
} from '../../../core/src/index.js';
import { withoutSecrets } from '../server-log.js';
import { type Launcher, openLauncher } from './launch.js';
import { madeUpPrompts } from './made-up-prompts.js';
import { BASELINE, speculativeModes } from './modes.js';
import { DEFAULT_LAUNCH, type SpecSweepSettings, usesMadeUpPrompts } from './options.js';
import type { SpecConfiguration, SpecJobParameters } from './results.js';
import { describeRunningServer } from './running-server.js';
import { planSamples, type SamplePlan, turnsIn } from './sample-plan.js';

const DEFAULT_TARGET_MODEL = 'Qwen/Qwen3.5-397B-A17B';

export interface PlannedJob {
  id: string;
  parameters: SpecJobParameters;
  samples: SamplePlan;
}

interface Servers {
  setups: Pick<SpecConfiguration, 'backend' | 'tp' | 'mode'>[];
  model: string | undefined;
  /** Absent for a running server. */
  launcher?: Launcher;
}

export interface SweepPlan extends Servers {
  settings: SpecSweepSettings;
  datasets: Samples[];
  tokenizer: string;
  jobs: PlannedJob[];
}

export function endpointOf(settings: SpecSweepSettings, baseUrl = settings.endpoint.baseUrl): EndpointOptions {
  return {
    ...settings.endpoint,
    baseUrl,
    api: 'generate',
    stream: false,
    ignoreEos: false,
    temperature: settings.temperature,
    extraBody: { sampling_params: { top_p: settings.topP, top_k: settings.topK } },
    templateVariables: { enable_thinking: settings.enableThinking },
  };
}

export const targetFor = (endpoint: EndpointOptions): Target => targetOf(endpointSchema.parse(endpoint));

async function serversOf(
  settings: SpecSweepSettings,
  signal: AbortSignal | undefined,
  onProblem: (problem: string) => void,
): Promise<Servers> {
  const { targetModel, dflashDraftModel, launch = DEFAULT_LAUNCH } = settings;
  if (settings.endpoint.baseUrl !== undefined) {
    const { model, ...setup } = await describeRunningServer(targetFor(endpointOf(settings)), settings, signal);
    return { setups: [setup], model: targetModel ?? model };
  }
  const modes = [...(settings.skipBaseline ? [] : [BASELINE]), ...speculativeModes(settings)];
  if (settings.specModes?.includes('dflash') && !dflashDraftModel) {
    throw new PlanError('dflash in `specModes` needs `dflashDraftModel`.');
  }
  const model = targetModel ?? DEFAULT_TARGET_MODEL;
  const { launcher, problem } = await openLauncher(launch, { targetModel: model, dflashDraftModel });
  if (problem) onProblem(problem);
  const backend = launcher.attentionBackend;
  const setups = modes.flatMap((mode) => launch.tpSizes.map((tp) => ({ backend, tp, mode })));
  return { setups, model, launcher };
}

async function loadDatasets(settings: SpecSweepSettings, signal: AbortSignal | undefined): Promise<Samples[]> {
  if (usesMadeUpPrompts(settings)) return [madeUpPrompts()];
  const { workloads = ['gsm8k'] } = settings;
  const isAll = workloads.some((workload) => workload.toLowerCase() === 'all');
  if (isAll && workloads.length > 1) throw new PlanError('`workloads`: all stands alone.');
  const { DATASET_NAMES, loadSamples } = await datasetTools();
  const datasets: Samples[] = [];
  for (const source of isAll ? DATASET_NAMES : workloads) {
    const dataset = await loadSamples(source, signal);
    if (datasets.some(({ name }) => name === dataset.name))
      throw new PlanError(`\`workloads\` names ${dataset.name} twice.`);
    datasets.push(dataset);
  }
  return datasets;
}

function jobsOf({ setups }: Servers, datasets: Samples[], settings: SpecSweepSettings): PlannedJob[] {
  const { concurrencies, runsPerConfig } = settings;
  const loads = datasets.flatMap(({ name, samples: source }) =>
    concurrencies.map((concurrency) => {
      const samples = planSamples(source, concurrency, settings);
      const load = {
        workload: name,
        concurrency,
        sourceSamples: source.length,
        sourceTurns: turnsIn(source),
        measuredSamples: samples.measured.length,
        measuredTurns: turnsIn(samples.measured),
        datasetCopies: Math.ceil(samples.measured.length / source.length),
        warmUpTurns: turnsIn(samples.warmUp),
        warmDownTurns: turnsIn(samples.warmDown),
      };
      return { samples, load };
    }),
  );
  return setups.flatMap((setup) =>
    loads.flatMap(({ samples, load }) =>
      Array.from({ length: runsPerConfig }, (_, index) => {
        const tp = setup.tp === null ? '' : `-tp${setup.tp}`;
        const id = `${setup.mode.key}${tp}-${load.workload}-c${load.concurrency}-r${index + 1}`;
        return { id, samples, parameters: { ...setup, ...load, runsPerConfig, run: index + 1 } };
      }),
    ),
  );
}

/** Checks the settings against each other, and loads every dataset. `onProblem` hears of missing GPUs. */
export async function openPlan(
  settings: SpecSweepSettings,
  signal: AbortSignal | undefined,
  onProblem: (problem: string) => void,
): Promise<SweepPlan> {
  const servers = await serversOf(settings, signal, onProblem);
  const tokenizer = settings.tokenizer ?? (settings.simulated ? 'cl100k_base' : servers.model);
  if (tokenizer === undefined) {
    throw new PlanError('The server does not name its model, whose chat template is needed. Give `targetModel`.');
  }
  const datasets = await loadDatasets(settings, signal);
  return { ...servers, settings, datasets, tokenizer, jobs: jobsOf(servers, datasets, settings) };
}

/** Renders one prompt, so that a missing or broken template is met before a server has spent minutes on starting. */
export async function checkChatTemplate({ settings, tokenizer: name }: SweepPlan): Promise<Finding[]> {
  const endpoint = endpointOf(settings);
  const workload = { kind: 'conversations', conversations: [{ turns: [{ text: 'Hello', maxTokens: 1 }] }] };
  const { tokenizer } = await prepareRun({ endpoint, tokenizer: name, workload, load: { concurrency: 1 } }).catch(
    (error) => {
      if (!(error instanceof PlanError) || settings.tokenizer) throw error;
      throw new PlanError(
        `${messageOf(error)}\nThe chat template is the target model's, unless \`tokenizer\` is given.`,
      );
    },
  );
  try {
    tokenizer.words();
    const prompt = tokenizer.renderChat?.([{ role: 'user', content: 'Hello' }], endpoint.templateVariables ?? {});
    if (prompt !== undefined || settings.simulated) return [];
  } finally {
    tokenizer.close();
  }
  if (!settings.tokenizer) {
    throw new PlanError(
      `${name} has no chat template. Give a \`tokenizer\` that has one, or name this one to send raw text.`,
    );
  }
  const message = `\`tokenizer\` ${name} has no chat template, so prompts were raw text, on which a chat model drafts differently.`;
  return [{ code: 'no-chat-template', message }];
}

/** Everything that decides the results, without secrets. */
export function savedSettingsOf({
  settings,
  datasets,
  launcher,
  model,
  tokenizer,
  setups,
}: SweepPlan): Record<string, unknown> {
  const { workloads: _sources, outputDir: _folder, resume: _resume, endpoint, ...rest } = settings;
  const {
    port: _port,
    startTimeoutSeconds: _wait,
    targetModel: _model,
    dflashDraftModel: _draft,
    ...launch
  } = launcher ?? {};
  return {
    ...rest,
    targetModel: model,
    tokenizer,
    modes: [...new Set(setups.map(({ mode }) => mode.key))],
    datasetDigests: Object.fromEntries(datasets.map(({ name, digest }) => [name, digest])),
    baseUrl: endpoint.baseUrl && targetFor(endpointOf(settings)).saved.baseUrl,
    launch: launcher && {
      ...launch,
      command: withoutSecrets(launcher.command),
      modelArgs: withoutSecrets(launcher.modelArgs),
      serverArgs: withoutSecrets(launcher.serverArgs),
    },
  };
}
