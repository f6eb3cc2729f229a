import type { Finding } from '../../core/src/index.js';
import type { Flag } from './command.js';

export { figure, percent } from '../../core/src/basics.js';

/** Nothing that a server or a file said may steer the terminal, so every line that we print passes through here. */
const inert = (text: string): string => text.replace(/[^\P{Cc}\n]|[\u2028\u2029\u202a-\u202e\u2066-\u2069]/gu, ' ');

/** A result, on standard output. */
export const print = (text: string): void => void process.stdout.write(`${inert(text)}\n`);

/** Progress or an error, on standard error. */
export const log = (text: string): void => void process.stderr.write(`${inert(text)}\n`);

export const printJson = (value: unknown): void =>
  // JSON leaves these as they are, and escaping them changes no value.
  print(
    JSON.stringify(value, null, 2).replace(
      /[\x7f-\x9f\u2028\u2029\u202a-\u202e\u2066-\u2069]/g,
      (character) => `\\u${character.charCodeAt(0).toString(16).padStart(4, '0')}`,
    ),
  );

/** Rewrites the option paths that the library quotes, such as `load.concurrency`, as this command's flags. */
export const inFlagTerms = (message: string, flags: Flag[]): string =>
  message.replace(/`([\w.-]+)`/g, (quoted, path: string) => {
    const flag = flags.find((candidate) => candidate.path === path || path.startsWith(`${candidate.path}.`));
    return flag ? `--${flag.name}${path.slice(flag.path?.length).replace('.', ' ')}` : quoted;
  });

/** Rows as aligned columns: the first to the left, the others to the right. */
export function table(rows: string[][]): string {
  const widths = (rows[0] ?? []).map((_, column) => Math.max(...rows.map((row) => row[column]?.length ?? 0)));
  const align = (cell: string, column: number): string =>
    column === 0 ? cell.padEnd(widths[0] ?? 0) : cell.padStart(widths[column] ?? 0);
  return rows.map((row) => row.map(align).join('  ').trimEnd()).join('\n');
}

/** Breaks a paragraph into lines of at most 100 columns, each after the first indented by `indent`. */
export const wrap = (text: string, indent: number): string =>
  text.replace(new RegExp(`(.{1,${100 - indent}})(?: +|$)`, 'g'), `$1\n${' '.repeat(indent)}`).trimEnd();

export const findingText = ({ code, message, invalidates }: Finding, where: string, flags: Flag[]): string =>
  `${invalidates ? '!' : '-'} ${wrap(`${code}${where && ` (${where})`}: ${inFlagTerms(message, flags)}`, 2)}`;
