import type { Command } from '../command.js';
import { direct } from './direct.js';
import { gpustack } from './gpustack.js';
import { simulate } from './simulate.js';
import { smoke } from './smoke.js';
import { summarize } from './summarize.js';

// biome-ignore format: one a line, in the order of --help
export const COMMANDS: Command[] = [
  smoke,
  direct,

  summarize,

  gpustack,
  simulate,
];
