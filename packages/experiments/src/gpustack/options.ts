import { z } from 'zod';
import {
  abortSignal,
  count,
  outputFolder,
  positiveSeconds,
  seconds,
  share,
  tlsFields,
  workerCount,
} from '../../../core/src/index.js';
import type { JobProgress } from '../jobs.js';
import type { GpustackPlan } from './plan.js';
import type { GpustackResult } from './results.js';
import type { StepProgress } from './session.js';

const timingSchema = z.strictObject({
  /** One HTTP exchange, after which it is tried again. */
  requestSeconds: positiveSeconds.default(60),
  /** A short step with its retries: the checks, a deploy call, a warm-up request, a create, a stop. */
  stepSeconds: positiveSeconds.default(300),
  /** From create to the end. Default: two hours more than the profile says it needs. */
  benchmarkSeconds: positiveSeconds.optional(),
  /** From `completed` until the metrics must have arrived. */
  collectSeconds: positiveSeconds.default(180),
  scaleDownSeconds: positiveSeconds.default(300),
  /** Between a scale-down and the next deploy, for the worker to free GPU memory. */
  restSeconds: seconds.default(15),
  /** Between polls, and the first back-off. */
  pollSeconds: positiveSeconds.default(2),
  /** How long a watch stream is trusted before the record is read and the stream opened again. */
  watchSeconds: positiveSeconds.default(30),
});

const names = z.array(z.string().min(1)).min(1).optional();

export const optionsSchema = z.strictObject({
  gpustackUrl: z.string().optional(),
  /** Default: the environment variable GPUSTACK_TOKEN. */
  gpustackToken: z.string().optional(),
  clusterId: count.optional(),
  config: z.string().min(1).default('config.yaml'),
  profile: z.string().min(1).default('profile.yaml'),
  model: z.string().trim().min(1).optional(),
  runNames: names,
  testCases: names,
  requestRates: z.array(z.int()).min(1).optional(),
  stopModelAfterRun: z.boolean().optional(),
  engine: z.enum(['gpustack', 'turnpace']).default('gpustack'),
  maxErrorRate: share.default(0),
  /** Threads that send the turnpace engine's load. */
  workers: workerCount.optional(),
  /** Beats the config's `output_dir`, which beats `defaultOutputDir`. With none of them, nothing is saved. */
  outputDir: outputFolder,
  defaultOutputDir: outputFolder,
  resume: z.boolean().default(false),
  timing: timingSchema.prefault({}),
  ...tlsFields,
  signal: abortSignal,
  onProgress: z.custom<(progress: GpustackProgress) => void>((value) => typeof value === 'function').optional(),
});

export type GpustackProgress = { type: 'planned'; plan: GpustackPlan } | StepProgress | JobProgress<GpustackResult>;
export type GpustackOptions = z.input<typeof optionsSchema>;
export type CheckedOptions = z.output<typeof optionsSchema>;
