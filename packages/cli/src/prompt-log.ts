import { rm } from 'node:fs/promises';
import { LineFile, messageOf, type RunHooks, type SentPrompt, TurnpaceError } from '../../core/src/index.js';
import { type Invocation, UsageError } from './command.js';
import { checkWritable } from './output-paths.js';

const LINES_BETWEEN_WAITS = 64;

/** A file that gets a line for each request. */
export interface PromptLog {
  path: string;
  flagName: string;
  lineOf(prompt: SentPrompt): string;
}

/** The log that `--log-prompts` asks for, if it does. The body is JSON already, so it goes in as it was sent. */
export function promptLogsOf({ values }: Invocation): PromptLog[] {
  const path = values['log-prompts'];
  if (typeof path !== 'string') return [];
  const lineOf = ({ body, ...labels }: SentPrompt): string => `${JSON.stringify(labels).slice(0, -1)},"body":${body}}`;
  return [{ path, flagName: 'log-prompts', lineOf }];
}

async function create({ path, flagName }: PromptLog): Promise<LineFile> {
  await checkWritable(path, flagName);
  return LineFile.create(path).catch(() => {
    throw new UsageError(`--${flagName}: ${path} exists, and is not overwritten. Remove it, or name another file.`);
  });
}

/** Calls `work` with an `onPrompt` hook that fills the logs. A log that stays empty is removed. */
export async function withPromptLogs<Result>(
  logs: PromptLog[],
  work: (onPrompt: RunHooks['onPrompt']) => Promise<Result>,
): Promise<Result> {
  if (logs.length === 0) return work(undefined);
  const open: [PromptLog, LineFile][] = [];
  let lines = 0;
  const onPrompt = async (prompt: SentPrompt): Promise<void> => {
    for (const [{ lineOf }, file] of open) file.add(lineOf(prompt));
    // A dry run waits for this, and so cannot outrun the disk.
    if (++lines % LINES_BETWEEN_WAITS === 0) for (const [, file] of open) await file.flush();
  };
  let result: Result;
  try {
    for (const log of logs) open.push([log, await create(log)]);
    result = await work(onPrompt);
  } finally {
    for (const [{ path }, file] of open) {
      await file.close();
      if (lines === 0) await rm(path, { force: true });
    }
  }
  const [log, file] = open.find(([, { error }]) => error) ?? [];
  if (log) throw new TurnpaceError(`--${log.flagName}: ${log.path} is incomplete: ${messageOf(file?.error)}`);
  return result;
}
