import { readFileSync } from 'node:fs';
import { fileURLToPath } from 'node:url';
import { expect, onTestFinished } from 'vitest';
import type { Summary } from '../../core/src/index.js';
import { type InThreadSimulatorOptions, type SimulatorStats, startSimulator } from '../../simulator/src/index.js';

export const clusterFile = (name: string) =>
  fileURLToPath(new URL(`../../../bench-configs/cluster/${name}`, import.meta.url));

export const readJson = (path: string) => JSON.parse(readFileSync(path, 'utf8'));

export async function quickSimulator(options: InThreadSimulatorOptions = {}) {
  const simulator = await startSimulator({ ttftMs: 20, itlMs: 2, ...options });
  onTestFinished(() => simulator.close());
  return simulator;
}

export function expectServersCounts({ requests, tokens }: Summary, stats: SimulatorStats) {
  expect([requests.sent, requests.succeeded, tokens.input, tokens.output]).toEqual([
    stats.requests,
    stats.completed,
    stats.inputTokens,
    stats.outputTokens,
  ]);
}

interface Container {
  args: string[];
  env: { name: string; value?: string }[];
}

/** A container's arguments and variables as a kubelet gives them, with its volumes under `root`. */
export function podCommand({ args, env }: Container, given: Record<string, string>, root: string) {
  const variables = { ...Object.fromEntries(env.map(({ name, value }) => [name, value])), ...given };
  const expand = (text: string) => text.replace(/\$\((\w+)\)/g, (whole, name) => variables[name] ?? whole);
  return [args.map((text) => expand(text).replace(/(?<=^|=)\//, `${root}/`)), { env: variables }] as const;
}
