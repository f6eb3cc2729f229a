import type { TraceRow } from './trace-rows.js';

const RUN_ROWS = 8192;
const MAX_RUN_IDS = 2 ** 18;
const MAX_NUMBER_BYTES = 8;

/** A place in one run. Plain data, so that a copy can read on from the same row. */
interface Cursor {
  bytes: Uint8Array;
  at: number;
  /** The order of the run in the file, which keeps rows of equal time in file order. */
  run: number;
  /** The time of the next row, already read. */
  timeMicros: number;
  highestId: number;
}

/**
 * Each number takes seven bits a byte. Times are gaps. Ids are stretches that count up by one, each starting at a
 * distance from the highest id so far, which is how Mooncake numbers its new blocks.
 */
function packRun(rows: TraceRow[], ids: number): Uint8Array {
  const bytes = Buffer.allocUnsafe((4 * rows.length + 2 * ids) * MAX_NUMBER_BYTES);
  let end = 0;
  const put = (number: number): void => {
    let rest = number;
    for (; rest >= 128; rest = Math.floor(rest / 128)) bytes[end++] = (rest & 127) | 128;
    bytes[end++] = rest;
  };
  let lastMicros = rows[0]?.timeMicros ?? 0;
  let highestId = 0;
  for (const { timeMicros, inputTokens, outputTokens, blockIds } of rows) {
    put(timeMicros - lastMicros);
    put(inputTokens);
    put(outputTokens);
    for (let at = 0, length = 1; at < blockIds.length; at += length) {
      const first = blockIds[at] as number;
      for (length = 1; blockIds[at + length] === first + length; ) length++;
      put(length);
      put(2 * Math.abs(first - highestId) + (first < highestId ? 1 : 0));
      highestId = Math.max(highestId, first + length - 1);
    }
    put(0);
    lastMicros = timeMicros;
  }
  return new Uint8Array(bytes.subarray(0, end));
}

function takeNumber(cursor: Cursor): number {
  for (let number = 0, scale = 1; ; scale *= 128) {
    const byte = cursor.bytes[cursor.at++] as number;
    number += (byte & 127) * scale;
    if (byte < 128) return number;
  }
}

function takeRow(cursor: Cursor): TraceRow {
  const { timeMicros } = cursor;
  const inputTokens = takeNumber(cursor);
  const outputTokens = takeNumber(cursor);
  const blockIds: number[] = [];
  for (let length = takeNumber(cursor); length > 0; length = takeNumber(cursor)) {
    const signed = takeNumber(cursor);
    const first = cursor.highestId + (signed % 2 ? (1 - signed) / 2 : signed / 2);
    for (let id = first; id < first + length; id++) blockIds.push(id);
    cursor.highestId = Math.max(cursor.highestId, first + length - 1);
  }
  cursor.timeMicros += cursor.at < cursor.bytes.length ? takeNumber(cursor) : Number.POSITIVE_INFINITY;
  return { timeMicros, inputTokens, outputTokens, blockIds };
}

const compare = (a: Cursor, b: Cursor): number => a.timeMicros - b.timeMicros || a.run - b.run;

/** Moves the top of a binary heap down to its place. The queue libraries have no tie-break, which file order needs. */
function sink(heap: Cursor[]): void {
  const moved = heap[0] as Cursor;
  let at = 0;
  for (let child = 1; child < heap.length; child = 2 * at + 1) {
    const right = heap[child + 1];
    if (right && compare(right, heap[child] as Cursor) < 0) child++;
    if (compare(moved, heap[child] as Cursor) < 0) break;
    heap[at] = heap[child] as Cursor;
    at = child;
  }
  heap[at] = moved;
}

/** The rows of a trace in a few bytes each: sorted runs, merged as they are read. Any order of rows costs the same. */
export class SortedTrace {
  packedBytes = 0;
  firstMicros = Number.POSITIVE_INFINITY;
  lastMicros = Number.NEGATIVE_INFINITY;
  /** Rows that the file has after a later one. */
  lateRows = 0;
  readonly #runs: Cursor[] = [];
  #pending: TraceRow[] = [];
  #pendingIds = 0;

  add(row: TraceRow): void {
    if (row.timeMicros < this.lastMicros) this.lateRows++;
    else this.lastMicros = row.timeMicros;
    this.firstMicros = Math.min(this.firstMicros, row.timeMicros);
    this.#pendingIds += row.blockIds.length;
    if (this.#pending.push(row) === RUN_ROWS || this.#pendingIds >= MAX_RUN_IDS) this.#closeRun();
  }

  /** Finds the window's start, once. The function that it returns reads the window in time order, at no further cost. */
  window(fromMicros: number, toMicros: number): () => Generator<TraceRow> {
    this.#closeRun();
    const starts = this.#runs.map((run) => ({ ...run }));
    for (const cursor of starts) while (cursor.timeMicros < fromMicros) takeRow(cursor);
    const inWindow = starts.filter(({ timeMicros }) => timeMicros < toMicros).sort(compare);
    return function* () {
      const heap = inWindow.map((cursor) => ({ ...cursor }));
      for (let next = heap[0]; next && next.timeMicros < toMicros; next = heap[0]) {
        yield takeRow(next);
        sink(heap);
      }
    };
  }

  #closeRun(): void {
    const rows = this.#pending.sort((a, b) => a.timeMicros - b.timeMicros);
    if (!rows[0]) return;
    const bytes = packRun(rows, this.#pendingIds);
    // Reading starts after the first row's gap, which is zero.
    this.#runs.push({ bytes, at: 1, run: this.#runs.length, timeMicros: rows[0].timeMicros, highestId: 0 });
    this.packedBytes += bytes.length;
    this.#pending = [];
    this.#pendingIds = 0;
  }
}
