import { spawnSync } from 'node:child_process';
import { fileURLToPath } from 'node:url';

const BIN = fileURLToPath(new URL('../../cli/src/bin.js', import.meta.url));
const TELL_USAGE = 'data:text/javascript,process.on("exit",()=>console.error(JSON.stringify(process.resourceUsage())))';

export interface CliCost {
  seconds: number;
  cpuSeconds: number;
  peakMb: number;
  stdout: string;
}

/** Runs a command line in a process of its own, so that the peak memory is that command's alone. */
export function timeCli(args: string[], allowedExitCodes = [0]): CliCost {
  const startMs = performance.now();
  const command = ['--import', TELL_USAGE, BIN, ...args];
  const { status, stdout, stderr } = spawnSync(process.execPath, command, { encoding: 'utf8' });
  const seconds = (performance.now() - startMs) / 1000;
  if (!allowedExitCodes.includes(status ?? -1)) throw new Error(stderr);
  const usage: NodeJS.ResourceUsage = JSON.parse(stderr.trim().split('\n').at(-1) as string);
  const cpuSeconds = (usage.userCPUTime + usage.systemCPUTime) / 1e6;
  return { seconds, cpuSeconds, peakMb: (usage.maxRSS * 1024) / 1e6, stdout };
}
