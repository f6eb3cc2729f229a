import { execFile } from 'node:child_process';
import { existsSync, mkdirSync, readdirSync, readFileSync, symlinkSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test, vi } from 'vitest';
import { tempDir } from '../../core/test/support/resources.js';
import { simulated } from '../../core/test/support/socket-run.js';
import { COMMANDS } from '../src/commands/index.js';
import { main } from '../src/main.js';
import { capture, runCli } from './support.js';

const URL_IN_DOCS = 'http://127.0.0.1:8000';
const root = fileURLToPath(new URL('../../..', import.meta.url));
const manual = readdirSync(join(root, 'docs')).filter((name) => name.endsWith('.md'));
const pages = ['README.md', 'CONTRIBUTING.md', 'CHANGELOG.md', ...manual.map((name) => `docs/${name}`)];
const read = (page: string) => readFileSync(join(root, page), 'utf8');
const proseOf = (page: string) => read(page).replace(/^```.*?^```/gms, '');
const blocksOf = (page: string, language: string) =>
  [...read(page).matchAll(new RegExp(`^\`\`\`${language}\n(.*?)^\`\`\``, 'gms'))].map(([, code]) => code);
const linesOf = (page: string) =>
  blocksOf(page, 'sh').flatMap((code) =>
    [...code.replaceAll('\\\n', '').matchAll(/^(?:npx )?bench-cli ([^#\n]+)/gm)].map(([, line]) => line.trim()),
  );
const wordsOf = (line: string) => line.match(/'[^']*'|"[^"]*"|\S+/g).map((word) => word.replace(/^['"]|['"]$/g, ''));
const examples = COMMANDS.flatMap((command) => command.examples.map(([line]) => line));

test('every command line in the docs and in --help parses', async () => {
  const stderr = capture('stderr');
  const runs = COMMANDS.map((command) => vi.spyOn(command, 'run').mockResolvedValue(0));
  const lines = [...pages.flatMap(linesOf), ...examples].filter((line) => line !== '--help');
  for (const line of lines) expect([line, await main(wordsOf(line)), stderr()]).toEqual([line, 0, '']);
  for (const run of runs) run.mockRestore();
  expect(lines.length).toBeGreaterThan(50);
});

test.each(pages)('%s mentions only real commands, with their own flags', async (page) => {
  for (const [mention, name, rest] of proseOf(page).matchAll(/`bench-cli ([a-z][a-z-]*)([^`]*)`/g)) {
    const command = COMMANDS.find(({ usage }) => usage.split(' ')[0] === name);
    expect(command, mention).toBeDefined();
    const flags = Object.values(typeof command.flags === 'function' ? await command.flags() : command.flags).flat();
    const known = ['help', ...flags.flatMap((flag) => [flag.name, flag.alias])];
    for (const [, flag] of rest.matchAll(/ --(?:no-)?([\w-]+)/g)) expect(known, mention).toContain(flag);
  }
});

test('links and anchors resolve', () => {
  const anchorsOf = (page: string) =>
    [...proseOf(page).matchAll(/^#+ (.+)/gm)].map(([, heading]) =>
      heading
        .toLowerCase()
        .replace(/[^\w -]/g, '')
        .replaceAll(' ', '-'),
    );
  const broken = pages.flatMap((page) =>
    [...proseOf(page).matchAll(/\]\((?!https?:)([^)#]*)#?([^)]*)\)/g)].flatMap(([link, file, anchor]) => {
      const target = file ? join(dirname(page), file) : page;
      return existsSync(join(root, target)) && (!anchor || anchorsOf(target).includes(anchor)) ? [] : `${page} ${link}`;
    }),
  );
  expect(broken).toEqual([]);
});

/** The last of a repeated flag counts, so these shorten an example. */
const SHORTER = {
  direct: '--duration 0.3 --osl 4',
  sweep: '--duration 0.3 --osl 4 --repeats 1',
  search: '--duration 0.5 --osl 4 --request-rate 10 --max-probes 1',
};

test.each(['README.md', 'docs/getting-started.md'])('the commands of %s run, in order', async (page) => {
  const { simulator } = await simulated();
  const cwd = tempDir();
  expect(linesOf(page).length).toBeGreaterThan(5);
  for (const line of linesOf(page)) {
    const words = wordsOf(`${line.replace(URL_IN_DOCS, simulator.url)} ${SHORTER[wordsOf(line)[0]] ?? ''}`);
    const { code, stdout, stderr } = await runCli(words, { cwd });
    // A busy machine may make a verdict invalid, or miss an SLO.
    expect([0, 3, 4], `${line}\n${stdout}${stderr}`).toContain(code);
  }
});

test("the README's program runs", async () => {
  const { simulator } = await simulated();
  const cwd = tempDir();
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(root, join(cwd, 'node_modules/turnpace'), 'junction');
  const args = ['--input-type=module', '-e', blocksOf('README.md', 'js')[0].replace(URL_IN_DOCS, simulator.url)];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd, env: {} });
  expect(stdout).toMatch(/^(passed|invalid|slo-missed) [\d.]+\n$/);
});

test.each(examples.filter((line) => line.includes('bench-configs/')))(
  '%s finds its files from any folder',
  async (line) => {
    const { code, stderr } = await runCli([...wordsOf(line), '--dry-run']);
    expect(code, stderr).toBe(0);
  },
);
