import { z } from 'zod';
import { count, tokenCount } from '../../plan/fields.js';

export const datasetSchema = z.strictObject({
  kind: z.literal('dataset'),
  /** A file, or the name of a well-known set. */
  dataset: z.string().min(1),
  /** The length of every reply. Default: what the row asks for, else the length of its own answer. */
  osl: tokenCount.optional(),
  maxTurns: count.optional(),
  /** Ends each conversation before the first turn whose prompt and reply are longer than this. */
  maxContextTokens: tokenCount.optional(),
  /** Opens each conversation with a few words of its own, so that none is served from another's cache. */
  uniquePrefix: z.boolean().default(false),
  /** Tokenizes all of a large file, instead of estimating lengths past its first part. */
  exactLengths: z.boolean().default(false),
});

export type DatasetPlan = z.output<typeof datasetSchema>;
