import { z } from 'zod';
import { PlanError } from '../../core/src/basics.js';
import { faultSchema } from './faults.js';

const MAX_CACHE_BLOCKS = 8_000_000;
const milliseconds = z.number().min(0).max(86_400_000);
const count = z.int().min(0);

const fieldsSchema = z.strictObject({
  port: count.max(65_535).default(0).describe('Port to listen on; 0 picks a free one'),
  host: z.enum(['127.0.0.1', '::1']).default('127.0.0.1').describe('Loopback address to listen on'),
  model: z.string().min(1).default('simulated-model').describe('Name of the served model'),
  ttftMs: milliseconds.default(20).describe('Time to the first token, before prefill cost and queueing'),
  itlMs: milliseconds.default(5).describe('Time of one decode step'),
  prefillMsPerToken: milliseconds.default(0).describe('Time added to the first token for each uncached prompt token'),
  maxBatch: count.min(1).default(64).describe('Requests served at once; the rest queue'),
  maxQueue: count.default(100_000).describe('Requests that may wait; any more get HTTP 503'),
  batchSlowdown: z.number().min(0).default(0).describe('Share by which each other running request lengthens a step'),
  jitter: z.number().min(0).max(1).default(0).describe('Seeded, uniform noise on every delay; 0.1 is up to 10%'),
  seed: z.int().default(0).describe('Seed of the replies, the jitter and the faults'),
  cacheTokens: count.default(4_000_000).describe('Capacity of the prefix cache; 0 turns it off'),
  blockTokens: count.min(1).default(16).describe('Tokens in one cache block'),
  maxContextTokens: count.min(2).max(16_777_216).default(1_048_576).describe('Limit on prompt plus reply'),
  apiKey: z.string().default('').describe('Bearer key to require; empty requires none'),
  tls: z
    .strictObject({ key: z.string().min(1), cert: z.string().min(1) })
    .optional()
    .describe('Serve HTTPS with this key and certificate, both as PEM text'),
  pathPrefix: z
    .string()
    .regex(/^(\/[\w.~-]+)*\/?$/, 'expected a path such as /llm')
    .default('')
    .describe('Path under which every route is served'),
  keepAliveMs: milliseconds.default(5000).describe('Idle time after which a connection is closed; 0 is never'),
  incremental: z.boolean().default(false).describe('/generate streams deltas, not the whole text so far'),
  frameShape: z
    .enum(['vllm', 'sglang', 'llamacpp'])
    .default('vllm')
    .describe('Server whose frames, errors and metric names are imitated'),
  earlyRoleFrame: z.boolean().default(false).describe('Send the role-only chat frame at once, before any token'),
  tokensPerFrame: count.min(1).default(1).describe('Tokens gathered into each frame after the first'),
  replyText: z.string().default('').describe('Text whose words are repeated as the reply; empty gives seeded words'),
  reasoningTokens: count.default(0).describe('Leading tokens of a chat reply that are reasoning'),
  reasoningKey: z.enum(['reasoning', 'reasoning_content']).default('reasoning').describe('Key that holds reasoning'),
  hiddenReasoningTokens: count.default(0).describe('Reasoning tokens added to the usage but never sent'),
  stopAfterTokens: count.default(0).describe('End replies here, even under ignore_eos; 0 is never'),
  usage: z.boolean().default(true).describe('Report token counts'),
  reportCachedTokens: z.boolean().default(true).describe('Report cached prompt tokens'),
  tokenRatio: z.number().min(0.1).max(10).default(1).describe('Prompt tokens counted for each word'),
  templateTokensPerMessage: count.max(1000).default(0).describe('Prompt tokens added for each chat message'),
  rejectFields: z.array(z.string().min(1)).default([]).describe('Request fields that get an HTTP 400 naming them'),
  acceptLength: z.number().min(1).default(1).describe('Mean tokens a decode step; above 1 is speculative decoding'),
  draftTokens: count.default(0).describe('Tokens drafted a step; raised to what acceptLength needs'),
  faults: z.array(faultSchema).default([]).describe('Faults to inject'),
});

export type SimulatorOptions = z.input<typeof simulatorOptionsSchema>;
export type Settings = z.output<typeof simulatorOptionsSchema>;

export const simulatorOptionsSchema = fieldsSchema.refine(
  ({ cacheTokens, blockTokens }) => blockTokens < 1 || cacheTokens / blockTokens <= MAX_CACHE_BLOCKS,
  { path: ['cacheTokens'], error: `the cache holds at most ${MAX_CACHE_BLOCKS} blocks` },
);

export function describeIssues(error: z.ZodError): string {
  return error.issues
    .map(({ path, message }) => (path.length > 0 ? `${path.join('.')}: ${message}` : message))
    .join('; ');
}

/** Fills in the defaults, or throws one error that names each bad field. */
export function parseOptions(options: unknown): Settings {
  const result = simulatorOptionsSchema.safeParse(options);
  if (!result.success) throw new PlanError(`Bad simulator options. ${describeIssues(result.error)}`);
  return { ...result.data, pathPrefix: result.data.pathPrefix.replace(/\/$/, '') };
}
