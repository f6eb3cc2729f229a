import { randomInt } from 'node:crypto';
import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { anyOf, messageOf, PlanError } from '../../../core/src/index.js';
import { FatalJobError, runJobs } from '../jobs.js';
import { freePort, withManagedServer } from '../managed-server.js';
import { commandText, withoutSecrets } from '../server-log.js';
import { FIRST_PORT, launchOf } from './launch.js';
import { measure } from './measure.js';
import { type SpecSweepHooks, type SpecSweepOptions, settingsOf, usesMadeUpPrompts } from './options.js';
import {
  checkChatTemplate,
  endpointOf,
  openPlan,
  type PlannedJob,
  type SweepPlan,
  savedSettingsOf,
  targetFor,
} from './plan.js';
import {
  aggregateSpecSweep,
  SPEC_SWEEP_KIND,
  type SpecJobParameters,
  type SpecJobResult,
  type SpecSweep,
} from './results.js';

const STOP_TIMEOUT_SECONDS = 120;
const PORT_SPREAD = 10_000;
const SIMULATED = { code: 'simulated', message: 'The server was the simulator, so these figures describe no model.' };
const MADE_UP = { code: 'made-up-prompts', message: 'The prompts were made up. Give `workloads` to send a dataset.' };

export interface SpecSweepDryRun {
  /** `command` and `env` are absent for a running server. */
  jobs: { id: string; parameters: SpecJobParameters; command?: string[]; env?: Record<string, string> }[];
  /** Why this machine could not run them. */
  problems: string[];
}

/** A job that runs again keeps the records of its earlier attempts. */
function newRunFolder(outputDir: string, id: string): string {
  let folder = join('runs', id);
  for (let attempt = 2; existsSync(join(outputDir, folder)); attempt++)
    folder = join('runs', `${id}-attempt${attempt}`);
  return folder;
}

async function runJob(plan: SweepPlan, job: PlannedJob, hooks: SpecSweepHooks): Promise<SpecJobResult> {
  const { settings, launcher } = plan;
  const { signal = new AbortController().signal, cancelSignal, onProgress } = hooks;
  const { outputDir } = settings;
  const runFolder = outputDir && newRunFolder(outputDir, job.id);
  const measurement = { plan, job, onProgress, outputDir: outputDir && runFolder && join(outputDir, runFolder) };
  if (!launcher) return { ...(await measure({ ...measurement, endpoint: endpointOf(settings), signal })), runFolder };

  // A server binds its port only after minutes of loading, so two sweeps on one machine must not pick the same.
  const port = launcher.port ?? (await freePort(FIRST_PORT + randomInt(PORT_SPREAD)));
  const endpoint = endpointOf(settings, `http://127.0.0.1:${port}`);
  const launch = launchOf(launcher, job.parameters, port);
  onProgress?.({ type: 'note', message: `Starting ${commandText(launch.command)}` });
  const server = {
    ...launch,
    target: targetFor(endpoint),
    healthPath: '/health_generate',
    startTimeoutSeconds: launcher.startTimeoutSeconds,
    stopTimeoutSeconds: STOP_TIMEOUT_SECONDS,
    logFile: outputDir && join(outputDir, 'logs', `${job.id}.log`),
    signal,
    cancelSignal,
  };
  const result = await withManagedServer(server, (died) =>
    measure({ ...measurement, endpoint, signal: anyOf(signal, died) }),
  );
  return { ...result, runFolder };
}

/** The jobs of a sweep, and the command of each, with nothing started. */
export async function planSpecSweep(options: SpecSweepOptions = {}): Promise<SpecSweepDryRun> {
  const { signal, cancelSignal: _cancelSignal, onProgress: _onProgress, ...given } = options;
  const problems: string[] = [];
  const settings = settingsOf(given);
  const { jobs, launcher } = await openPlan(settings, signal, (problem) => problems.push(problem));
  return {
    problems,
    jobs: jobs.map(({ id, parameters }) => {
      const launch = launcher && launchOf(launcher, parameters, launcher.port ?? FIRST_PORT);
      return { id, parameters, ...(launch && { command: withoutSecrets(launch.command), env: launch.env }) };
    }),
  };
}

/** Measures throughput and acceptance length for each mode, workload and concurrency, each on a new SGLang server. */
export async function runSpecSweep(options: SpecSweepOptions = {}): Promise<SpecSweep> {
  const { signal: stopSignal, cancelSignal, onProgress, ...given } = options;
  const signal = anyOf(stopSignal, cancelSignal);
  const settings = settingsOf(given);
  const plan = await openPlan(settings, signal, (problem) => {
    throw new PlanError(problem);
  });
  const sharedFindings = [...(await checkChatTemplate(plan)), ...(settings.simulated ? [SIMULATED] : [])];
  if (usesMadeUpPrompts(settings)) sharedFindings.push(MADE_UP);

  async function run(job: PlannedJob): Promise<SpecJobResult> {
    try {
      const result = await runJob(plan, job, { signal, cancelSignal, onProgress });
      return { ...result, findings: [...result.findings, ...sharedFindings] };
    } catch (cause) {
      // A missing program or a taken port would fail every job after this one too.
      const Failure = cause instanceof PlanError ? FatalJobError : Error;
      throw new Failure(`${(cause as Error).name}: ${messageOf(cause)}`);
    }
  }
  const experiment = await runJobs<SpecJobResult>({
    kind: SPEC_SWEEP_KIND,
    settings: savedSettingsOf(plan),
    inputs: plan.datasets.map(({ name, digest }) => ({ name, digest: () => digest })),
    jobs: plan.jobs.map((job) => ({ id: job.id, parameters: job.parameters, run: () => run(job) })),
    outputDir: settings.outputDir,
    resume: settings.resume,
    signal,
    onProgress: (progress) => onProgress?.({ ...progress, total: plan.jobs.length }),
  });
  return { ...experiment, rows: aggregateSpecSweep(experiment.jobs) };
}
