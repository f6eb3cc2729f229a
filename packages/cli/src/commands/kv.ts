import type { Command } from '../command.js';
import { asLowerCase } from '../flag-values.js';
import { flagsWith, numberFlag, singleRunFlags, switchFlag, textFlag } from '../plan-flags.js';
import { KV_WORKLOAD_FLAGS } from './kv-flags.js';

export const kv: Command = {
  usage: 'kv',
  describe: "LMCache's KV-cache workloads, sized in GB of cache",
  // biome-ignore format: a table
  flags: {
    'KV cache': [
      textFlag('workload', 'workload.kind', Object.keys(KV_WORKLOAD_FLAGS).join(', '), { parse: asLowerCase }),
      numberFlag('kv-cache-volume', 'workload.kvCacheVolume', 'GB of KV cache that the workload should occupy [100]'),
      numberFlag('tokens-per-gb-kvcache', 'workload.tokensPerGbKvcache', 'Tokens in a GB of cache; beats --lmcache-url'),
      textFlag('lmcache-url', 'workload.lmcacheUrl', 'LMCache server to ask for the tokens in a GB'),
      switchFlag('warmup', 'workload.warmup', "--no-warmup skips the workload's own warm-up, for a cold start [on]"),
      switchFlag('csv', undefined, '--no-csv leaves out bench_results.csv [on]'),
      switchFlag('quiet', undefined, 'Show no progress', { alias: 'q' }),
      textFlag('export-config', undefined, 'Write the resolved options to this file, for --config, and do not run'),
    ],
    ...KV_WORKLOAD_FLAGS,
    ...flagsWith(singleRunFlags, {
      'config': { describe: "LMCache's flat JSON, or a plan in YAML or JSON. Flags beat the file" },
      'ignore-eos': { describe: 'Hold replies to their length [off]' },
      'concurrency': { describe: "Closed loop, in place of the workload's own pace" },
      'request-rate': { describe: "Open loop, in place of the workload's own pace" },
      'warm-up': { describe: "auto, or the leading seconds to leave out, after the workload's own warm-up [0]" },
      'base-url': { describe: 'Root of the server; also --engine-url' },
    }),
    // Nothing is ever asked, so --no-interactive is always in force.
    hidden: [textFlag('engine-url', 'endpoint.baseUrl', ''), switchFlag('interactive', undefined, '')],
  },
  examples: [
    ['kv -u localhost:8000 --workload long-doc-qa --lmcache-url localhost:8080', 'sized by LMCache'],
    ['kv --workload prefix-suffix-tuner --tokens-per-gb-kvcache 6553 --dry-run', 'what it would send'],
    ['kv --config bench-configs/kv-long-doc-qa.yaml', 'no server needed'],
  ],
  run: async (invocation) => (await import('./kv-run.js')).runKv(invocation),
};
