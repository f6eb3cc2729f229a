import { prepareRun } from '../../src/run/prepare.js';
import { UNSPLIT } from '../../src/shard.js';

export { meanOf as mean } from '../../src/basics.js';

export const SMALL_MIX = {
  kind: 'mix',
  numClients: 4,
  roundRatios: [2, 0, 1],
  meanNewTokensPerRound: [200, 100, 50],
  meanReturnTokensPerRound: [8, 6, 4],
  meanInterRoundInterval: [0, 0.01, 0.01],
} as const;

export async function opened(workload: object, load: object = {}, seed = 1) {
  const run = await prepareRun({ workload, load, seed }, undefined, { isDry: true });
  run.tokenizer.close();
  return run.workload;
}

/** The first conversations of a workload that is not async. */
export function firstOf(workload, count: number, shard = UNSPLIT) {
  const taken = [];
  for (const conversation of workload.conversations(shard)) if (taken.push(conversation) === count) break;
  return taken;
}
