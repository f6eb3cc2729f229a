// Saved results of every kind, made by the real commands on simulated servers.

import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { runBenchmark } from '../../../dist/core/src/public.js';
import { runCli } from '../../cli/test/support.js';
import { tempDir } from '../../core/test/support/resources.js';
import { setUp, TWO_RUNS } from '../../experiments/test/gpustack/setup.js';
import { startSimulator } from '../../simulator/src/index.js';

export const HOSTILE = `=1+1</script><script>window.pwned=1</script><img src=x onerror="window.pwned=1"><!-- | [a](b) \`c\` @d $& '`;

export const readJson = (...path: string[]) => JSON.parse(readFileSync(join(...path), 'utf8'));

export async function savedRun(options = {}, server = {}, outputDir = join(tempDir(), 'run')) {
  const simulator = await startSimulator({ ttftMs: 3, itlMs: 1, ...server });
  const summary = await runBenchmark({
    workload: { isl: 400, osl: 6, numTurns: 3 },
    load: { concurrency: 4, numSessions: 12 },
    slo: { ttft: 5000, tpot: 500 },
    ...options,
    endpoint: { baseUrl: simulator.url, ...options.endpoint },
    outputDir,
  }).finally(() => simulator.close());
  return { folder: outputDir, summary };
}

export const failedRun = () =>
  savedRun({ load: { concurrency: 4, numSessions: 4, warmUp: 0 } }, { faults: [{ kind: 'http-status', status: 500 }] });

/** As a kill leaves it: no summary, no closing line, and half a record. */
export async function killedRun() {
  const { folder } = await savedRun();
  rmSync(join(folder, 'summary.json'));
  edit(join(folder, 'timeline.jsonl'), (text) => text.replace(/.*"closed".*\n/, ''));
  edit(join(folder, 'records.jsonl'), (text) => text.slice(0, text.length * 0.7));
  return folder;
}

export function edit(path: string, change: (text: string) => string) {
  writeFileSync(path, change(readFileSync(path, 'utf8')));
}

async function savedBy(commandLine: string, ...more: string[]) {
  const folder = join(tempDir(), 'results');
  const { code, stderr } = await runCli([...commandLine.split(' '), '--simulate', '--output-dir', folder, ...more]);
  if (code === 2) throw new Error(stderr);
  return folder;
}

export const savedSweep = (...more: string[]) =>
  savedBy('sweep --concurrency 1,2,4 --repeats 2 --num-sessions 4 --warm-up 0 --osl 3 --slo ttft=60', ...more);

export const savedSearch = (...more: string[]) =>
  savedBy('search --request-rate 20 --max-load 40 --max-probes 3 --duration 0.5 --osl 3 --slo ttft=5000', ...more);

export function savedSpecSweep() {
  const dataset = join(tempDir(), 'questions.jsonl');
  writeFileSync(dataset, '{"question": "one"}\n{"question": "two"}\n');
  return savedBy('spec-sweep --num-samples 2 --concurrencies 1,2 --max-new-tokens 8', '--workloads', dataset);
}

export async function savedGpustack(runs = TWO_RUNS) {
  const { run, options } = await setUp({ config: { runs } });
  await run({ requestRates: [1, 4] });
  return options.outputDir;
}
