import { type AsyncBuffer, asyncBufferFromFile, parquetMetadataAsync, parquetScan, parquetSchema } from 'hyparquet';
import { compressors } from 'hyparquet-compressors';
import { bytesOf, type InputFile } from './input-file.js';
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

/** Decodes the known columns, a row group at a time. Each step yields about how many bytes it stood for. */
export async function* parquetRows(input: InputFile, layout: Layout, onRow: OnRow): AsyncGenerator<number> {
  const file = input.isGzipped ? await unzipped(input) : await asyncBufferFromFile(input.path);
  const metadata = await parquetMetadataAsync(file);
  const all = parquetSchema(metadata).children.map(({ element }) => element.name);
  const columns = all.filter((name) => layout.columns.has(plainName(name)));
  if (columns.length === 0) throw new Error(`its columns are ${quoted(all.join(', '))}; expected ${layout.expected}`);
  const names = columns.map(plainName);
  const totalBytes = metadata.row_groups.reduce((sum, group) => sum + Number(group.total_byte_size), 0);
  const bytesPerRow = totalBytes / Number(metadata.num_rows);
  const scan = await parquetScan({ file, metadata, columns, compressors });
  for (const range of scan.ranges) {
    const values = await Promise.all(columns.map((column) => scan.readColumn({ column, ...range })));
    for (let start = range.rowStart; start < range.rowEnd; start += ROWS_A_STEP) {
      const end = Math.min(start + ROWS_A_STEP, range.rowEnd);
      for (let row = start; row < end; row++) {
        const fields: Fields = {};
        for (const [at, name] of names.entries()) fields[name] = values[at]?.[row - range.rowStart];
        onRow(fields, row + 1);
      }
      yield (end - start) * bytesPerRow;
    }
  }
}
