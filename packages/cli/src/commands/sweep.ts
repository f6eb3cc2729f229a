import type { Command, Flag, FlagGroups } from '../command.js';
import { numberFlag, switchFlag, textFlag } from '../plan-flags.js';
import { directFlags } from './direct.js';

const SINGLE_RUN_ONLY = ['save-result', 'log-prompts', 'shard', 'start-at'];

/** `direct`'s flags for a command that makes many runs. `adapt` may change each, or drop it. */
export function seriesFlags(adapt: (flag: Flag) => Flag | []): FlagGroups {
  const groups = Object.entries(directFlags).map(([heading, flags]): [string, Flag[]] => [
    heading,
    flags.filter(({ name }) => !SINGLE_RUN_ONLY.includes(name)).flatMap(adapt),
  ]);
  return Object.fromEntries(groups.filter(([, flags]) => flags.length > 0));
}

export const resumeFlag = switchFlag('resume', 'resume', 'Keep the finished runs in --output-dir, and make the rest');
export const flushFlag = switchFlag(
  'flush-cache',
  'flushCache',
  "Empty the server's prefix cache before each run (SGLang, vLLM)",
);

function takingLists(flag: Flag): Flag {
  const { parse, path = '' } = flag;
  if (!parse || flag.isFile || !/^(load|workload)\./.test(path)) return flag;
  const parseList = (text: string): unknown[] => {
    const items = text.split(',').map((item) => item.trim());
    if (items.some((item) => /^0\d\d$/.test(item)))
      throw new Error(`commas separate values, so write "${text}" without one in a number`);
    return items.map((item) => parse(item));
  };
  return { ...flag, parse: (text) => (text.includes(',') ? parseList(text) : parse(text)) };
}

function asSetting(text: string): Record<string, string[]> {
  const [, name, values] = /^\s*([^=\s]+)\s*=(.+)$/s.exec(text) ?? [];
  if (!name || !values) throw new Error('expected NAME=VALUE,VALUE');
  return { [name]: values.split(',').map((value) => value.trim()) };
}

export const sweep: Command = {
  usage: 'sweep',
  describe: 'Run direct at each combination of comma lists, with confidence intervals',
  // biome-ignore format: a table
  flags: {
    Sweep: [numberFlag('repeats', 'repeats', 'Runs of each point [3]'), resumeFlag, flushFlag],
    'Starting the server, whose command follows --': [
      textFlag('server-setting', 'server.settings', 'NAME=A,B: start it once for each value of {NAME}; may repeat', { repeats: true, parse: asSetting }),
      textFlag('health-path', 'server.healthPath', 'Route that answers 200 once it is ready [/health]'),
      numberFlag('start-timeout', 'server.startTimeoutSeconds', 'Seconds to wait for that [600]'),
    ],
    ...seriesFlags(takingLists),
  },
  examples: [
    [
      'sweep -u http://127.0.0.1:8000 --concurrency 1,8,64 --isl 1000,8000 --duration 60',
      'six points, three times each',
    ],
    [
      'sweep --concurrency 1,8 --duration 60 --server-setting slots=2,8 -- llama-server -m model.gguf --port {port} -np {slots}',
      'a server for each setting',
    ],
    ['sweep --simulate --concurrency 4,64,256 --osl 20 --duration 2', 'no server needed'],
  ],
  run: async (invocation) => (await import('./sweep-run.js')).runSweepCommand(invocation),
};
