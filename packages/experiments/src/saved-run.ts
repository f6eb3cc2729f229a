import { z } from 'zod';
import type { Summary } from '../../core/src/index.js';
import { ExperimentFileError } from './jobs.js';

/** One run of a sweep or a search. */
export interface SavedRun {
  /** The run's own folder, relative to the experiment's. Null if nothing was written. */
  folder: string | null;
  summary: Summary;
}

const section = z.object({});
const latency = z.object({ count: z.number(), mean: z.number(), p50: z.number(), p99: z.number() }).nullable();

/** What the analyses rely on. */
export const summarySchema = z.object({
  outcome: z.string(),
  plan: z.object({ workload: section, load: section, endpoint: section }),
  server: section,
  workload: section,
  requests: z.object({ measured: z.number() }),
  throughput: z.record(z.string(), z.number().nullable()),
  latencyMs: z.record(z.string(), latency),
  tokens: section,
  cache: section,
  verdict: z.object({ valid: z.boolean(), findings: z.array(z.object({ code: z.string(), message: z.string() })) }),
});

export const savedRunSchema = z.object({
  folder: z
    .string()
    .regex(/^runs\/[\w-]+$/)
    .nullable(),
  summary: summarySchema,
});

export function checkSaved<Schema extends z.ZodType>(schema: Schema, saved: unknown): z.output<Schema> {
  const { data, error } = schema.safeParse(saved);
  if (!error) return data;
  const [{ path, message }] = error.issues as [z.core.$ZodIssue];
  throw new ExperimentFileError(`The saved results are damaged at ${path.join('.') || 'the top'}: ${message}`);
}

const WORST_FIRST = ['failed', 'invalid', 'slo-missed'] as const;

export const worstOf = (outcomes: readonly string[]): (typeof WORST_FIRST)[number] | undefined =>
  WORST_FIRST.find((outcome) => outcomes.includes(outcome));
