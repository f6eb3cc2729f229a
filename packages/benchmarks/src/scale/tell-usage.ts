// Preloaded into each timed process. Its last line on standard error is what it used.
import { existsSync, readFileSync, writeSync } from 'node:fs';
import { isMainThread } from 'node:worker_threads';

const STATUS = '/proc/self/status';

function tellUsage(): void {
  const { userCPUTime, systemCPUTime, maxRSS } = process.resourceUsage();
  // On Linux, maxRSS starts at the size of the parent process.
  const peakKib = existsSync(STATUS) ? Number(/VmHWM:\s*(\d+)/.exec(readFileSync(STATUS, 'utf8'))?.[1]) : maxRSS;
  const usage = { cpuSeconds: (userCPUTime + systemCPUTime) / 1e6, peakMb: (peakKib * 1024) / 1e6 };
  writeSync(process.stderr.fd, `\n${JSON.stringify(usage)}`);
}

if (isMainThread) process.on('exit', tellUsage);
