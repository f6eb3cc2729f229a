import { createHash } from 'node:crypto';
import type { Samples } from '../../../core/src/index.js';

const PROMPTS = 32;

/** For a simulated sweep, whose server reads no meaning into a prompt and which should need no network. */
export function madeUpPrompts(): Samples {
  const samples = Array.from({ length: PROMPTS }, (_, index) => [
    `Van ${index + 1} carries ${12 + index} crates of ${40 - index} pears each. How many pears is that? Show each step.`,
  ]);
  return { name: 'made-up-prompts', samples, digest: createHash('sha256').update(samples.join('\n')).digest('hex') };
}
