import { setImmediate as nextLoopTurn } from 'node:timers/promises';
import { PlanError } from '../errors.js';
import { csvRows } from './csv-rows.js';
import { cannotRead, type InputFile, textOf } from './input-file.js';
import { jsonRows } from './json-rows.js';
import { lineRows } from './line-rows.js';
import { BrokenRow, type Fields, type Layout, type OnRow, type RowParser } from './row.js';

/** Tens of microseconds of JSON, and one or two hundred of quoted CSV or of very short rows. */
const GENTLE_SLICE_CHARS = 4096;

export interface ReadOptions {
  /** Gives way to the event loop after each small slice, for reading while replies are being timed. */
  gently?: boolean;
  signal?: AbortSignal;
}

export interface Batch<Row> {
  rows: Row[];
  /** How much of the file has been read so far, unzipped. */
  charsRead: number;
}

function parserFor(path: string, head: string, layout: Layout, onRow: OnRow): RowParser {
  const [, extension = ''] = /\.(\w+?)(?:\.gz)?$/.exec(path.toLowerCase()) ?? [];
  const looksLikeJson = /^\s*(\{\s*"|\[\s*[{"]|$)/.test(head);
  if (looksLikeJson || /^(jsonl?|ndjson)$/.test(extension)) return jsonRows(layout, onRow);
  if (extension === 'txt' && layout.bareColumn) return lineRows(layout.bareColumn, onRow);
  return csvRows(head, layout, onRow);
}

/** Parses a text file in steps, and yields the length of each. */
async function* textRows(file: InputFile, layout: Layout, onRow: OnRow, gently: boolean): AsyncGenerator<number> {
  let parser: RowParser | undefined;
  for await (const text of textOf(file)) {
    parser ??= parserFor(file.path, text, layout, onRow);
    const step = gently ? GENTLE_SLICE_CHARS : text.length;
    for (let at = 0; at < text.length; at += step) {
      if (gently) await nextLoopTurn();
      await parser.feed(text.slice(at, at + step));
      yield Math.min(step, text.length - at);
    }
  }
  await parser?.end();
  yield 0;
}

/**
 * Reads the rows of a JSON, JSON Lines, CSV, text or Parquet file, gzipped or not, in file order.
 * `convert` throws `BrokenRow` to refuse a row, which ends in a `PlanError` that names the file and the line.
 */
export async function* readRows<Row>(
  file: InputFile,
  layout: Layout,
  convert: (fields: Fields, place: () => string) => Row,
  { gently = false, signal }: ReadOptions = {},
): AsyncGenerator<Batch<Row>> {
  let rows: Row[] = [];
  let line = 0;
  let converted = 0;
  let earlierOnLine = 0;
  let charsRead = 0;
  const placeOf = (at: number): string => {
    if (file.isParquet) return `row ${at}`;
    // A minified array is all one line.
    return at === line && earlierOnLine > 0 ? `line ${at}, row ${converted + 1}` : `line ${at}`;
  };
  const place = (): string => placeOf(line);
  const onRow: OnRow = (fields, rowLine) => {
    if (rowLine !== line) earlierOnLine = 0;
    line = rowLine;
    rows.push(convert(fields, place));
    converted++;
    earlierOnLine++;
  };
  try {
    const steps = file.isParquet
      ? (await import('./parquet-rows.js')).parquetRows(file, layout, onRow)
      : textRows(file, layout, onRow, gently);
    for await (const chars of steps) {
      signal?.throwIfAborted();
      charsRead += chars;
      yield { rows, charsRead };
      rows = [];
    }
  } catch (error) {
    signal?.throwIfAborted();
    if (error instanceof BrokenRow)
      throw new PlanError(`${file.path}, ${placeOf(error.line ?? line)}: ${error.message}`);
    throw cannotRead(file.path, error);
  }
  if (converted === 0) throw new PlanError(`${file.path} has no rows; expected ${layout.expected}.`);
}
