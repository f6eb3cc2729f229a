// Times each command and library entry on a small and a ten-times input:
//   node dist/benchmarks/src/scale/main.js [--inputs FOLDER] [NAME...]
// A name picks the cases that begin with it. --inputs keeps the made-up inputs there, for the next time.
import { existsSync } from 'node:fs';
import { mkdir, mkdtemp, rename, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parseArgs } from 'node:util';
import { print } from '../../../cli/src/terminal.js';
import { figure, runBenchmark } from '../../../core/src/index.js';
import { startSimulatorThread } from '../../../simulator/src/index.js';
import { machineText } from '../machine.js';
import { BIN, CASES, type Case, type Job, loadFor, requireSuccess, SIMULATOR_OPTIONS } from './cases.js';
import { INPUTS } from './inputs.js';
import { type Cost, timeProcess } from './time-process.js';

const CALL = fileURLToPath(new URL('./call.js', import.meta.url));
const MAX_PEAK_MB = 400;
/** Ten times the input may take this many times the CPU, which leaves room for noise but not for a square. */
const MAX_CPU_RATIO = 12;

const { values, positionals } = parseArgs({ options: { inputs: { type: 'string' } }, allowPositionals: true });
const picked = positionals.flatMap((wanted) => {
  const names = Object.keys(CASES).filter((name) => `${name} `.startsWith(`${wanted} `));
  if (names.length === 0) throw new Error(`No case is named ${wanted}. They are: ${Object.keys(CASES).join('; ')}`);
  return names;
});

const scratch = await mkdtemp(join(tmpdir(), 'turnpace-scale-'));
const simulator = await startSimulatorThread(SIMULATOR_OPTIONS);
const outputOf = (name: string, size: number): string => join(scratch, `${size}-${name}.out`);

async function inputOf({ input, after }: Case, size: number): Promise<string> {
  if (after) return costOf(after, size).then(() => outputOf(after, size));
  if (!input) return '';
  const folder = values.inputs ?? scratch;
  const path = join(folder, `${size}-${input}`);
  if (existsSync(path)) return path;
  await mkdir(folder, { recursive: true });
  await rm(`${path}.tmp`, { recursive: true, force: true });
  await INPUTS[input](`${path}.tmp`, size);
  await rename(`${path}.tmp`, path);
  return path;
}

const costs = new Map<string, Cost>();

async function costOf(name: string, size: number): Promise<Cost> {
  const [chosen, output] = [CASES[name] as Case, outputOf(name, size)];
  const known = costs.get(output);
  if (known) return known;
  const job: Job = { size, url: simulator.url, input: await inputOf(chosen, size), output };
  const args = 'command' in chosen ? [BIN, ...chosen.command(job).map(String)] : [CALL, name, JSON.stringify(job)];
  const sendLoad = (url: string): Promise<void> => runBenchmark(loadFor({ ...job, url })).then(requireSuccess);
  const cost = await timeProcess(args, chosen.serves && sendLoad);
  costs.set(output, cost);
  return cost;
}

function missesOf({ maxSeconds = Number.POSITIVE_INFINITY }: Case, small: Cost, large = small): string[] {
  return [
    small.seconds > maxSeconds && `over ${maxSeconds} s`,
    large.peakMb > MAX_PEAK_MB && `over ${MAX_PEAK_MB} MB`,
    large.cpuSeconds > MAX_CPU_RATIO * small.cpuSeconds && 'CPU grows faster than the input',
  ].filter((miss) => miss !== false);
}

const costText = (cost: Cost | undefined): string =>
  cost ? `${cost.seconds.toFixed(2)} / ${cost.cpuSeconds.toFixed(2)} / ${cost.peakMb.toFixed(0)}` : '';

const misses: string[] = [];
try {
  print(`${machineText()}\n`);
  print('| Case | Small input | Wall s / CPU s / peak MB | Ten times |\n|---|---|---|---|');
  for (const name of picked.length > 0 ? picked : Object.keys(CASES)) {
    const chosen = CASES[name] as Case;
    const [size = 1, unit] = chosen.size ?? [];
    const small = await costOf(name, size);
    const large = unit ? await costOf(name, 10 * size) : undefined;
    print(`| ${name} | ${unit ? `${figure(size, 0)} ${unit}` : ''} | ${costText(small)} | ${costText(large)} |`);
    misses.push(...missesOf(chosen, small, large).map((miss) => `${name}: ${miss}`));
  }
} finally {
  await simulator.close();
  await rm(scratch, { recursive: true });
}
print(misses.length > 0 ? `\nMissed: ${misses.join('; ')}` : '\nEvery target was met.');
process.exitCode = misses.length > 0 ? 1 : 0;
