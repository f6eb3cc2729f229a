import type { Command } from '../command.js';
import { jsonFlag, outputDirFlag } from '../plan-flags.js';
import { log } from '../terminal.js';
import { directFlags } from './direct.js';

export const merge: Command = {
  usage: 'merge <folders..>',
  describe: 'Add up the shards of a split run into one ordinary run',
  flags: { Output: [outputDirFlag, jsonFlag] },
  examples: [
    ['merge results --output-dir results/merged', 'the shards in the folders of results/'],
    ['merge from-host-a from-host-b --json', 'one folder for each shard'],
  ],
  async run({ values }) {
    const { mergeRuns } = await import('../../../core/src/index.js');
    const { withInterrupts } = await import('../interrupts.js');
    const { newResultsFolder } = await import('../output-paths.js');
    const { report } = await import('../single-run.js');
    const outputDir = String(values['output-dir'] ?? newResultsFolder('merged'));
    return withInterrupts(async ({ signal }) => {
      const summary = await mergeRuns(values.folders as string[], { outputDir, signal });
      log(`Saved to    ${outputDir}\n`);
      return report(summary, { values, flags: Object.values(directFlags).flat() });
    });
  },
};
