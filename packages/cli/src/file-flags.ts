import type { Flag } from './command.js';
import { asLowerCase } from './flag-values.js';
import { numberFlag, switchFlag, textFlag } from './plan-flags.js';

// biome-ignore format: a table
export const fileFlags: Flag[] = [
  textFlag('dataset', 'workload.dataset', 'Real prompts: a file, or gsm8k, math500, humaneval, mbpp or mt-bench. --osl sets the length of every reply', { workloadKind: 'dataset', isFile: true }),
  numberFlag('max-turns', 'workload.maxTurns', 'Dataset: turns to send of each conversation [all]'),
  switchFlag('unique-prefix', 'workload.uniquePrefix', "Dataset: open each conversation with its own words, so that none hits another's cache"),
  switchFlag('exact-lengths', 'workload.exactLengths', 'Dataset: tokenize all of it, instead of estimating past 8 MiB of text'),
  textFlag('trace', 'workload.trace', 'A Mooncake, Azure or BurstGPT trace, replayed on its own timestamps', { workloadKind: 'trace', isFile: true }),
  numberFlag('speed', 'workload.speed', 'Trace: 2 replays it in half its time [1]'),
  numberFlag('trace-from', 'workload.fromSeconds', 'Trace: start of the window, in its own seconds from its first row [0]'),
  numberFlag('trace-to', 'workload.toSeconds', 'Trace: end of the window [its end]'),
  numberFlag('block-tokens', 'workload.blockTokens', 'Trace: tokens that one of hash_ids stands for [found from the rows]'),
  textFlag('time-unit', 'workload.timeUnit', "Trace: s, ms, us or ns, for timestamps that are numbers [the format's own]", { parse: asLowerCase }),
  numberFlag('max-context-tokens', 'workload.maxContextTokens', 'Leave out the turns whose prompt and reply are longer than this'),
];
