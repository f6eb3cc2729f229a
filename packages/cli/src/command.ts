/** One command-line flag. It is the only place where a flag is tied to an option of the library. */
export interface Flag {
  name: string;
  alias?: string;
  describe: string;
  /** The option that it sets, such as `load.concurrency`. Messages that quote the path show the flag instead. */
  path?: string;
  /** Takes no value. `--no-NAME` turns it off. */
  isSwitch?: boolean;
  /** May be given with no value, which `parse` gets as empty text. */
  mayBeBare?: boolean;
  /** May be given several times; `parse` then gets each value, and objects are merged. */
  repeats?: boolean;
  /** Turns the text into the option's value, or throws what was expected. Default: the text itself. */
  parse?(text: string): unknown;
  /** Giving this flag chooses a kind of workload. */
  workloadKind?: string;
  /** In a config file, the option is a path relative to that file. */
  isFile?: boolean;
}

/** Flags under their headings in `--help`. Those under `hidden` are accepted but not shown. */
export type FlagGroups = Record<string, Flag[]>;

export interface Invocation {
  /** Parsed values of the flags that were given, and the positional arguments, by name. */
  values: Record<string, unknown>;
  flags: Flag[];
}

/** What follows `--` on the command line. */
export const trailingArguments = ({ values }: Invocation): string[] => (values._ as string[]).slice(1);

/** A command's file is loaded for `--help`, so it imports what is heavy inside `run`. */
export interface Command {
  usage: string;
  describe: string;
  flags: FlagGroups | (() => Promise<FlagGroups>);
  examples: [commandLine: string, purpose: string][];
  /** Resolves with the exit code. */
  run(invocation: Invocation): Promise<number>;
}

export const EXIT = { passed: 0, failed: 1, usage: 2, invalid: 3, 'slo-missed': 4, interrupted: 130 } as const;

export class UsageError extends Error {
  override name = 'UsageError';
}
