import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { mkdtemp, readFile, rm } from 'node:fs/promises';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { coreListsFor } from './cores.js';
import type { Job, Reported, Tool } from './tools.js';
import { type Pace, type Truth, USUAL_PACE, withYardstick } from './yardstick.js';

export type Work = Omit<Job, 'url'>;

export interface Finished {
  reported: Reported;
  /** User and system time, over the tool's processes. */
  cpuSeconds: number;
  /** Of its largest process. */
  peakMegabytes: number;
}

const LIMIT_MS = 120_000;
const RATE_SETTLING_MS = 2000;
const RATE_WINDOW_MS = 3000;
/** How long a run must last to have a middle. */
export const RATE_RUN_SECONDS = 6;

/** Runs a tool on the client's cores. Undefined if it gave no result, or was stopped by `signal` or the time limit. */
export async function runTool(tool: Tool, job: Job, signal?: AbortSignal): Promise<Finished | undefined> {
  const cwd = await mkdtemp(join(tmpdir(), 'turnpace-bench-'));
  const command = [
    '-f',
    '%U %S %M',
    '-o',
    'usage',
    'taskset',
    '-c',
    coreListsFor(job.cores).client,
    ...tool.command(job).map(String),
  ];
  const child = spawn('time', command, { cwd, stdio: 'ignore', detached: true });
  const endGroup = (): void => {
    try {
      process.kill(-(child.pid as number), 'SIGKILL');
    } catch {
      // It has ended already.
    }
  };
  const timer = setTimeout(endGroup, LIMIT_MS);
  signal?.addEventListener('abort', endGroup);
  process.once('exit', endGroup);
  try {
    await once(child, 'exit');
    const usage = (await readFile(join(cwd, 'usage'), 'utf8')).trim().split('\n').at(-1) ?? '';
    const [user = 0, system = 0, kilobytes = 0] = usage.split(' ').map(Number);
    const reported = tool.read(JSON.parse(await readFile(join(cwd, tool.resultFile), 'utf8')));
    return { reported, cpuSeconds: user + system, peakMegabytes: kilobytes / 1024 };
  } catch {
    if (!signal?.aborted) process.stderr.write(`${tool.name} gave no result: ${tool.command(job).join(' ')}\n`);
    return undefined;
  } finally {
    clearTimeout(timer);
    process.off('exit', endGroup);
    endGroup();
    await rm(cwd, { recursive: true, force: true, maxRetries: 3 });
  }
}

/** A whole run, beside the server's record of it. */
export function runWhole(
  tool: Tool,
  work: Work,
  pace: Pace = USUAL_PACE,
): Promise<(Finished & { truth: Truth }) | undefined> {
  return withYardstick(pace, coreListsFor(work.cores).server, async ({ url, truth }) => {
    const finished = await runTool(tool, { ...work, url });
    return finished && { ...finished, truth: await truth() };
  });
}

/** The server's record of a few seconds in mid-run, since start-up would skew rates and gaps. */
export function runMiddle(tool: Tool, work: Work): Promise<Truth | undefined> {
  return withYardstick(USUAL_PACE, coreListsFor(work.cores).server, async ({ url, truth }) => {
    const stop = new AbortController();
    const ended = runTool(tool, { ...work, url }, stop.signal).finally(() => stop.abort());
    try {
      while (!stop.signal.aborted && (await truth()).requests < 10) await sleep(200);
      await sleep(RATE_SETTLING_MS);
      await truth();
      await sleep(RATE_WINDOW_MS);
      return stop.signal.aborted ? undefined : await truth();
    } finally {
      stop.abort();
      await ended;
    }
  });
}
