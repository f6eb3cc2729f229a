import { z } from 'zod';
import {
  checkOptions,
  count,
  isRecord,
  messageOf,
  PlanError,
  positiveSeconds,
  readSettingsFile,
  seconds,
} from '../../../core/src/index.js';

type Mapping = Record<string, unknown>;

const TEXT_KEYS = new Set([
  'model',
  'name',
  'test_cases',
  'backend_version',
  'backend_parameters',
  'envs',
  'output_dir',
]);

/** Drops empty keys, and below `TEXT_KEYS` takes scalars as they were written: version 0.10 is not 0.1. */
function asWritten(typed: unknown, written: unknown, isText = false): unknown {
  if (Array.isArray(typed)) return typed.map((item, index) => asWritten(item, (written as unknown[])?.[index], isText));
  if (!isRecord(typed)) return isText && typed !== null ? (written ?? String(typed)) : typed;
  const entries = Object.entries(typed).filter(([, value]) => value !== null);
  return Object.fromEntries(
    entries.map(([key, value]) => [key, asWritten(value, (written as Mapping)?.[key], isText || TEXT_KEYS.has(key))]),
  );
}

/** As `checkOptions`, for part of a file. Its keys are not options, so they lose the backticks that mark those. */
export function checkIn<Schema extends z.ZodType>(place: string, schema: Schema, input: unknown): z.output<Schema> {
  try {
    return checkOptions(schema, input);
  } catch (error) {
    throw problemIn(place, error);
  }
}

export const problemIn = (place: string, error: unknown): PlanError =>
  new PlanError(
    messageOf(error)
      .replaceAll('`', '')
      .replace(/^/gm, () => `${place}: `),
  );

async function readAsWritten(path: string): Promise<Mapping> {
  const [typed, written] = await Promise.all([readSettingsFile(path), readSettingsFile(path, { numbersAsText: true })]);
  try {
    return asWritten(typed, written) as Mapping;
  } catch {
    throw new PlanError(`${path} has an alias inside its own anchor, or is nested too deeply.`);
  }
}

// GPUStack's own tools read YAML 1.1, where yes, no, on and off are booleans.
const yesOrNo = z.union([z.boolean(), z.stringbool()], 'expected true or false');
const name = z.string().trim().min(1);
const description = z.unknown().optional();

/** Takes a fixed name in any letter case. */
const oneOf = <const Names extends readonly [string, ...string[]]>(names: Names): z.ZodType<Names[number]> =>
  z.preprocess(
    (value) => names.find((known) => known.toLowerCase() === String(value).trim().toLowerCase()) ?? value,
    z.enum(names),
  );

const testCase = z.union(
  [name, z.strictObject({ name, description }).transform((entry) => entry.name)],
  "expected a profile's name, or a mapping with only that name",
);

const overridable = {
  test_cases: z.array(testCase).optional(),
  health_check: z
    .strictObject({ init_delay: seconds.optional(), timeout: seconds.optional(), interval: positiveSeconds.optional() })
    .optional(),
  stop_model_after_run: yesOrNo.optional(),
};

const runSchema = z.strictObject({
  name,
  description,
  backend: name,
  backend_version: z.string().optional(),
  backend_parameters: z.array(z.string()).default([]),
  envs: z.record(z.string(), z.string()).default({}),
  args: z.array(z.unknown()).max(0, 'GPUStack has no such setting; move these to backend_parameters').optional(),
  warmup_num_requests: z.int().min(0).optional(),
  ...overridable,
});

const configSchema = z.object({
  model: name.optional(),
  description,
  source: oneOf(['huggingface', 'model_scope', 'local_path']),
  output_dir: name.optional(),
  warmup: z.strictObject({ num_requests: z.int().min(0).optional() }).optional(),
  runs: z.array(runSchema).min(1),
  ...overridable,
});

export type Config = z.output<typeof configSchema>;

export async function readConfig(path: string, warnings: string[]): Promise<Config> {
  const settings = await readAsWritten(path);
  // Only a warning, because such a key may be there to hold an anchor.
  const unknown = Object.keys(settings).filter((key) => !Object.hasOwn(configSchema.shape, key));
  if (unknown.length > 0) warnings.push(`${path} has keys that are not used: ${unknown.join(', ')}.`);
  return checkIn(path, configSchema, settings);
}

const positive = z.number().positive().optional();

/** The server's own rules, so that a profile which it would refuse costs no deploy. Other fields pass through. */
const profileSchema = z
  .looseObject({
    name,
    dataset_name: oneOf(['Random', 'ShareGPT']).optional(),
    dataset_input_tokens: count.optional(),
    dataset_output_tokens: count.optional(),
    dataset_seed: z.int().min(0).optional(),
    request_rate: z.int().optional(),
    total_requests: count.optional(),
    max_concurrency: count.optional(),
    load_type: oneOf(['fixed_rate', 'concurrency']).optional(),
    auto_tune: yesOrNo.optional(),
    stages: z
      .array(z.looseObject({ rate: z.number().positive(), max_requests: positive, max_seconds: positive }))
      .min(1)
      .optional(),
    lower_bound: positive,
    upper_bound: positive,
    max_points: count.optional(),
    max_seconds: positive,
    max_total_seconds: positive,
    turns: count.optional(),
    turnpace: z.record(z.string(), z.unknown()).optional(),
  })
  .refine(({ auto_tune, stages }) => !(auto_tune && stages), 'set auto_tune or stages, not both')
  .refine(
    ({ lower_bound = 0, upper_bound = Number.POSITIVE_INFINITY }) => lower_bound < upper_bound,
    'lower_bound must be less than upper_bound',
  )
  .refine(
    (profile) => profile.dataset_name !== 'Random' || (profile.dataset_input_tokens && profile.dataset_output_tokens),
    'the Random dataset needs dataset_input_tokens and dataset_output_tokens',
  );

export type Profile = z.output<typeof profileSchema>;

/** The server takes "100" for a number, and YAML 1.1 takes 32_000 for one, so profiles in use have both. */
function withNumbers(profile: Mapping): Mapping {
  const read = ([key, value]: [string, unknown]): [string, unknown] => {
    const isNumber = key !== 'name' && typeof value === 'string' && /^-?\d[\d_]*(\.\d+)?$/.test(value);
    return [key, isNumber ? Number(value.replaceAll('_', '')) : value];
  };
  return Object.fromEntries(Object.entries(profile).map(read));
}

/** Resolves with a function that finds a profile by its exact name. Profiles that nobody asks for go unchecked. */
export async function readProfiles(path: string): Promise<(wanted: string) => Profile> {
  const fileSchema = z.object({ profiles: z.array(z.looseObject({ name })) });
  const { profiles } = checkIn(path, fileSchema, await readAsWritten(path));
  const byName = new Map(profiles.map((profile) => [profile.name, profile]));
  return (wanted) => {
    const profile = byName.get(wanted);
    if (profile) return checkIn(`${path}, profile "${wanted}"`, profileSchema, withNumbers(profile));
    throw new PlanError(`${path} has no profile "${wanted}". It has: ${[...byName.keys()].join(', ') || 'none'}.`);
  };
}
