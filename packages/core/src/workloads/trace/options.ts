import { z } from 'zod';
import { tokenCount } from '../../plan/fields.js';

export const traceSchema = z.strictObject({
  kind: z.literal('trace'),
  trace: z.string().min(1),
  /** 2 replays the trace in half its time. */
  speed: z.number().positive().default(1),
  /** The window to replay, in the trace's own seconds from its earliest row. The end is not included. */
  fromSeconds: z.number().min(0).default(0),
  toSeconds: z.number().positive().optional(),
  /** Leaves out the requests whose prompt and reply are longer than this. */
  maxContextTokens: tokenCount.optional(),
  /** The tokens that one of `hash_ids` stands for. Default: found from the rows. */
  blockTokens: tokenCount.optional(),
  /** The unit of timestamps that are numbers. Default: the one that the format's publisher uses. */
  timeUnit: z.enum(['s', 'ms', 'us', 'ns']).optional(),
});

export type TracePlan = z.output<typeof traceSchema>;
