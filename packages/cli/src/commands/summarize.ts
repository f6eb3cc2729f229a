import { type Command, EXIT } from '../command.js';
import { jsonFlag } from '../plan-flags.js';
import { directFlags } from './direct.js';

export const summarize: Command = {
  usage: 'summarize <folder>',
  describe: "Rebuild a run's summary from its records, even after a kill",
  flags: { Output: [jsonFlag] },
  examples: [['summarize bench-results/my-run', 'prints the report, and writes summary.json if it is missing']],
  async run({ values }) {
    const { existsSync } = await import('node:fs');
    const { join } = await import('node:path');
    const { RUN_FILES, replaceFile, runFolderOf, summarizeRun, TurnpaceError, toJsonFile } = await import(
      '../../../core/src/index.js'
    );
    const { report } = await import('../single-run.js');
    const folder = runFolderOf(String(values.folder));
    const summary = await summarizeRun(folder);
    report(summary, { values, flags: Object.values(directFlags).flat() });
    const path = join(folder, RUN_FILES.summary);
    if (existsSync(path)) return EXIT.passed;
    await replaceFile(path, toJsonFile(summary)).catch((error) => {
      throw new TurnpaceError(`Cannot write ${path}: ${error.message}. Copy the folder elsewhere, or use --json.`);
    });
    return EXIT.passed;
  },
};
