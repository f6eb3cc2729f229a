import type { TraceRow } from './trace-rows.js';

const RUN_ROWS = 8192;
const MAX_RUN_NUMBERS = 2 ** 18;
const MAX_NUMBER_BYTES = 8;
/** A row that waits to be packed is its time, its two lengths, its count of ids, and those ids. */
const IDS_AT = 4;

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
function packRun(numbers: Float64Array, rowStarts: number[]): Uint8Array {
  const numberAt = (at: number): number => numbers[at] as number;
  const bytes = Buffer.allocUnsafe(2 * numbers.length * MAX_NUMBER_BYTES);
  let end = 0;
  const put = (number: number): void => {
    let rest = number;
    for (; rest >= 128; rest = Math.floor(rest / 128)) bytes[end++] = (rest & 127) | 128;
    bytes[end++] = rest;
  };
  let lastMicros = numberAt(rowStarts[0] as number);
  let highestId = 0;
  for (const start of rowStarts) {
    put(numberAt(start) - lastMicros);
    put(numberAt(start + 1));
    put(numberAt(start + 2));
    const idsEnd = start + IDS_AT + numberAt(start + 3);
    for (let at = start + IDS_AT, length = 1; at < idsEnd; at += length) {
      const first = numberAt(at);
      for (length = 1; at + length < idsEnd && numberAt(at + length) === first + length;) length++;
      put(length);
      put(2 * Math.abs(first - highestId) + (first < highestId ? 1 : 0));
      highestId = Math.max(highestId, first + length - 1);
    }
    put(0);
    lastMicros = numberAt(start);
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
  /** As objects, waiting rows would outlive the young generation, and pile up as garbage in the old one. */
  #pending = new Float64Array(MAX_RUN_NUMBERS);
  #pendingLength = 0;
  #rowStarts: number[] = [];

  add(row: TraceRow): void {
    if (row.timeMicros < this.lastMicros) this.lateRows++;
    else this.lastMicros = row.timeMicros;
    this.firstMicros = Math.min(this.firstMicros, row.timeMicros);
    const { blockIds } = row;
    const length = IDS_AT + blockIds.length;
    if (this.#rowStarts.length === RUN_ROWS || this.#pendingLength + length > this.#pending.length) this.#closeRun();
    if (length > this.#pending.length) this.#pending = new Float64Array(length);
    const pending = this.#pending;
    let end = this.#pendingLength;
    this.#rowStarts.push(end);
    pending[end++] = row.timeMicros;
    pending[end++] = row.inputTokens;
    pending[end++] = row.outputTokens;
    pending[end++] = blockIds.length;
    for (const id of blockIds) pending[end++] = id;
    this.#pendingLength = end;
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
    const pending = this.#pending.subarray(0, this.#pendingLength);
    const starts = this.#rowStarts.sort((a, b) => (pending[a] as number) - (pending[b] as number));
    if (starts[0] === undefined) return;
    const bytes = packRun(pending, starts);
    // Reading starts after the first row's gap, which is zero.
    this.#runs.push({ bytes, at: 1, run: this.#runs.length, timeMicros: pending[starts[0]] as number, highestId: 0 });
    this.packedBytes += bytes.length;
    this.#rowStarts = [];
    this.#pendingLength = 0;
  }
}
