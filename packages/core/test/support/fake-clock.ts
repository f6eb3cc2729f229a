import FlatQueue from 'flatqueue';
import type { Clock } from '../../src/runners/clock.js';

/** Time that jumps from task to task. Tasks that are due together run in the order in which they were set. */
export class FakeClock implements Clock {
  readonly #times = new FlatQueue<number>();
  readonly #tasks = new Map<number, (() => void)[]>();
  #nowMs = 0;

  readonly nowMs = () => this.#nowMs;

  at(dueMs: number, task: () => void) {
    const atMs = Math.max(dueMs, this.#nowMs);
    if (this.#tasks.get(atMs)?.push(task)) return;
    this.#tasks.set(atMs, [task]);
    this.#times.push(atMs, atMs);
  }

  near(dueMs: number, task: () => void) {
    this.at(dueMs, task);
  }

  whenFree(task: () => void) {
    this.at(this.#nowMs, task);
  }

  /** Lets time pass inside a task, as when the thread is blocked. */
  stall(ms: number) {
    this.#nowMs += ms;
  }

  /** Runs the tasks of the next moment. */
  step() {
    const atMs = this.#times.pop() as number;
    const tasks = this.#tasks.get(atMs) ?? [];
    this.#tasks.delete(atMs);
    this.#nowMs = Math.max(this.#nowMs, atMs);
    for (const task of tasks) task();
  }
}
