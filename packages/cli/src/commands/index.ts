import type { Command } from '../command.js';
import { compare } from './compare.js';
import { direct } from './direct.js';
import { gpustack } from './gpustack.js';
import { kv } from './kv.js';
import { merge } from './merge.js';
import { mix } from './mix.js';
import { report } from './report.js';
import { search } from './search.js';
import { simulate } from './simulate.js';
import { smoke } from './smoke.js';
import { specSweep } from './spec-sweep.js';
import { summarize } from './summarize.js';
import { sweep } from './sweep.js';

// biome-ignore format: one a line, in the order of --help
export const COMMANDS: Command[] = [
  smoke,
  direct,
  specSweep,
  mix,
  kv,

  sweep,
  search,
  compare,
  summarize,
  report,
  merge,

  gpustack,
  simulate,
];
