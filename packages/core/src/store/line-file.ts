import { type FileHandle, open } from 'node:fs/promises';

const MAX_BUFFERED_CHARACTERS = 64 * 1024;

/** A file that lines are added to without blocking the thread. After a failed write it keeps the error and drops the rest. */
export class LineFile {
  error: unknown;
  readonly #handle: FileHandle;
  #buffered = '';
  #written: Promise<void> = Promise.resolve();

  private constructor(handle: FileHandle) {
    this.#handle = handle;
  }

  /** Rejects if the file exists. */
  static async create(path: string): Promise<LineFile> {
    return new LineFile(await open(path, 'wx'));
  }

  add(line: string): void {
    this.#buffered += `${line}\n`;
    if (this.#buffered.length > MAX_BUFFERED_CHARACTERS) void this.flush();
  }

  flush(): Promise<void> {
    const text = this.#buffered;
    this.#buffered = '';
    if (text) this.#then(() => this.#handle.writeFile(text));
    return this.#written;
  }

  async close(): Promise<void> {
    await this.flush();
    await this.#handle.close().catch((error) => {
      this.error ??= error;
    });
  }

  #then(write: () => Promise<void>): void {
    this.#written = this.#written
      .then(() => (this.error ? undefined : write()))
      .catch((error) => {
        this.error = error;
      });
  }
}
