import FlatQueue from 'flatqueue';

export interface Timers {
  /** Runs the task once `performance.now()` has reached `dueMs`, and never before. */
  at(dueMs: number, task: () => void): void;
  close(): void;
}

const MAX_SLEEP_MS = 60_000;

/** One heap and one Node timer for every stream. Tasks run in order of due time, even when all are late. */
export function createTimers(): Timers {
  const tasks = new FlatQueue<() => void>();
  let timeout: NodeJS.Timeout | undefined;
  let immediate: NodeJS.Immediate | undefined;
  let armedForMs = Infinity;

  function disarm(): void {
    clearTimeout(timeout);
    clearImmediate(immediate);
    // Nothing is earlier than this, so `at` leaves the timer alone.
    armedForMs = -Infinity;
  }

  function arm(): void {
    disarm();
    armedForMs = tasks.peekValue() ?? Infinity;
    if (armedForMs === Infinity) return;
    const waitMs = armedForMs - performance.now();
    if (waitMs <= 0) immediate = setImmediate(runDueTasks);
    else timeout = setTimeout(runDueTasks, Math.min(waitMs, MAX_SLEEP_MS));
  }

  function runDueTasks(): void {
    disarm();
    const nowMs = performance.now();
    while ((tasks.peekValue() ?? Infinity) <= nowMs) tasks.pop()?.();
    arm();
  }

  return {
    at(dueMs, task) {
      tasks.push(task, dueMs);
      if (dueMs < armedForMs) arm();
    },
    close() {
      disarm();
      tasks.clear();
    },
  };
}
