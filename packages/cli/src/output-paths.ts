import { randomBytes } from 'node:crypto';
import { existsSync } from 'node:fs';
import { mkdir, open, rm } from 'node:fs/promises';
import { dirname, join } from 'node:path';
import { UsageError } from './command.js';

/** A folder name under `bench-results/` that sorts by time (UTC) and that no other run has, unless it gives the same `tag`. */
export function newResultsFolder(kind: string, at = new Date(), tag = randomBytes(2).toString('hex')): string {
  const time = at.toISOString().slice(0, 19).replaceAll(':', '');
  return join('bench-results', `${time}-${kind}-${tag}`);
}

/** Proves, before any load, that a flag's file can be written. A file that is there is left as it is. */
export async function checkWritable(path: string, flagName: string): Promise<void> {
  try {
    const wasThere = existsSync(path);
    await mkdir(dirname(path), { recursive: true });
    await (await open(path, 'a')).close();
    if (!wasThere) await rm(path);
  } catch (error) {
    throw new UsageError(`--${flagName}: cannot write ${path}: ${(error as Error).message}`);
  }
}
