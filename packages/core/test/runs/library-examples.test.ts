import { execFile } from 'node:child_process';
import { mkdirSync, readFileSync, symlinkSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { tempDir } from '../support/resources.js';
import { simulated } from '../support/socket-run.js';

const root = fileURLToPath(new URL('../../../..', import.meta.url));
const examples = [...readFileSync(join(root, 'docs/library.md'), 'utf8').matchAll(/^```js\n(.*?)^```/gms)];
const OUTPUTS = [
  /^TTFT p99 [\d.]+ ms: (passed|invalid|slo-missed)\n/,
  /^Lisbon 0 ok [\d.]+\nLisbon 1 ok [\d.]+\nOsaka 0 ok [\d.]+\nOsaka 1 ok [\d.]+\n$/,
  /^interrupted after [1-9]\d* requests\n$/,
  /^http-404 .*simulated-model/s,
];

test.each(examples.map(([, code], index) => [index, code]))('example %i of the manual runs', async (index, code) => {
  const { simulator } = await simulated();
  const cwd = tempDir();
  mkdirSync(join(cwd, 'node_modules'));
  symlinkSync(root, join(cwd, 'node_modules/turnpace'), 'junction');
  const args = ['--input-type=module', '-e', code.replaceAll('http://127.0.0.1:8000', simulator.url)];
  const { stdout } = await promisify(execFile)(process.execPath, args, { cwd, env: {} });
  expect(examples).toHaveLength(OUTPUTS.length);
  expect(stdout).toMatch(OUTPUTS[index]);
});
