import { parseArgs } from 'node:util';
import { z } from 'zod';
import { PlanError } from '../../core/src/basics.js';
import { describeIssues, parseOptions, type SimulatorOptions } from './options.js';

/** The chance that a drafted token is accepted, given that those before it were. */
const DRAFT_ACCEPTANCE = 0.8;

const wholeNumber = z.string().regex(/^\d+$/, 'expected a whole number').transform(Number);
const positive = wholeNumber.pipe(z.int().min(1));

const flagsSchema = z.object({
  'model-path': z.string().optional(),
  host: z.string().optional(),
  port: wholeNumber.optional(),
  'max-running-requests': positive.optional(),
  'speculative-algorithm': z.string().optional(),
  'speculative-num-steps': positive.default(3),
  'speculative-dflash-block-size': positive.default(16),
});

function draftedTokens(flags: z.output<typeof flagsSchema>): number {
  const algorithm = flags['speculative-algorithm']?.toUpperCase();
  if (algorithm === undefined) return 0;
  // A block's first place holds the last verified token.
  return algorithm === 'DFLASH' ? flags['speculative-dflash-block-size'] - 1 : flags['speculative-num-steps'];
}

/**
 * Options for a simulator that stands in for `sglang.launch_server` with these arguments. Unknown ones are ignored.
 * With d drafted tokens a step, the acceptance length is 1 + 0.8 + 0.8² + … + 0.8^d.
 */
export function optionsFromSglangArguments(argv: string[]): SimulatorOptions {
  const known = Object.fromEntries(Object.keys(flagsSchema.shape).map((name) => [name, { type: 'string' } as const]));
  const parsed = flagsSchema.safeParse(parseArgs({ args: argv, options: known, strict: false }).values);
  if (!parsed.success) throw new PlanError(`Bad SGLang arguments. ${describeIssues(parsed.error)}`);
  const flags = parsed.data;
  const draftTokens = draftedTokens(flags);
  const options = {
    frameShape: 'sglang',
    model: flags['model-path'],
    host: flags.host === 'localhost' ? '127.0.0.1' : flags.host,
    port: flags.port,
    maxBatch: flags['max-running-requests'],
    draftTokens,
    acceptLength: Number(((1 - DRAFT_ACCEPTANCE ** (draftTokens + 1)) / (1 - DRAFT_ACCEPTANCE)).toFixed(6)),
  };
  parseOptions(options);
  // Only what the arguments decide, so that a caller can spread the result over options of its own.
  return Object.fromEntries(Object.entries(options).filter(([, value]) => value !== undefined));
}
