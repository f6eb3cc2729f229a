// hyparquet's own readers decode a whole row group, which is often a million rows. These use its page decoder.
import { type AsyncBuffer, type ColumnChunk, flatten, type SchemaTree } from 'hyparquet';
import { assembleColumn } from 'hyparquet/src/assemble.js';
import { parquetHeader, readPage } from 'hyparquet/src/column.js';
import { convert, DEFAULT_PARSERS } from 'hyparquet/src/convert.js';
import { getMaxDefinitionLevel, getTreePath, isFlatColumn } from 'hyparquet/src/schema.js';
import { compressors } from 'hyparquet-compressors';

type Decoder = Parameters<typeof readPage>[2];
type Values = Parameters<typeof convert>[0];

/** A flat column has a value for each row and no levels. A nested one has levels, and only its values that are not null. */
interface Page {
  values: Values;
  definitionLevels: Uint8Array | Uint32Array;
  repetitionLevels: Uint8Array | Uint32Array;
}

type Pages = AsyncGenerator<Page, undefined>;

/** Writers keep a page's header, with its statistics, to a few kilobytes. */
const MAX_HEADER_BYTES = 2 ** 20;
const NO_LEVELS = new Uint8Array(0);

/** The data pages between two places in the file. */
async function* pagesOf(file: AsyncBuffer, start: number, end: number, decoder: Decoder): Pages {
  const reader = { view: new DataView(new ArrayBuffer(0)), offset: 0 };
  let viewStart = start;
  const readAhead = async (bytes: number): Promise<void> => {
    if (Math.min(reader.offset + bytes, end - viewStart) <= reader.view.byteLength) return;
    viewStart += reader.offset;
    reader.view = new DataView(await file.slice(viewStart, Math.min(end, viewStart + bytes + 2 * MAX_HEADER_BYTES)));
    reader.offset = 0;
  };
  let dictionary: Values | undefined;
  while (viewStart + reader.offset < end - 1) {
    await readAhead(MAX_HEADER_BYTES);
    const header = parquetHeader(reader);
    if (!(header.compressed_page_size >= 0)) throw new Error(`its column ${decoder.pathInSchema[0]} is damaged`);
    await readAhead(header.compressed_page_size);
    const page = readPage(reader, header, decoder, dictionary, 0);
    const { data: values = [], definitionLevels = NO_LEVELS, repetitionLevels = NO_LEVELS } = page;
    if (header.type === 'DICTIONARY_PAGE') dictionary = convert(values, decoder);
    else yield { values, definitionLevels, repetitionLevels };
  }
}

function joined(pieces: ArrayLike<number>[]): Uint32Array {
  const all = new Uint32Array(pieces.reduce((sum, { length }) => sum + length, 0));
  let at = 0;
  for (const piece of pieces) {
    all.set(piece, at);
    at += piece.length;
  }
  return all;
}

/** Hands out the stored values of one leaf of the schema, some rows at a time. A row may span pages. */
class Leaf {
  readonly path: string;
  readonly #pages: Pages;
  readonly #definedLevel: number;
  #page: Page | undefined = { values: [], definitionLevels: NO_LEVELS, repetitionLevels: NO_LEVELS };
  #levelAt = 0;
  #valueAt = 0;

  constructor(pages: Pages, decoder: Decoder) {
    this.path = decoder.pathInSchema.join('.');
    this.#pages = pages;
    this.#definedLevel = getMaxDefinitionLevel(decoder.schemaPath);
  }

  async take(rows: number): Promise<Page[]> {
    const pieces: Page[] = [];
    let rowsLeft = rows;
    while (this.#page) {
      const { values, definitionLevels, repetitionLevels } = this.#page;
      const length = definitionLevels.length || values.length;
      const [levelFrom, valueFrom] = [this.#levelAt, this.#valueAt];
      for (; this.#levelAt < length; this.#levelAt++) {
        const startsRow = !repetitionLevels[this.#levelAt];
        if (startsRow && rowsLeft === 0) break;
        if (startsRow) rowsLeft--;
        if (definitionLevels.length === 0 || definitionLevels[this.#levelAt] === this.#definedLevel) this.#valueAt++;
      }
      if (this.#valueAt > values.length) throw new Error(`its column ${this.path} lacks values`);
      pieces.push({
        values: values.slice(valueFrom, this.#valueAt),
        definitionLevels: definitionLevels.subarray(levelFrom, this.#levelAt),
        repetitionLevels: repetitionLevels.subarray(levelFrom, this.#levelAt),
      });
      if (this.#levelAt < length) break;
      [this.#page, this.#levelAt, this.#valueAt] = [(await this.#pages.next()).value, 0, 0];
    }
    if (rowsLeft > 0) throw new Error(`its column ${this.path} lacks rows`);
    return pieces;
  }
}

/** Opens one column of one row group. The function that it returns gives the cells of the next so many rows. */
export function openColumn(
  file: AsyncBuffer,
  schema: SchemaTree,
  column: SchemaTree,
  chunks: ColumnChunk[],
): (rows: number) => Promise<ArrayLike<unknown>> {
  const leaves: Leaf[] = [];
  for (const { meta_data: chunk, file_path: otherFile } of chunks) {
    if (otherFile || !chunk) throw new Error('its columns are encrypted, or kept in other files');
    const { path_in_schema: pathInSchema, type, codec } = chunk;
    if (pathInSchema[0] !== column.element.name) continue;
    const schemaPath = getTreePath(schema, pathInSchema);
    const { element } = schemaPath.at(-1) as SchemaTree;
    const start = Number(chunk.dictionary_page_offset || chunk.data_page_offset);
    const decoder = { pathInSchema, schemaPath, element, type, codec, compressors, parsers: DEFAULT_PARSERS };
    leaves.push(new Leaf(pagesOf(file, start, start + Number(chunk.total_compressed_size), decoder), decoder));
  }
  const [first] = leaves;
  if (!first) throw new Error(`a row group lacks the column ${column.element.name}`);
  if (isFlatColumn([schema, column]))
    return async (rows) => flatten((await first.take(rows)).map(({ values }) => values));
  return async (rows) => {
    const taken: Parameters<typeof assembleColumn>[1] = new Map();
    for (const leaf of leaves) {
      const pieces = await leaf.take(rows);
      taken.set(leaf.path, {
        skipped: 0,
        data: pieces.map(({ values }) => values),
        definitionLevels: joined(pieces.map(({ definitionLevels }) => definitionLevels)),
        repetitionLevels: joined(pieces.map(({ repetitionLevels }) => repetitionLevels)),
      });
    }
    return assembleColumn(column, taken, DEFAULT_PARSERS, 0, rows);
  };
}
