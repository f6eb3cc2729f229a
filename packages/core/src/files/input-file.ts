import { isUtf8 } from 'node:buffer';
import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { pipeline } from 'node:stream';
import { messageOf, PlanError } from '../errors.js';
import { LINE_BREAK } from './line-rows.js';
import { BrokenRow } from './row.js';

export interface InputFile {
  path: string;
  isGzipped: boolean;
  isParquet: boolean;
}

/** The file's bytes, unzipped. Leaving the loop closes it. */
export async function* bytesOf({ path, isGzipped }: Omit<InputFile, 'isParquet'>): AsyncGenerator<Buffer> {
  const unzip = isGzipped ? (await import('node:zlib')).createGunzip({ chunkSize: 2 ** 16 }) : undefined;
  const stream = createReadStream(path);
  const closed = new Promise<void>((resolve) => stream.once('close', resolve));
  try {
    yield* unzip ? pipeline(stream, unzip, () => {}) : stream;
  } finally {
    stream.destroy();
    await closed;
  }
}

async function magicOf(path: string, isGzipped: boolean): Promise<string> {
  for await (const bytes of bytesOf({ path, isGzipped })) return bytes.toString('latin1', 0, 4);
  return '';
}

export function cannotRead(path: string, error: unknown): PlanError {
  const { code = '' } = error as NodeJS.ErrnoException;
  if (code === 'ENOENT') return new PlanError(`Cannot read ${path}: there is no such file.`);
  const cause = code.startsWith('Z_') ? `its gzip data is cut or damaged (${messageOf(error)})` : messageOf(error);
  return new PlanError(`Cannot read ${path}: ${cause}.`);
}

export async function inspectFile(path: string): Promise<InputFile> {
  try {
    if (!(await stat(path)).isFile()) throw new Error('it is a folder or a pipe, not a file');
    const outer = await magicOf(path, false);
    const isGzipped = outer.startsWith('\x1f\x8b');
    const magic = isGzipped ? await magicOf(path, true) : outer;
    if (magic === 'PK\x03\x04') throw new Error('it is a zip archive or a workbook. Unpack it, or save it as CSV');
    return { path, isGzipped, isParquet: magic === 'PAR1' };
  } catch (error) {
    throw cannotRead(path, error);
  }
}

/** The decoder does not say where it stopped, so the file is read again for the message. */
async function firstLineNotUtf8(file: InputFile): Promise<number> {
  let line = 1;
  let rest = '';
  for await (const bytes of bytesOf(file)) {
    const text = rest + bytes.toString('latin1');
    // The end of a chunk may be part of a character or of a CRLF.
    const end = text.length - (/(\r|[\xc0-\xff][\x80-\xbf]*)$/.exec(text.slice(-4))?.[0].length ?? 0);
    const lines = text.slice(0, end).split(LINE_BREAK);
    const bad = lines.findIndex((piece) => !isUtf8(Buffer.from(piece, 'latin1')));
    if (bad >= 0) return line + bad;
    line += lines.length - 1;
    rest = text.slice(end);
  }
  return line;
}

/** The file's text, piece by piece, without a byte order mark. */
export async function* textOf(file: InputFile): AsyncGenerator<string> {
  const decoder = new TextDecoder('utf-8', { fatal: true });
  try {
    for await (const bytes of bytesOf(file)) yield decoder.decode(bytes, { stream: true });
    decoder.decode();
  } catch (error) {
    if ((error as NodeJS.ErrnoException).code !== 'ERR_ENCODING_INVALID_ENCODED_DATA') throw error;
    throw new BrokenRow('the text is not UTF-8. Save the file as UTF-8.', await firstLineNotUtf8(file));
  }
}
