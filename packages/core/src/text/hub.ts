import { randomUUID } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, writeFile } from 'node:fs/promises';
import { homedir } from 'node:os';
import { dirname, join } from 'node:path';
import { replaceFile } from '../store/files.js';

/** The path of a file in the download cache, after `download` has made it if it was not there. */
export async function cachedDownload(
  pathInCache: string[],
  download: () => Promise<AsyncIterable<Uint8Array> | undefined>,
): Promise<string | undefined> {
  const path = join(process.env.XDG_CACHE_HOME || join(homedir(), '.cache'), 'turnpace', ...pathInCache);
  if (existsSync(path)) return path;
  // That a file is missing beside others that were found is kept too, so that a second run needs no network.
  const absent = `${path}.absent`;
  if (existsSync(absent)) return undefined;
  const bytes = await download();
  if (!bytes && existsSync(dirname(path))) await writeFile(absent, '');
  if (!bytes) return undefined;
  await mkdir(dirname(path), { recursive: true });
  // Several processes may download the same file at once.
  await replaceFile(path, bytes, `${path}.${randomUUID()}`);
  return path;
}

/** Mirrors of the Hub may leave out two headers that its client insists on. The ETag is never used. */
const fetchWithHubHeaders: typeof fetch = async (url, options) => {
  const response = await fetch(url, options);
  const headers = new Headers(response.headers);
  if (!headers.has('etag')) headers.set('etag', 'unknown');
  if (response.status === 404 && !headers.has('x-error-code')) headers.set('x-error-code', 'EntryNotFound');
  return Object.defineProperty(response, 'headers', { value: headers });
};

/** The local path of a file from the Hugging Face Hub, or undefined if the repository has no such file. */
export function downloadFromHub(
  repo: { type: 'model' | 'dataset'; name: string },
  path: string,
): Promise<string | undefined> {
  return cachedDownload([`${repo.type}s`, repo.name, path], async () => {
    const { downloadFile } = await import('@huggingface/hub');
    const { HF_TOKEN: accessToken, HF_ENDPOINT: hubUrl } = process.env;
    return (await downloadFile({ repo, path, accessToken, hubUrl, xet: false, fetch: fetchWithHubHeaders }))?.stream();
  });
}
