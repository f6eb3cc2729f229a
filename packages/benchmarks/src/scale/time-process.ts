import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { text } from 'node:stream/consumers';

const TELL_USAGE = new URL('./tell-usage.js', import.meta.url).href;
/** A run may be invalid on a busy machine, which takes nothing from its work. */
const PASSED_OR_INVALID = [0, 3];

export interface Cost {
  seconds: number;
  cpuSeconds: number;
  peakMb: number;
}

/**
 * Runs Node in a process of its own, so that the peak memory is that job's alone.
 * With `use`, the process is a server that prints its URL, and it is interrupted afterwards.
 */
export async function timeProcess(args: string[], use?: (url: string) => Promise<unknown>): Promise<Cost> {
  const startMs = performance.now();
  const child = spawn(process.execPath, ['--import', TELL_USAGE, ...args]);
  const ended = Promise.all([once(child, 'close'), text(child.stderr)]);
  const printed = await Promise.race([once(child.stdout, 'data'), ended.then(() => undefined)]);
  if (use && printed) await use(String(printed[0]).trim()).finally(() => child.kill('SIGINT'));
  const [[exitCode], stderr] = await ended;
  const seconds = (performance.now() - startMs) / 1000;
  if (!PASSED_OR_INVALID.includes(exitCode)) throw new Error(`${args.join(' ')} exited with ${exitCode}:\n${stderr}`);
  return { seconds, ...JSON.parse(stderr.split('\n').at(-1) as string) };
}
