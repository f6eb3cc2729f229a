import type { Command, Flag } from '../command.js';
import { asLowerCase } from '../flag-values.js';
import { numberFlag, textFlag } from '../plan-flags.js';
import { flushFlag, resumeFlag, seriesFlags } from './sweep.js';

const LEFT_OUT = ['dry-run', 'num-sessions', 'max-in-flight', 'burst', 'max-total-tokens'];
const MEANINGS: Record<string, string> = {
  'request-rate': 'The first rate to try [2]',
  concurrency: 'The first concurrency to try [4]; searches over concurrency',
  duration: 'Seconds of each probe [30, or five request times if that is longer]',
  'max-error-rate': 'Share of requests that may fail [no limit of its own: a failed request misses the SLO]',
};

const forSearch = (flag: Flag): Flag | [] =>
  LEFT_OUT.includes(flag.name) ? [] : { ...flag, describe: MEANINGS[flag.name] ?? flag.describe };

export const search: Command = {
  usage: 'search',
  describe: 'Find the highest rate or concurrency that meets an SLO',
  flags: {
    Search: [
      textFlag('over', 'over', 'rate or concurrency [rate]', { parse: asLowerCase }),
      numberFlag('precision', 'precision', 'Widest bracket that ends the search, as a share [0.05]'),
      numberFlag('max-load', 'maxLoad', 'No probe goes above this rate or concurrency [100000]'),
      numberFlag('max-probes', 'maxProbes', 'Give up after this many probes [20]'),
      resumeFlag,
      flushFlag,
    ],
    ...seriesFlags(forSearch),
  },
  examples: [
    ['search -u http://127.0.0.1:8000 --slo ttft=500,tpot=50 --isl 2000 --arrival poisson', 'requests a second'],
    ['search --slo ttft=500 --over concurrency --num-turns 5 --think-time 10 --duration 120', 'users who chat'],
    ['search --simulate --slo ttft=200 --duration 5', 'no server needed'],
  ],
  run: async (invocation) => (await import('./search-run.js')).runSearchCommand(invocation),
};
