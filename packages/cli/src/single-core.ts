import { readdirSync } from 'node:fs';
import { availableParallelism, getPriority, setPriority } from 'node:os';

const LOWEST_PRIORITY = 19;
/** Not lower, since a garbage collection may have to wait for one of these threads. */
const PRIORITY_STEPS = 12;

/**
 * On one core, V8's compiler threads take it for milliseconds at a time, and tokens wait that long for their
 * stamp. Linux lets them be made to wait instead. The library leaves this alone, since the process is its caller's.
 */
export function favourMainThread(): void {
  if (process.platform !== 'linux' || availableParallelism() > 1) return;
  try {
    const priority = Math.min(LOWEST_PRIORITY, getPriority() + PRIORITY_STEPS);
    for (const thread of readdirSync('/proc/self/task'))
      if (Number(thread) !== process.pid) setPriority(Number(thread), priority);
  } catch {
    // A sandbox may forbid it. The verdict still shows any delay.
  }
}
