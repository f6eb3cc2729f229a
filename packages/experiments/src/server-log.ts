import { appendFileSync, closeSync, mkdirSync, openSync } from 'node:fs';
import { dirname } from 'node:path';
import type { Readable } from 'node:stream';
import { messageOf, PlanError, printable, REDACTED, scrubberFor, shellWord } from '../../core/src/index.js';

const TAIL_LINES = 20;
const MAX_LINE_CHARACTERS = 65_536;
// Ends of names only: `--max-total-tokens` and `--tokenizer` hold no secret.
const SECRET_NAME = /(^|[-_])(api-?key|key|secret|password|passwd|credentials?|(hf|hub|auth|access|api)[-_]token)$/i;
// biome-ignore lint/suspicious/noControlCharactersInRegex: colour codes start with ESC
const COLOUR_CODE = /\x1b\[[\d;]*[A-Za-z]/g;

/** The values of arguments such as `--api-key K` and `HF_TOKEN=K`, and of such variables. */
export function secretsIn(command: readonly string[], env: NodeJS.ProcessEnv = {}): string[] {
  const inCommand = command.flatMap((argument, index) => {
    const [name = '', ...value] = argument.split('=');
    if (!SECRET_NAME.test(name)) return [];
    if (value.length > 0) return [value.join('=')];
    return name.startsWith('-') ? command.slice(index + 1, index + 2).filter((next) => !next.startsWith('--')) : [];
  });
  const inEnv = Object.entries(env).filter(([name]) => SECRET_NAME.test(name) || /(^|_)TOKEN$/.test(name));
  return [...inCommand, ...inEnv.map(([, value]) => value ?? '')].filter(Boolean);
}

/** The command as it may be saved. */
export function withoutSecrets(command: readonly string[]): string[] {
  const secrets = secretsIn(command);
  return command.map((argument) => {
    const secret = secrets.find((value) => argument === value || argument.endsWith(`=${value}`));
    return secret ? `${argument.slice(0, -secret.length)}${REDACTED}` : argument;
  });
}

/** The command without its secrets, quoted so that a POSIX shell would read the same arguments. */
export function commandText(command: readonly string[]): string {
  return printable(withoutSecrets(command).map(shellWord).join(' '));
}

export interface ServerLog {
  follow(stream: Readable): void;
  tail(): string;
  close(): void;
}

function openLogFile(path: string): number {
  try {
    mkdirSync(dirname(path), { recursive: true });
    return openSync(path, 'a');
  } catch (error) {
    throw new PlanError(`Cannot write the server's log: ${messageOf(error)}`);
  }
}

/** Keeps the last lines that a server printed, and appends all of them to `path`. Servers print their keys. */
export function openServerLog(secrets: readonly string[], path: string | undefined): ServerLog {
  const scrub = scrubberFor(secrets);
  let file = path === undefined ? undefined : openLogFile(path);
  let last: string[] = [];

  function close(): void {
    if (file !== undefined) closeSync(file);
    file = undefined;
  }

  function add(rawLines: string[]): void {
    const lines = rawLines.map((line) => scrub(line.replace(COLOUR_CODE, ''))).filter(Boolean);
    last = last.concat(lines).slice(-TAIL_LINES);
    try {
      if (file !== undefined && lines.length > 0) appendFileSync(file, `${lines.join('\n')}\n`);
    } catch (error) {
      last.push(`The log file ends here: ${messageOf(error)}`);
      close();
    }
  }

  function follow(stream: Readable): void {
    let partial = '';
    stream.setEncoding('utf8').on('data', (text: string) => {
      const lines = (partial + text).split(/[\r\n]/);
      partial = (lines.pop() ?? '').slice(0, MAX_LINE_CHARACTERS);
      add(lines);
    });
    stream.on('close', () => add([partial]));
  }

  return { follow, close, tail: () => last.join('\n') };
}
