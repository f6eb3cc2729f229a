import { existsSync } from 'node:fs';
import { join } from 'node:path';
import { RUN_FILES, runFolderOf, type Summary, shellWord } from '../../core/src/index.js';

/** The parts of a report that the command line words in terms of its flags. */
export interface Wording {
  finding(message: string): string;
  /** The shell command that repeats the run that is saved at `path`. */
  command(summary: Summary, path: string): string;
}

export const PLAIN_WORDING: Wording = {
  finding: (message) => message,
  command({ plan }, path) {
    if (plan.workload.kind === 'conversations')
      return '# A program supplied the conversations, so only it can repeat this run.';
    const manifest = join(runFolderOf(path), RUN_FILES.manifest);
    const file = existsSync(manifest) ? manifest : path.endsWith('.json') ? path : join(path, RUN_FILES.summary);
    return `bench-cli direct --config ${shellWord(file)}`;
  },
};
