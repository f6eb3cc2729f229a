import { createHash, randomInt } from 'node:crypto';
import { z } from 'zod';
import { PlanError } from '../errors.js';
import { workloadSchema } from '../workloads/kinds.js';
import { checkOptions } from './check.js';
import { count, headerValue, lengthSchema, positiveSeconds, seconds, share, workerCount } from './fields.js';
import { PAUSE_LIMITS } from './think-time.js';

export const tlsFields = {
  /** PEM file of further certificate authorities to trust. */
  caFile: z.string().min(1).optional(),
  /** Skips certificate checks. */
  insecure: z.boolean().default(false),
};

export const endpointSchema = z.strictObject({
  baseUrl: z.string().default('http://127.0.0.1:8000'),
  api: z.enum(['chat', 'completions', 'generate']).default('chat'),
  model: z.string().min(1).optional(),
  apiKey: z.string().trim().pipe(headerValue).optional(),
  apiKeyEnv: z.string().min(1).optional(),
  headers: z.record(z.string().regex(/^[\w!#$%&'*+.^`|~-]+$/, 'is not a header name'), headerValue).default({}),
  extraBody: z.record(z.string(), z.unknown()).default({}),
  templateVariables: z.record(z.string(), z.unknown()).default({}),
  temperature: z.number().min(0).default(0),
  ignoreEos: z.boolean().default(true),
  stream: z.boolean().default(true),
  timeoutSeconds: positiveSeconds.default(300),
  ...tlsFields,
});

const loadSchema = z.strictObject({
  concurrency: count.max(1_000_000).optional(),
  requestRate: z.number().positive().max(1_000_000).optional(),
  numSessions: count.optional(),
  durationSeconds: positiveSeconds.optional(),
  warmUp: z.union([z.literal('auto'), seconds], 'expected "auto" or a number of seconds').optional(),
  warmUpJitterMaxSeconds: seconds.optional(),
  thinkTimeSeconds: lengthSchema(PAUSE_LIMITS).default(0),
  rampIntervalSeconds: seconds.optional(),
  arrival: z.enum(['constant', 'poisson', 'gamma']).optional(),
  gammaShape: z.number().min(0.01).optional(),
  burst: count.optional(),
  maxInFlight: count.optional(),
  graceSeconds: seconds.optional(),
  maxTotalTokens: count.optional(),
});

const limitMs = z.number().positive().optional();

const planSchema = z.strictObject({
  endpoint: endpointSchema.prefault({}),
  workload: workloadSchema,
  load: loadSchema.prefault({}),
  tokenizer: z.string().min(1).default('cl100k_base'),
  seed: z.int().min(0).optional(),
  repeat: z.int().min(0).default(0),
  slo: z
    .strictObject({ ttft: limitMs, ttftFromDue: limitMs, firstAnswer: limitMs, tpot: limitMs, e2e: limitMs })
    .refine(
      (limits) => Object.values(limits).some(Boolean),
      'needs a limit on ttft, ttftFromDue, firstAnswer, tpot or e2e',
    )
    .optional(),
  sloAttainment: z.number().positive().max(1).default(0.99),
  maxErrorRate: share.default(0),
  firstChunkThreshold: count.default(16),
  workers: workerCount.default(1),
  shard: z
    .strictObject({ index: z.int().min(0), count: count.max(100_000) })
    .refine(({ index, count }) => index < count, 'counts from 0, so its index must be below its count')
    .optional(),
  startAt: z.iso
    .datetime({ offset: true, error: 'expected an ISO 8601 time with a zone, such as 2030-01-31T12:00:00Z' })
    .optional(),
  serverMetrics: z.union([z.boolean(), z.string().min(1)], 'expected true, a URL or a path').optional(),
  batchedReads: z.boolean().default(true),
  simulated: z.boolean().default(false),
});

export type EndpointOptions = z.input<typeof endpointSchema>;
export type EndpointPlan = z.output<typeof endpointSchema>;
export type LoadOptions = z.input<typeof loadSchema>;
export type LoadPlan = z.output<typeof loadSchema>;
export type PlanOptions = z.input<typeof planSchema>;
/** Options after checking, with defaults and a seed filled in. A plan is valid as options again. */
export type Plan = z.output<typeof planSchema> & { seed: number };

function conflictsIn({ load, slo, endpoint }: Plan): string[] {
  const problems: string[] = [];
  const isClosedLoop = load.concurrency !== undefined;
  if (isClosedLoop && load.requestRate !== undefined) {
    problems.push('Give either `load.concurrency` or `load.requestRate`, not both.');
  }
  for (const key of ['arrival', 'burst'] as const) {
    if (load[key] !== undefined && !load.requestRate) problems.push(`\`load.${key}\` needs \`load.requestRate\`.`);
  }
  if (isClosedLoop && load.maxInFlight !== undefined) {
    problems.push('`load.maxInFlight` caps an open loop. In a closed loop, lower `load.concurrency`.');
  }
  if (load.requestRate && load.rampIntervalSeconds) {
    problems.push('`load.rampIntervalSeconds` staggers a closed loop. It needs `load.concurrency`.');
  }
  if (load.gammaShape !== undefined && load.arrival !== 'gamma') {
    problems.push('`load.gammaShape` needs `load.arrival` gamma.');
  }
  if (typeof load.warmUp === 'number' && load.warmUp >= (load.durationSeconds ?? Number.POSITIVE_INFINITY)) {
    problems.push('`load.warmUp` leaves nothing of `load.durationSeconds` to measure. Make it shorter, or use auto.');
  }
  if (!endpoint.stream && Object.keys(slo ?? {}).some((metric) => metric !== 'e2e')) {
    problems.push('Replies that are not streamed have only an e2e time, so `slo` can limit only e2e.');
  }
  return problems;
}

export function parsePlan(options: unknown): Plan {
  const checked = checkOptions(planSchema, options);
  const plan = { ...checked, seed: checked.seed ?? randomInt(2 ** 31) };
  const problems = conflictsIn(plan);
  if (checked.shard && checked.seed === undefined) problems.push('`shard` needs `seed`, the same for every shard.');
  if (problems.length > 0) throw new PlanError(problems.join('\n'));
  return plan;
}

/**
 * The root of all of a run's randomness. The workload, the unsplit load and the repeat are in it, so that the
 * points of a sweep cannot feed on each other's cache. Secrets, timing and sharding are not.
 */
export function seedKeyOf({ seed, load, repeat }: Plan, workload: unknown): string {
  const shape = [load.concurrency, load.requestRate, load.numSessions, load.durationSeconds, load.thinkTimeSeconds];
  const inputs = [seed, repeat, workload, shape, load.arrival, load.gammaShape, load.maxInFlight];
  // A saved plan may list the same options in another order.
  const text = JSON.stringify(inputs, (_key, value: unknown) =>
    value?.constructor === Object
      ? Object.fromEntries(Object.entries(value).sort(([a], [b]) => (a < b ? -1 : 1)))
      : value,
  );
  return createHash('sha256').update(text).digest('hex').slice(0, 12);
}
