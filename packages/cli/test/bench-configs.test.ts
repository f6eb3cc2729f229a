import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test } from 'vitest';
import { main } from '../src/main.js';
import { capture, runCli } from './support.js';

const folder = fileURLToPath(new URL('../../../bench-configs', import.meta.url));
const plans = readdirSync(folder).filter((name) => /\.(yaml|json)$/.test(name));

/** A plan's first line gives its command. JSON has no comments, so there the name begins with it. */
const commandOf = (name: string) =>
  name.endsWith('.json')
    ? name.split('-')[0]
    : (/^# bench-cli (\S+)/.exec(readFileSync(join(folder, name), 'utf8'))?.[1] ?? 'direct');

test.each(plans)('%s is a plan that its command accepts', async (name) => {
  const [stdout, stderr] = [capture('stdout'), capture('stderr')];
  const code = await main([commandOf(name), '--config', join(folder, name), '--dry-run', '--json']);
  expect([code, stderr()]).toEqual([0, '']);
  expect(JSON.parse(stdout()).requests).toBeGreaterThan(0);
});

test('the demo runs on the simulator, and says so', async () => {
  const { code, stdout } = await runCli(['direct', '--config', join(folder, 'demo.yaml'), '--num-sessions', '4']);
  expect([0, 3, 4]).toContain(code);
  expect(stdout).toMatch(/16 succeeded, 0 failed.*- simulated: .*Verdict: /s);
});
