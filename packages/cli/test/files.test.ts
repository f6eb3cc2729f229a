import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { tempDir } from '../../core/test/support/resources.js';
import { runCli } from './support.js';

const config = (name) => ['--config', fileURLToPath(new URL(`../../../bench-configs/${name}.yaml`, import.meta.url))];

function folderWith(name, content) {
  const cwd = tempDir();
  writeFileSync(join(cwd, name), content);
  return { cwd };
}

async function summaryOf(args, options = {}) {
  const { code, stdout, stderr } = await runCli(['direct', '--simulate', '--json', ...args], options);
  expect([0, 3], stderr).toContain(code);
  return JSON.parse(stdout);
}

test('the dataset plan makes one pass over its sample, from any folder', async () => {
  expect((await summaryOf(config('dataset'))).requests).toMatchObject({ conversations: 6, succeeded: 10 });
});

test('the trace plan replays its sample', async () => {
  const { requests, tokens } = await summaryOf(config('trace'));
  expect([requests.succeeded, tokens.input, tokens.output]).toEqual([10, 15_600, 375]);
});

test("--trace replaces a plan's file and keeps its other options", async () => {
  const rows = [0, 1, 2, 3].map((second) => `2024-05-10 00:00:0${second},${10 + second},2\n`);
  const folder = folderWith('a.csv', `TIMESTAMP,ContextTokens,GeneratedTokens\n${rows.join('')}`);
  const window = ['--trace-from', '1', '--trace-to', '3'];
  const { plan, tokens } = await summaryOf([...config('trace'), '--trace', 'a.csv', ...window], folder);
  expect([plan.workload.speed, tokens.input]).toEqual([2, 11 + 12]);
});

test.each([
  [['--dataset', 'a.jsonl', '--concurrency', '1'], 'a.jsonl, line 2: the row is not valid JSON'],
  [['--trace', 'a.jsonl'], 'a.jsonl, line 1: the row has no input length'],
  [['--dataset', 'a.jsonl', '--speed', '2'], '--speed is not an option of this kind of workload'],
])('%j exits 2', async (args, message) => {
  const { code, stderr } = await runCli(
    ['direct', '--simulate', ...args],
    folderWith('a.jsonl', '{"prompt":"a"}\n{a}\n'),
  );
  expect(stderr).toContain(message);
  expect(code).toBe(2);
});

test('a simulator asked to cache more of a trace than it can exits 2', async () => {
  const folder = folderWith('plan.yaml', 'simulator: { cacheTokens: 200000000 }\nworkload: { trace: a.csv }');
  const { code, stderr } = await runCli(['direct', '--simulate', '--config', 'plan.yaml'], folder);
  expect(stderr).toMatch(/^bench-cli: `simulator.cacheTokens`: the cache holds at most/);
  expect(code).toBe(2);
});
