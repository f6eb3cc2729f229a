import { closeSync, openSync, readSync } from 'node:fs';

/** How long this thread has been ready to run without a core. Only Linux tells; elsewhere it stays 0. */
export class CoreWait {
  readonly #buffer = Buffer.alloc(96);
  #file: number | undefined;
  #totalMs = 0;

  constructor() {
    try {
      this.#file = openSync('/proc/thread-self/schedstat', 'r');
    } catch {
      this.#file = undefined;
    }
    this.takeMs();
  }

  /** Since the last call. */
  takeMs(): number {
    if (this.#file === undefined) return 0;
    // Time on a core, then time waiting for one, in nanoseconds.
    const text = this.#buffer.toString('latin1', 0, readSync(this.#file, this.#buffer, 0, this.#buffer.length, 0));
    const earlierMs = this.#totalMs;
    this.#totalMs = Number(text.split(' ')[1]) / 1e6 || 0;
    return this.#totalMs - earlierMs;
  }

  close(): void {
    if (this.#file !== undefined) closeSync(this.#file);
    this.#file = undefined;
  }
}
