import { replaceFile, toJsonFile } from '../../core/src/index.js';
import type { FolderLock } from './folder-lock.js';

const ALWAYS_SAVED_MB = 1;
/** Many times what a megabyte takes to save, so that saving stays a small share of the work. */
const UNSAVED_SECONDS_PER_MB = 0.2;

/** Saves a growing experiment. Rewriting it after each of many short jobs would cost the square of their number. */
export class Checkpoints {
  readonly #path: string | undefined;
  readonly #experiment: object;
  readonly #lock: FolderLock | undefined;
  #savedMb = 0;
  #unsavedSeconds = 0;

  /** Nothing is written without a path. */
  constructor(path: string | undefined, experiment: object, lock: FolderLock | undefined) {
    this.#path = path;
    this.#experiment = experiment;
    this.#lock = lock;
  }

  async afterJob(durationSeconds: number): Promise<void> {
    this.#unsavedSeconds += durationSeconds;
    if (this.#unsavedSeconds >= (this.#savedMb - ALWAYS_SAVED_MB) * UNSAVED_SECONDS_PER_MB) await this.save();
    else this.#lock?.check();
  }

  async save(): Promise<void> {
    this.#lock?.check();
    if (this.#path === undefined) return;
    const text = toJsonFile(this.#experiment);
    await replaceFile(this.#path, text);
    this.#savedMb = text.length / 1e6;
    this.#unsavedSeconds = 0;
  }
}
