import { execFile } from 'node:child_process';
import { cpSync, existsSync, mkdirSync, mkdtempSync, readdirSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath, pathToFileURL } from 'node:url';
import { promisify } from 'node:util';
import { afterAll, beforeAll, expect, test } from 'vitest';

const ROOT = fileURLToPath(new URL('../../../..', import.meta.url));
const TIMEOUT_MS = 600_000;
const scratch = mkdtempSync(join(tmpdir(), 'turnpace-install-'));
const source = join(scratch, 'source');
const tool = (name: string) => join(ROOT, 'node_modules/.bin', name);
const run = async (cwd: string, file: string, ...args: string[]) =>
  promisify(execFile)(file, args, { cwd }).then(
    ({ stdout }) => stdout,
    (error) => Promise.reject(new Error(error.message + error.stdout)),
  );
let tarball = '';

const HARNESS = `
import { runRateBenchmark, type Summary } from 'turnpace';
import { startSimulatorThread } from 'turnpace/simulator';

const simulator = await startSimulatorThread({ ttftMs: 1, itlMs: 0 });
const summary: Summary = await runRateBenchmark({
  endpoint: { baseUrl: simulator.url },
  workload: { isl: 100, osl: 4, numTurns: 2 },
  load: { requestRate: 50, numSessions: 3 },
  workers: 2,
});
await simulator.close();
console.log(summary.requests.succeeded);
// @ts-expect-error A rate is a number.
export const wrong = () => runRateBenchmark({ load: { requestRate: 'fast' } });
`;

// A repository of the working tree's files, so that nothing built here, or left out of git, can help an install.
beforeAll(async () => {
  const files = (await run(ROOT, 'git', 'ls-files', '-z', '--cached', '--others', '--exclude-standard')).split('\0');
  for (const file of files) if (file && existsSync(join(ROOT, file))) cpSync(join(ROOT, file), join(source, file));
  await run(source, 'git', 'init', '-q');
  await run(source, 'git', 'add', '-A');
  await run(source, 'git', '-c', 'user.name=test', '-c', 'user.email=test@example.com', 'commit', '-qm', 'Test');
  await run(source, 'npm', 'ci', '--prefer-offline', '--no-audit');
  await run(source, 'npm', 'pack', '--pack-destination', scratch);
  tarball = join(scratch, readdirSync(scratch).find((name) => name.endsWith('.tgz')) as string);
}, TIMEOUT_MS);
afterAll(() => rmSync(scratch, { recursive: true, force: true }));

test('publint finds no fault in the tarball', async () => {
  expect(await run(scratch, tool('publint'), 'run', tarball, '--strict')).not.toMatch(/Errors:/);
});

test.each(['tarball', 'git'])(
  'installed from a %s, the command, the imports and the types work',
  { timeout: TIMEOUT_MS },
  async (kind) => {
    const app = join(scratch, kind);
    mkdirSync(app);
    writeFileSync(join(app, 'package.json'), '{ "private": true, "type": "module" }');
    const from = kind === 'git' ? `git+${pathToFileURL(source)}` : tarball;
    await run(app, 'npm', 'install', '--prefer-offline', '--no-audit', from, '@types/node@26');

    const smoke = await run(app, join(app, 'node_modules/.bin/bench-cli'), 'smoke', '--simulate');
    expect(JSON.parse(smoke).output_tokens).toBe(256);

    const { exports } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
    const entries = Object.keys(exports).filter((entry) => !entry.endsWith('.json'));
    writeFileSync(
      join(app, 'harness.ts'),
      entries.map((entry) => `import 'turnpace${entry.slice(1)}';\n`).join('') + HARNESS,
    );
    await run(
      app,
      tool('tsc'),
      'harness.ts',
      '--strict',
      '--module',
      'nodenext',
      '--target',
      'es2025',
      '--types',
      'node',
    );
    expect(await run(app, process.execPath, 'harness.js')).toBe('6\n');
    expect(existsSync(join(app, 'node_modules/turnpace/dist/benchmarks'))).toBe(false);
  },
);
