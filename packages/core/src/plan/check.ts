import type { z } from 'zod';
import { PlanError } from '../errors.js';

/** zod's terms, in a user's. */
const PLAINER: [RegExp, string][] = [
  [/^Invalid (input|option): /, ''],
  [/received NaN/, 'received something else'],
  [/expected int, received number/, 'expected a whole number'],
  [/expected record/, 'expected object'],
];

function describe(issue: z.core.$ZodIssue, root: string): string[] {
  const pathOf = (...more: string[]): string => [root, ...issue.path.map(String), ...more].filter(Boolean).join('.');
  if (issue.code === 'unrecognized_keys') {
    const scope = pathOf() === 'workload' ? ' of this kind of workload' : '';
    return issue.keys.map((key) => `\`${pathOf(key)}\` is not an option${scope}`);
  }
  const detail = issue.code === 'invalid_key' ? (issue.issues[0]?.message ?? issue.message) : issue.message;
  const reason = PLAINER.reduce((text, [term, plainer]) => text.replace(term, plainer), detail);
  return [pathOf() ? `\`${pathOf()}\`: ${reason}` : reason];
}

/** Checks loose input against a schema. One error lists every bad field, by its path below `root`. */
export function checkOptions<Schema extends z.ZodType>(schema: Schema, input: unknown, root = ''): z.output<Schema> {
  const result = schema.safeParse(input);
  if (result.success) return result.data;
  throw new PlanError(result.error.issues.flatMap((issue) => describe(issue, root)).join('\n'));
}
