import { PlanError } from '../../errors.js';
import { makeShard, UNSPLIT } from '../../shard.js';
import { lookAlikes } from '../look-alike.js';
import type { Workload, WorkloadContext } from '../workload.js';
import type { KvDesign } from './design.js';
import { askTokensPerGb } from './lmcache-status.js';
import { longDocPermutator } from './long-doc-permutator.js';
import { longDocQa } from './long-doc-qa.js';
import { multiRoundChat } from './multi-round-chat.js';
import type { KvPlan } from './options.js';
import { prefixSuffixTuner } from './prefix-suffix-tuner.js';
import { randomPrefill } from './random-prefill.js';

const LOOK_ALIKE_SAMPLES = 32;

export async function openKv(options: KvPlan, { seedKey, target, signal }: WorkloadContext): Promise<Workload> {
  // The saved plan keeps the answer and not the address, so it runs again without LMCache.
  const { lmcacheUrl, ...resolved } = options;
  async function tokensPerGb(): Promise<number> {
    if (resolved.tokensPerGbKvcache !== undefined) return resolved.tokensPerGbKvcache;
    if (lmcacheUrl === undefined) {
      throw new PlanError(
        `${options.kind} is sized in GB, so it needs \`workload.tokensPerGbKvcache\` or \`workload.lmcacheUrl\`.`,
      );
    }
    resolved.tokensPerGbKvcache = await askTokensPerGb(lmcacheUrl, target, signal);
    return resolved.tokensPerGbKvcache;
  }
  async function designOf(): Promise<KvDesign> {
    switch (options.kind) {
      case 'long-doc-qa':
        return longDocQa(options, await tokensPerGb(), seedKey);
      case 'multi-round-chat':
        return multiRoundChat(options, await tokensPerGb());
      case 'long-doc-permutator':
        return longDocPermutator(options, seedKey);
      case 'prefix-suffix-tuner':
        return prefixSuffixTuner(options, await tokensPerGb());
      case 'random-prefill':
        return randomPrefill(options);
    }
  }

  const { measured, warmUp, description, ...design } = await designOf();
  const samples = [...makeShard(Math.min(measured.count, LOOK_ALIKE_SAMPLES), UNSPLIT, measured.at)];
  return {
    ...design,
    resolved,
    description: `${options.kind}: ${description}${warmUp && options.warmup ? `, after ${warmUp.count} warm-up request(s)` : ''}`,
    count: measured.count,
    conversations: (shard) => makeShard(measured.count, shard, measured.at),
    spare: lookAlikes(samples, () => 0),
    prelude:
      warmUp && options.warmup
        ? {
            conversations: (shard) => makeShard(warmUp.count, shard, warmUp.at),
            concurrency: 1,
            restMs: 1000 * (warmUp.restSeconds ?? 0),
          }
        : undefined,
    defaultWarmUp: 0,
  };
}
