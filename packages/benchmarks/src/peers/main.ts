// Usage: npm run bench -- [--repeats N] [--tools NAME,...] [TRIAL...]
import { parseArgs } from 'node:util';
import { Sheet } from './sheet.js';
import { probe, TOOLS } from './tools.js';
import { TRIALS } from './trials.js';

const { values, positionals } = parseArgs({
  allowPositionals: true,
  options: { repeats: { type: 'string', default: '3' }, tools: { type: 'string', default: '' } },
});
const say = (text: string): boolean => process.stdout.write(`${text}\n`);
const unknown = positionals.find((name) => !(name in TRIALS));
if (unknown) throw new Error(`There is no trial "${unknown}". Choose from ${Object.keys(TRIALS).join(', ')}.`);
// The tools run in process groups of their own, which only an orderly exit ends.
process.once('SIGINT', () => process.exit(130));

const wanted = values.tools.toLowerCase().split(',');
const tools = TOOLS.filter(({ name }) => wanted.some((part) => name.toLowerCase().includes(part))).filter((tool) => {
  const found = probe(tool);
  say(`${tool.name}: ${'version' in found ? found.version : `left out, since ${found.problem}`}`);
  return 'version' in found;
});
for (const name of positionals.length > 0 ? positionals : Object.keys(TRIALS)) {
  const sheet = new Sheet();
  await TRIALS[name]?.({ tools, repeats: Number(values.repeats), sheet });
  say(`\n${name}\n\n${sheet}`);
}
