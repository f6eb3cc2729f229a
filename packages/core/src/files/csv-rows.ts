import { finished } from 'node:stream/promises';
import type { Parser } from 'csv-parse';
import { inWholeLines, LINE_BREAK, linesOf } from './line-rows.js';
import {
  BrokenRow,
  type Fields,
  type Layout,
  MAX_ROW_CHARS,
  type OnRow,
  plainName,
  quoted,
  type RowParser,
  rowTooLong,
} from './row.js';

const MAX_LINES_ABOVE_HEADER = 20;
/** The first is in no real file: a table of one column is not split, whatever its text holds. */
const SEPARATORS = ['\x1f', ',', ';', '\t', '|'];

interface Header {
  line: number;
  separator: string;
}

/** The line and separator that give the most known column names. Titles and notes may come before it. */
function findHeader(head: string, { columns, expected }: Layout): Header {
  const lines = head.split(LINE_BREAK, MAX_LINES_ABOVE_HEADER + 1);
  let best = { line: 0, separator: '', known: 0 };
  for (const [at, text] of lines.entries()) {
    if (text.length > 10_000) continue;
    for (const separator of SEPARATORS) {
      const cells = text.split(separator).filter((cell) => cell.length < 40);
      const known = new Set(cells.map(plainName).filter((name) => columns.has(name))).size;
      if (known > best.known) best = { line: at + 1, separator, known };
    }
    // The first line of several named columns is the header: later ones are data, whatever they say.
    if (best.known > 1) break;
  }
  if (best.known > 0) return best;
  throw new BrokenRow(`${quoted(lines[0] || ' ')} is not a header; expected ${expected}.`, 1);
}

/** Empty rows, rules, code fences and a spreadsheet's totals. */
function holdsNoData(cells: string[]): boolean {
  const [first = ''] = cells;
  if (first.length > 12 && first[0] !== '-') return false;
  if (/^(grand )?totals?:?$/i.test(first))
    return cells.length > 1 && !cells.slice(1).some((cell) => /\p{L}/u.test(cell));
  return cells.every((cell) => /^(-*|```)$/.test(cell));
}

function cellReader({ columns }: Layout, onRow: OnRow): (cells: string[], line: number) => void {
  let wanted: { name: string; at: number }[] | undefined;
  let width = 0;
  return (cells, line) => {
    if (!wanted) {
      width = cells.length;
      wanted = cells.map((cell, at) => ({ name: plainName(cell), at })).filter(({ name }) => columns.has(name));
      const twice = wanted.find(({ name }, at, all) => all.findIndex((other) => other.name === name) < at);
      if (twice) throw new BrokenRow(`two columns are named ${quoted(cells[twice.at])}. Rename one.`, line);
      return;
    }
    if (holdsNoData(cells)) return;
    if (cells.length > width && cells.slice(width).some(Boolean)) {
      const advice = 'Put a value that holds the separator in double quotes.';
      throw new BrokenRow(`the row has ${cells.length} cells and the header ${width}. ${advice}`, line);
    }
    const fields: Fields = {};
    for (const { name, at } of wanted) fields[name] = cells[at];
    onRow(fields, line);
  };
}

/** `head` is the start of the text, where the header is looked for. All of the text is still to be fed. */
export function csvRows(head: string, layout: Layout, onRow: OnRow): RowParser {
  const { line: headerLine, separator } = findHeader(head, layout);
  const onCells = cellReader(layout, onRow);
  let line = 1;
  let parser: Parser | undefined;

  const openParser = async (): Promise<Parser> => {
    const { parse } = await import('csv-parse');
    return parse({
      delimiter: separator,
      record_delimiter: ['\r\n', '\n', '\r'],
      trim: true,
      relax_column_count: true,
      max_record_size: MAX_ROW_CHARS,
      on_record(record: string[]) {
        // A line break inside a cell is the same text, whichever system saved it.
        const cells = record.map((cell) => cell.split(LINE_BREAK));
        onCells(
          cells.map((lines) => lines.join('\n')),
          line,
        );
        line += cells.reduce((breaks, lines) => breaks + lines.length - 1, 1);
        return null;
      },
    }).on('error', () => {});
  };

  const explain = (error: Error & { code?: string }): never => {
    if (error.code === 'CSV_MAX_RECORD_SIZE') throw rowTooLong(line);
    if (!error.code?.includes('QUOTE')) throw error;
    const advice = 'A cell that holds " must be in double quotes, with that " doubled.';
    throw new BrokenRow(`a double quote is out of place or left open. ${advice}`, line);
  };

  const feed = async (lines: string): Promise<void> => {
    let text = lines;
    for (; line < headerLine && text; line++) text = text.replace(/^[^\r\n]*(\r\n|\n|\r)/, '');
    // Until the first quote, lines are rows. Splitting them is several times as fast as the parser.
    if (!parser && !text.includes('"')) {
      for (const row of linesOf(text)) {
        onCells(
          row.split(separator).map((cell) => cell.trim()),
          line++,
        );
      }
      return;
    }
    parser ??= await openParser();
    const error = await new Promise<Error | null | undefined>((resolve) => parser?.write(text, resolve));
    if (error) explain(error);
  };

  const end = async (): Promise<void> => {
    if (parser) await finished(parser.end().resume()).catch(explain);
  };
  return inWholeLines({ feed, end }, () => line);
}
