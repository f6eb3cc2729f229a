import { isRecord } from '../basics.js';
import { messageOf } from '../errors.js';
import { printable } from '../plan/secrets.js';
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

const MAX_DEPTH = 200;
const MAX_REMEMBERED_KEYS = 1000;
const [LF, CR, QUOTE, BACKSLASH] = [0x0a, 0x0d, 0x22, 0x5c];
const [OPEN_LIST, CLOSE_LIST, OPEN_OBJECT, CLOSE_OBJECT] = [0x5b, 0x5d, 0x7b, 0x7d];

/**
 * Finds where each row of a JSON array or of JSON Lines ends, and leaves the row itself to `JSON.parse`.
 * A file may be too large for one string, and the streaming parsers do not know the line of a row.
 */
class RowSplitter implements RowParser {
  readonly #onValue: (value: unknown, line: number) => void;
  #outerList: 'undecided' | 'none' | 'open' | 'closed' = 'undecided';
  #line = 1;
  #afterCr = false;
  #inComment = false;
  /** The line where the unfinished row began, or 0 between rows. */
  #rowLine = 0;
  #rowText = '';
  #depth = 0;
  #inString = false;
  #isEscaped = false;

  constructor(onValue: (value: unknown, line: number) => void) {
    this.#onValue = onValue;
  }

  feed(text: string): void {
    for (let at = 0; at < text.length;) {
      at = this.#rowLine ? this.#continueRow(text, at) : this.#findRow(text, at);
    }
    this.#afterCr = text.endsWith('\r');
  }

  end(): void {
    if (this.#rowLine) throw new BrokenRow('the row never ends: a quote or bracket is left open.', this.#rowLine);
    if (this.#outerList === 'open') throw new BrokenRow('the list has no closing ]. Was the file cut?', this.#line);
  }

  #countLine(text: string, at: number): void {
    const afterCr = at === 0 ? this.#afterCr : text.charCodeAt(at - 1) === CR;
    if (!afterCr || text.charCodeAt(at) === CR) this.#line++;
  }

  #findRow(text: string, start: number): number {
    for (let at = start; at < text.length; at++) {
      const character = text[at] as string;
      if (character === '\n' || character === '\r') {
        this.#countLine(text, at);
        this.#inComment = false;
      } else if (this.#inComment || ' \t,\ufeff'.includes(character)) continue;
      else if ('/#`'.includes(character)) this.#inComment = true;
      else if (character === '[' && this.#outerList === 'undecided') this.#outerList = 'open';
      else if (character === ']' && this.#outerList === 'open') this.#outerList = 'closed';
      else if ('{["'.includes(character) && this.#outerList !== 'closed') {
        if (this.#outerList === 'undecided') this.#outerList = 'none';
        this.#rowLine = this.#line;
        return at;
      } else {
        const expected = this.#outerList === 'closed' ? 'nothing after the list' : 'a JSON object';
        const [found] = text.slice(at, at + 30).split(/[\r\n]/);
        throw new BrokenRow(`expected ${expected}, but found ${quoted(found)}.`, this.#line);
      }
    }
    return text.length;
  }

  #continueRow(text: string, start: number): number {
    let at = start;
    do {
      at = this.#inString ? this.#skipString(text, at) : this.#skipStructure(text, at);
    } while (at < text.length && (this.#inString || this.#depth > 0));
    this.#rowText += text.slice(start, at);
    if (this.#rowText.length > MAX_ROW_CHARS) throw rowTooLong(this.#rowLine);
    if (!this.#inString && this.#depth === 0) this.#finishRow();
    return at;
  }

  /** Moves past the next opening quote, or the end of the row. */
  #skipStructure(text: string, start: number): number {
    for (let at = start; at < text.length; at++) {
      const code = text.charCodeAt(at);
      if (code === QUOTE) {
        this.#inString = true;
        return at + 1;
      }
      if (code === OPEN_OBJECT || code === OPEN_LIST) {
        if (++this.#depth > MAX_DEPTH) {
          throw new BrokenRow(`the row nests over ${MAX_DEPTH} deep. Is a bracket left open?`, this.#rowLine);
        }
      } else if (code === CLOSE_OBJECT || code === CLOSE_LIST) {
        if (--this.#depth === 0) return at + 1;
      } else if (code === LF || code === CR) this.#countLine(text, at);
    }
    return text.length;
  }

  /** Moves past the next quote, which ends the string unless an odd number of backslashes comes before it. */
  #skipString(text: string, start: number): number {
    const from = this.#isEscaped ? start + 1 : start;
    const quote = text.indexOf('"', from);
    const stop = quote < 0 ? text.length : quote;
    let backslashes = 0;
    while (stop - backslashes > from && text.charCodeAt(stop - backslashes - 1) === BACKSLASH) backslashes++;
    const escapesNext = backslashes % 2 === 1;
    this.#isEscaped = quote < 0 && escapesNext;
    this.#inString = quote < 0 || escapesNext;
    return quote < 0 ? stop : stop + 1;
  }

  #finishRow(): void {
    const line = this.#rowLine;
    let value: unknown;
    try {
      value = JSON.parse(this.#rowText);
    } catch (error) {
      throw new BrokenRow(`the row is not valid JSON: ${printable(messageOf(error))}`, line);
    }
    this.#rowLine = 0;
    this.#rowText = '';
    this.#onValue(value, line);
  }
}

export function jsonRows({ columns, bareColumn, expected }: Layout, onRow: OnRow): RowParser {
  const columnOfKey = new Map<string, string | null>();
  const columnOf = (key: string): string | null => {
    let column = columnOfKey.get(key);
    if (column === undefined) {
      column = columns.has(plainName(key)) ? plainName(key) : null;
      if (columnOfKey.size < MAX_REMEMBERED_KEYS) columnOfKey.set(key, column);
    }
    return column;
  };
  return new RowSplitter((value, line) => {
    const fields: Fields = {};
    if (isRecord(value)) {
      for (const key in value) {
        const column = columnOf(key);
        if (column) fields[column] = value[key];
      }
    } else if (bareColumn) fields[bareColumn] = value;
    else throw new BrokenRow(`the row is ${quoted(value)}; expected an object with ${expected}.`, line);
    onRow(fields, line);
  });
}
