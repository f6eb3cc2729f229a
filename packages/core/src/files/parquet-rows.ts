import { type AsyncBuffer, asyncBufferFromFile, parquetMetadataAsync, parquetSchema } from 'hyparquet';
import { bytesOf, type InputFile } from './input-file.js';
import { openColumn } from './parquet-column.js';
import { type Fields, type Layout, type OnRow, plainName, quoted } from './row.js';

const MAX_UNZIPPED_BYTES = 2 ** 30;
const ROWS_A_STEP = 1024;

/** Parquet is read from its end, which a gzip stream cannot seek to. */
async function unzipped(file: InputFile): Promise<AsyncBuffer> {
  const chunks: Buffer[] = [];
  let size = 0;
  for await (const chunk of bytesOf(file)) {
    size += chunk.length;
    if (size > MAX_UNZIPPED_BYTES) throw new Error('gzipped Parquet is limited to 1 GiB. Unzip it first');
    chunks.push(chunk);
  }
  const bytes = Buffer.concat(chunks);
  return { byteLength: size, slice: (start, end) => new Uint8Array(bytes.subarray(start, end)).buffer };
}

/** Decodes the known columns, a page at a time. Each step yields about how many bytes it stood for. */
export async function* parquetRows(input: InputFile, layout: Layout, onRow: OnRow): AsyncGenerator<number> {
  const file = input.isGzipped ? await unzipped(input) : await asyncBufferFromFile(input.path);
  const metadata = await parquetMetadataAsync(file);
  const schema = parquetSchema(metadata);
  const columns = schema.children.filter(({ element }) => layout.columns.has(plainName(element.name)));
  if (columns.length === 0) {
    const all = schema.children.map(({ element }) => element.name).join(', ');
    throw new Error(`its columns are ${quoted(all)}; expected ${layout.expected}`);
  }
  const names = columns.map(({ element }) => plainName(element.name));
  const totalBytes = metadata.row_groups.reduce((sum, group) => sum + Number(group.total_byte_size), 0);
  const bytesPerRow = totalBytes / Number(metadata.num_rows);
  let rowNumber = 0;
  for (const group of metadata.row_groups.filter(({ num_rows }) => num_rows > 0)) {
    const takers = columns.map((column) => openColumn(file, schema, column, group.columns));
    for (let left = Number(group.num_rows); left > 0; left -= ROWS_A_STEP) {
      const rows = Math.min(ROWS_A_STEP, left);
      const cells = await Promise.all(takers.map((take) => take(rows)));
      for (let row = 0; row < rows; row++) {
        const fields: Fields = {};
        for (let at = 0; at < names.length; at++) fields[names[at] as string] = cells[at]?.[row];
        onRow(fields, ++rowNumber);
      }
      yield rows * bytesPerRow;
    }
  }
}
