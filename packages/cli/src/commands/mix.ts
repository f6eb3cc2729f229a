import type { Command } from '../command.js';
import { asLowerCase } from '../flag-values.js';
import { flagsWith, numberFlag, singleRunFlags, textFlag } from '../plan-flags.js';

export const mix: Command = {
  usage: 'mix',
  describe: "SGLang's round mix: users who stay for different numbers of rounds",
  // biome-ignore format: a table
  flags: {
    Mix: [
      numberFlag('spread', 'workload.spread', 'Deviation of reply lengths and intervals, as a share of their mean [0.25]'),
      textFlag('host', undefined, 'Host of the server, in place of --base-url [localhost]'),
      numberFlag('port', undefined, 'Port of the server, in place of --base-url [30000]'),
      textFlag('log-level', undefined, 'info, or debug to write each request to --debug-log-file [info]', { parse: asLowerCase }),
      textFlag('debug-log-file', undefined, 'A new file [debug.log.jsonl]'),
    ],
    ...flagsWith(singleRunFlags, {
      'config': { describe: "SGLang's JSON, or a plan in YAML or JSON. Flags beat the file [$CONFIG_PATH]" },
      'base-url': { describe: 'Root of the server [http://localhost:30000]' },
      'api': { describe: 'generate (SGLang), completions or chat [generate]' },
      'tokenizer': { alias: 'model-path' },
      'concurrency': { describe: 'Requests in flight [num_clients]' },
      'duration': { describe: 'Seconds of load [600, or no limit with --num-sessions]' },
      'num-sessions': { describe: 'Users to send' },
      'warm-up': { describe: 'auto, or the leading seconds to leave out [0]' },
      'think-time': null,
    }),
    hidden: [textFlag('dataset-path', undefined, '')],
  },
  examples: [
    [
      'mix --config bench-configs/mix-sglang.json --port 30000 --duration 600',
      "the file that SGLang's bench_mix.py reads",
    ],
    ['mix --config bench-configs/mix.yaml', 'no server needed'],
  ],
  run: async (invocation) => (await import('./mix-run.js')).runMix(invocation),
};
