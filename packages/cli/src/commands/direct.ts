import type { Command, FlagGroups } from '../command.js';
import { fileFlags } from '../file-flags.js';
import { singleRunFlags, textFlag, workloadFlags } from '../plan-flags.js';

export const directFlags: FlagGroups = {
  Workload: workloadFlags,
  'Datasets and traces': fileFlags,
  ...singleRunFlags,
  Export: [textFlag('save-result', undefined, "Also write this JSON file, in the shape of Ray's multi-turn benchmark")],
};

export const direct: Command = {
  usage: 'direct',
  describe: 'Send multi-turn load, and report its latency',
  flags: directFlags,
  examples: [
    [
      'direct -u http://127.0.0.1:8000 --concurrency 32 --num-turns 4 --isl 2000 --duration 60',
      '32 users, for a minute',
    ],
    ['direct --request-rate 20 --arrival poisson --duration 60 --slo ttft=500,tpot=50', 'exit 4 if the SLO is missed'],
    ['direct --dataset sharegpt.json --concurrency 32 --num-sessions 1000', 'real conversations'],
    ['direct --trace mooncake.jsonl --speed 2 --trace-to 600', "a trace's first ten minutes, in five"],
    ['direct --simulate --concurrency 8 --num-sessions 32 --num-turns 4', 'no server needed'],
  ],
  async run(invocation) {
    const { optionsOf } = await import('../plan-options.js');
    const { runAndReport } = await import('../single-run.js');
    const options = await optionsOf(invocation);
    const namedPath = invocation.values['save-result'];
    if (typeof namedPath !== 'string') return runAndReport(options, invocation);
    const resultPath = (await import('../auto-shard.js')).ownFile(namedPath, options);
    const { checkWritable } = await import('../output-paths.js');
    const { writeRayResult } = await import('../../../report/src/index.js');
    await checkWritable(resultPath, 'save-result');
    return runAndReport(options, invocation, {
      save: (summary, folder) => writeRayResult(summary, folder, resultPath),
    });
  },
};
