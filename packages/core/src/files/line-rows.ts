import { MAX_ROW_CHARS, type OnRow, type RowParser, rowTooLong } from './row.js';

export const LINE_BREAK = /\r\n|\n|\r/;

/** The lines of a text that ends in a line break. */
export const linesOf = (text: string): string[] => text.split(text.includes('\r') ? LINE_BREAK : '\n').slice(0, -1);

/** Hands `parser` only text that ends in a line break. `currentLine` is where it has got to. */
export function inWholeLines(parser: RowParser, currentLine: () => number): RowParser {
  let rest = '';
  return {
    feed(text) {
      // A CR at the very end may be half of a CRLF.
      const end = Math.max(text.lastIndexOf('\n'), text.slice(0, -1).lastIndexOf('\r')) + 1;
      const lines = end > 0 ? rest + text.slice(0, end) : '';
      rest = end > 0 ? text.slice(end) : rest + text;
      if (rest.length > MAX_ROW_CHARS) throw rowTooLong(currentLine());
      return lines ? parser.feed(lines) : undefined;
    },
    async end() {
      if (rest) await parser.feed(`${rest}\n`);
      await parser.end();
    },
  };
}

/** Each line that is not blank is a row of one column. */
export function lineRows(column: string, onRow: OnRow): RowParser {
  let line = 1;
  const feed = (lines: string): void => {
    for (const text of linesOf(lines)) {
      if (text.trim()) onRow({ [column]: text.trim() }, line);
      line++;
    }
  };
  return inWholeLines({ feed, end() {} }, () => line);
}
