import type { Command, Flag } from './command.js';

const NOT_SPLIT =
  'Only a single run (direct, mix or kv) can be split or timed: shards do not talk to each other, so they could not agree on what a series of runs sends next, or when.';
const NOT_INTERACTIVE =
  'There is no interactive mode: bench-cli sweep --request-rate 1,2,4 tries several loads, and bench-cli search finds the highest that meets an SLO.';

/** What to use in place of a flag that a command does not have. */
const ADVICE: [flags: RegExp, advice: string][] = [
  [/^(s|smoke)$/, 'To send one request, use bench-cli smoke.'],
  [/^(i|interactive|client|cmd|status-interval)$/, NOT_INTERACTIVE],
  [/^log-failures$/, 'Failures are always reported by reason, and each is in records.jsonl.'],
  [/^(shard|start-at)$/, NOT_SPLIT],
];

/** Other tools' names, which look too little like ours to be guessed. */
const OUR_NAMES = new Map([
  ['save-dir', 'output-dir'],
  ['num-workers', 'workers'],
  ['num-prompts', 'num-sessions'],
  ['num-requests', 'num-sessions'],
  ['random-input-len', 'isl'],
  ['random-output-len', 'osl'],
  ['max-tokens', 'osl'],
  ['qps', 'request-rate'],
  ['host', 'base-url'],
  ['port', 'base-url'],
]);

const pairsOf = (name: string): string[] => [...`^${name}`].map((_, at) => `^${name}$`.slice(at, at + 2));

/** The name that a word was probably meant to be: the one that shares most of its letter pairs. */
function closestTo(word: string, names: string[]): string | undefined {
  const pairs = pairsOf(word.toLowerCase());
  const likeness = (name: string): number =>
    (2 * pairsOf(name).filter((pair) => pairs.includes(pair)).length) / (name.length + 1 + pairs.length);
  return names.filter((name) => likeness(name) >= 0.4).sort((a, b) => likeness(b) - likeness(a))[0];
}

const adviceOn = (names: string[]): string | undefined =>
  ADVICE.find(([flags]) => names.some((name) => flags.test(name)))?.[1];

export const nameOf = ({ usage }: Command): string => usage.split(' ')[0] ?? '';

/** The complaint about a command line that names no command of ours. */
export function missingCommandText(argv: string[], commands: Command[]): string {
  const [first = '-'] = argv;
  const names = commands.map(nameOf);
  const list = `The commands are ${names.join(', ')}.`;
  if (!first.startsWith('-')) {
    const meant = closestTo(first, names);
    return `There is no command ${first}. ${meant ? `Did you mean ${meant}?` : list}`;
  }
  const advice = adviceOn(argv.flatMap((word) => /^--?([\w-]+)/.exec(word)?.[1] ?? []));
  return `Name a command first. ${advice ?? (argv.length > 0 ? 'To send load, use bench-cli direct with those flags.' : list)}`;
}

/** The parser's complaint about a command's arguments, in a user's terms and with the likely fix. */
export function withHint(complaint: string, command: Command, flags: Flag[]): string {
  if (complaint.startsWith('Not enough non-option')) return `Name the saved results: bench-cli ${command.usage}.`;
  const unknown = /^Unknown arguments?: (.*)/s.exec(complaint)?.[1]?.split(', ') ?? [];
  const [first = ''] = unknown;
  const names = flags.map(({ name }) => name);
  const known = /^https?:/.test(first) ? 'base-url' : OUR_NAMES.get(first);
  const meant = known && names.includes(known) ? known : first && closestTo(first, names);
  const hint = adviceOn(unknown) ?? (meant && `Did you mean --${meant}?`);
  return [complaint.replace(/[^.?]$/, '$&.'), hint].filter(Boolean).join(' ');
}
