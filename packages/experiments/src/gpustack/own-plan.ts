import { z } from 'zod';
import { PlanError } from '../../../core/src/index.js';
import { checkIn, type Profile } from './files.js';

const DEFAULT_DURATION_SECONDS = 60;
/** What GPUStack takes "unlimited" to mean when a profile has no request count. */
const UNLIMITED_REQUESTS = 1000;

/** The fields that carry over to turnpace's own load, and those that only steer the search which the rates replace. */
const UNDERSTOOD =
  /^(name|description|turnpace|dataset_(name|input_tokens|output_tokens|seed|seed_increment)|request_rate|total_requests|max_concurrency|max_seconds|turns|load_type|auto_tune|stages|(lower|upper)_bound|max_points|max_total_seconds)$/;

const decidedBy = (source: string): z.ZodOptional<z.ZodNever> => z.never(`is decided by ${source}`).optional();
const byDeployment = decidedBy('the deployment');
const byRate = decidedBy('request_rate and load_type');

/** The rest of a profile's `turnpace` block is checked as any plan is. */
const ownSchema = z.looseObject({
  endpoint: z
    .looseObject({
      baseUrl: byDeployment,
      model: byDeployment,
      apiKey: byDeployment,
      apiKeyEnv: byDeployment,
      headers: byDeployment,
    })
    .optional(),
  workload: z.looseObject({}).default({}),
  load: z.looseObject({ requestRate: byRate, concurrency: byRate }).default({}),
});

function workloadOf(profile: Profile, own: Record<string, unknown>): Record<string, unknown> {
  if ((own.kind ?? 'synthetic') !== 'synthetic') return own;
  if (profile.dataset_name === 'ShareGPT') {
    throw new PlanError(
      `The profile "${profile.name}" uses GPUStack's copy of ShareGPT. With \`engine\` turnpace, give a file of your own under turnpace.workload.`,
    );
  }
  const numTurns = own.numTurns ?? profile.turns ?? 1;
  // GPUStack's Random prompts share nothing, and the two engines should measure the same thing.
  const sharing = numTurns === 1 && profile.dataset_name === 'Random' ? { hitRate: 0 } : {};
  return { isl: profile.dataset_input_tokens, osl: profile.dataset_output_tokens, numTurns, ...sharing, ...own };
}

function paceOf({ load_type, max_concurrency, total_requests }: Profile, rate: number): Record<string, unknown> {
  if (rate <= 0) return { concurrency: max_concurrency ?? total_requests ?? UNLIMITED_REQUESTS };
  return load_type === 'concurrency' ? { concurrency: rate } : { requestRate: rate, maxInFlight: max_concurrency };
}

/** Turns a GPUStack profile into the options of one of turnpace's own runs, all but the server. */
export function ownPlanOf(profile: Profile, rate: number, warnings: string[]): Record<string, unknown> {
  const own = checkIn(`The profile "${profile.name}", under turnpace`, ownSchema, profile.turnpace ?? {});
  const ignored = Object.keys(profile).filter((field) => !UNDERSTOOD.test(field));
  if (ignored.length > 0) {
    warnings.push(`\`engine\` turnpace ignores ${ignored.join(', ')} in the profile "${profile.name}".`);
  }
  const workload = workloadOf(profile, own.workload);
  const numSessions = profile.total_requests && Math.ceil(profile.total_requests / (Number(workload.numTurns) || 1));
  const load = { ...paceOf(profile, rate), numSessions, durationSeconds: profile.max_seconds, ...own.load };
  if (!load.numSessions) load.durationSeconds ??= DEFAULT_DURATION_SECONDS;
  // Through JSON, so that a field which the profile leaves out is absent and takes its default.
  return JSON.parse(JSON.stringify({ seed: profile.dataset_seed, ...own, workload, load }));
}
