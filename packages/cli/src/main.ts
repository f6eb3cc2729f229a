import { createRequire } from 'node:module';
import yargs, { type Argv } from 'yargs';
import { type Command, EXIT, type Flag, UsageError } from './command.js';
import { COMMANDS } from './commands/index.js';
import { parseFlag } from './flag-values.js';
import { missingCommandText, nameOf, withHint } from './hints.js';
import { inFlagTerms, log } from './terminal.js';

const EXIT_CODES =
  'Exit codes: 0 passed, 1 requests failed or the server could not be used, 2 bad flags or input, 3 invalid verdict, 4 SLO missed, 130 interrupted.';
const PARSER = {
  'camel-case-expansion': false,
  'dot-notation': false,
  'parse-numbers': false,
  'parse-positional-numbers': false,
  'short-option-groups': false,
};

async function declare(parser: Argv, command: Command): Promise<Flag[]> {
  const groups = typeof command.flags === 'function' ? await command.flags() : command.flags;
  for (const [heading, flags] of Object.entries(groups)) {
    for (const { name, alias, describe, isSwitch, mayBeBare } of flags) {
      const kind = isSwitch ? ({ type: 'boolean' } as const) : ({ type: 'string', requiresArg: !mayBeBare } as const);
      parser.option(name, {
        ...kind,
        ...(alias && { alias }),
        describe,
        group: `${heading}:`,
        hidden: heading === 'hidden',
      });
    }
  }
  for (const [commandLine, purpose] of command.examples) parser.example(`# ${purpose}\nbench-cli ${commandLine}`, '');
  return Object.values(groups).flat();
}

/** The words that spill out of an unquoted header or body may be a key, so they are not repeated. */
function withoutSpilledWords(message: string, argv: string[]): string {
  const flag = argv.find((word) => /^--(header|extra-body|api-key)$/.test(word));
  const unknown = /^Unknown arguments?: (.*)/s.exec(message)?.[1]?.split(', ') ?? [];
  const hasSpill = flag && unknown.some((word) => argv.includes(word));
  return hasSpill ? `Some words belong to no flag. Put the whole value of ${flag} in quotes.` : message;
}

/** Names the config file beside each bad value that no flag gave. */
const withSource = (message: string, { config, ...given }: Record<string, unknown>): string =>
  typeof config === 'string'
    ? message.replace(/^--([\w-]+)[\w .-]*?(?=: )/gm, (option, name) =>
        name in given ? option : `${option} (from ${config})`,
      )
    : message;

async function exitCodeOf(error: unknown, flags: Flag[], values = {}): Promise<number> {
  const { PlanError, TurnpaceError, messageOf } = await import('../../core/src/index.js');
  const isExpected = error instanceof UsageError || error instanceof TurnpaceError || 'syscall' in Object(error);
  const message = withSource(inFlagTerms(messageOf(error), flags), values);
  log(`bench-cli: ${isExpected ? message : ((error as Error)?.stack ?? error)}`);
  return error instanceof UsageError || error instanceof PlanError ? EXIT.usage : EXIT.failed;
}

/** Runs a command line, and resolves with its exit code. */
export async function main(argv: string[]): Promise<number> {
  let chosen: Command | undefined;
  let flags: Flag[] = [];
  let exitCode: number = EXIT.passed;
  const parser = yargs(argv)
    .scriptName('bench-cli')
    .usage('Multi-turn chat load for LLM servers.\n\nbench-cli <command> [flags]')
    .parserConfiguration(PARSER)
    .locale('en')
    .version(createRequire(import.meta.url)('../../../package.json').version)
    .alias('help', 'h')
    .example('bench-cli direct --simulate --concurrency 8 --num-turns 4 --isl 2000 --duration 5', '')
    .epilogue(EXIT_CODES)
    .demandCommand()
    .strict()
    .exitProcess(false)
    .wrap(Math.min(120, process.stdout.columns || 120))
    .fail((complaint, error) => {
      if (!complaint) throw error;
      if (!chosen) throw new UsageError(`${missingCommandText(argv, COMMANDS)} See bench-cli --help.`);
      const message = withHint(withoutSpilledWords(complaint, argv), chosen, flags);
      throw new UsageError(`${message} See bench-cli ${nameOf(chosen)} --help.`);
    });
  // Every value is read as text, so yargs' type labels would mislead. Its typings lack this method.
  (parser as unknown as { usageConfiguration(settings: object): void }).usageConfiguration({ 'hide-types': true });
  for (const command of COMMANDS) {
    const build = async (inner: Argv): Promise<void> => {
      chosen = command;
      flags = await declare(inner, command);
    };
    parser.command(command.usage, command.describe, build, async (given) => {
      // yargs lays out the help before every command, which is slow with all its flags and wrapped lines.
      parser.wrap(null);
      for (const { name } of flags) parser.hide(name);
      const values: Record<string, unknown> = { ...given };
      for (const flag of flags) if (flag.name in given) values[flag.name] = parseFlag(flag, given[flag.name]);
      // Thrown on, it would reach `fail` as well as our caller.
      exitCode = await command.run({ values, flags }).catch((error) => exitCodeOf(error, flags, values));
    });
  }
  try {
    await parser.parseAsync();
    return exitCode;
  } catch (error) {
    // yargs throws this one past `fail`.
    const [, name] = /^Not enough arguments following: (.+)/.exec((error as Error)?.message) ?? [];
    const missing = `--${name} needs a value. If the value starts with a dash, write --${name}=VALUE.`;
    return exitCodeOf(name ? new UsageError(missing) : error, flags);
  }
}
