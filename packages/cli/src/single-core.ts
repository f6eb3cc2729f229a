import { readdirSync } from 'node:fs';
import { availableParallelism, getPriority, setPriority } from 'node:os';
import { setFlagsFromString } from 'node:v8';

const LOWEST_PRIORITY = 19;

/**
 * On one core, V8's compiler threads take it for milliseconds at a time, and tokens wait that long for their
 * stamp. Linux lets them be made to wait instead. The library leaves this alone, since the process is its caller's.
 */
export function favourMainThread(): void {
  if (process.platform !== 'linux' || availableParallelism() > 1) return;
  // A collection must not wait for a thread that has become last in line.
  for (const flag of ['parallel-scavenge', 'parallel-marking', 'parallel-compaction', 'parallel-pointer-update']) {
    setFlagsFromString(`--no-${flag}`);
  }
  try {
    const priority = Math.min(LOWEST_PRIORITY, getPriority() + LOWEST_PRIORITY);
    for (const thread of readdirSync('/proc/self/task'))
      if (Number(thread) !== process.pid) setPriority(Number(thread), priority);
  } catch {
    // A sandbox may forbid it. The verdict still shows any delay.
  }
}
