import { z } from 'zod';
import {
  checkOptions,
  count,
  endpointSchema,
  outputFolder,
  type Progress,
  positiveSeconds,
} from '../../../core/src/index.js';
import type { JobProgress } from '../jobs.js';
import type { SpecJobResult } from './results.js';

const MAX_SAMPLES = 1_000_000;
/** The simulator never ends a reply early, so at the usual length a first try would take half an hour. */
const MADE_UP_REPLY_TOKENS = 128;

const distinct = <Item extends z.ZodType>(item: Item): z.ZodArray<Item> =>
  z
    .array(item)
    .min(1, 'is empty')
    .max(64)
    .refine((items) => new Set(items).size === items.length, 'names a value twice');

const name = z.string().trim().min(1);
const argumentList = z.array(z.string(), 'expected a list of arguments');
const turnCount = z.int().min(0).max(MAX_SAMPLES);

const launchSchema = z.strictObject({
  /** SGLang's arguments are put after it. */
  command: argumentList.min(1).optional(),
  /** GPUs for each server. */
  tpSizes: distinct(count).default([8]),
  attentionBackend: name.optional(),
  draftAttentionBackend: name.optional(),
  trustRemoteCode: z.boolean().default(false),
  /** In place of the arguments that are chosen for the model. */
  modelArgs: argumentList.optional(),
  /** After all others, so they win. */
  serverArgs: argumentList.default([]),
  port: count.max(65_535).optional(),
  startTimeoutSeconds: positiveSeconds.default(3600),
});

const specSweepSchema = z.strictObject({
  /** Default: gsm8k, or made-up prompts if `simulated`. */
  workloads: distinct(name).optional(),
  targetModel: name.optional(),
  /** Where the chat template comes from, if not from the target model. */
  tokenizer: name.optional(),
  specModes: distinct(z.enum(['mtp', 'dflash'])).optional(),
  mtpNumSteps: distinct(count).optional(),
  dflashDraftModel: name.optional(),
  dflashBlockSizes: distinct(z.union([count, z.literal('default')], 'expected a count or "default"')).optional(),
  skipBaseline: z.boolean().default(false),
  concurrencies: distinct(count.max(100_000)).default([1, 32]),
  enableThinking: z.boolean().default(true),
  maxNewTokens: count.max(MAX_SAMPLES).default(4096),
  temperature: z.number().min(0).default(0),
  topP: z.number().positive().max(1).default(1),
  topK: z
    .int()
    .refine((value) => value === -1 || value >= 1, 'expected -1, or 1 or more')
    .default(1),
  numSamples: count.max(MAX_SAMPLES).optional(),
  minGenerationTurnsPerConfig: turnCount.default(1024),
  minWarmupGenerationTurns: turnCount.default(8),
  runsPerConfig: count.max(1000).default(1),
  /** With `baseUrl`, that server is measured and none is started. */
  endpoint: endpointSchema
    .pick({ apiKey: true, apiKeyEnv: true, headers: true, caFile: true, insecure: true })
    .extend({ baseUrl: z.string().optional(), timeoutSeconds: positiveSeconds.default(3600) })
    .prefault({}),
  launch: launchSchema.optional(),
  /** The server is the simulator, which every report then says. */
  simulated: z.boolean().default(false),
  outputDir: outputFolder,
  resume: z.boolean().default(false),
});

export const DEFAULT_LAUNCH: LaunchSettings = launchSchema.parse({});

export type LaunchSettings = z.output<typeof launchSchema>;
export type SpecSweepSettings = z.output<typeof specSweepSchema>;

export const usesMadeUpPrompts = ({ simulated, workloads }: SpecSweepSettings): boolean => simulated && !workloads;

export function settingsOf(given: z.input<typeof specSweepSchema>): SpecSweepSettings {
  const settings = checkOptions(specSweepSchema, given);
  if (usesMadeUpPrompts(settings)) settings.maxNewTokens = given.maxNewTokens ?? MADE_UP_REPLY_TOKENS;
  return settings;
}

export type SpecSweepProgress =
  | (JobProgress<SpecJobResult> & { total: number })
  | { type: 'note'; message: string }
  | { type: 'load'; progress: Progress };

export interface SpecSweepHooks {
  /** Ends the job in hand and its server. The sweep resolves with the jobs that had finished. */
  signal?: AbortSignal;
  /** Kills a server that is slow to shut down. */
  cancelSignal?: AbortSignal;
  onProgress?(progress: SpecSweepProgress): void;
}

export interface SpecSweepOptions extends z.input<typeof specSweepSchema>, SpecSweepHooks {}
