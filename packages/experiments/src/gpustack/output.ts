import { existsSync } from 'node:fs';
import { appendFile, rename, stat, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { toJsonFile } from '../../../core/src/index.js';
import { EXPERIMENT_FILE, readExperiment } from '../jobs.js';
import { slug } from './names.js';

export const KIND = 'gpustack';

/** A name in the folder that nothing has yet. A benchmark's name comes free again when its record is deleted. */
export function freeName(outputDir: string, stem: string, extension = ''): string {
  for (let copy = 1; ; copy++) {
    const name = `${stem}${copy > 1 ? `_${copy}` : ''}${extension}`;
    if (!existsSync(join(outputDir, name))) return name;
  }
}

export async function saveRecord(outputDir: string | undefined, name: string, record: object): Promise<string | null> {
  if (outputDir === undefined) return null;
  const file = freeName(outputDir, slug(name), '.json');
  await writeFile(join(outputDir, file), toJsonFile(record), { flag: 'wx', flush: true });
  return file;
}

export async function logDeployment(outputDir: string | undefined, deployment: object): Promise<void> {
  if (outputDir !== undefined)
    await appendFile(join(outputDir, 'deployments.jsonl'), `${JSON.stringify(deployment)}\n`);
}

/**
 * Lets a nightly job use one folder: an earlier experiment that has ended gets a dated name, which is returned.
 * One that says `running` stays for the job runner to refuse, since only a resume scales down what a killed one left.
 */
export async function setAsideEarlier(outputDir: string): Promise<string | undefined> {
  const path = join(outputDir, EXPERIMENT_FILE);
  if (!existsSync(path)) return undefined;
  const { kind, status } = await readExperiment(path);
  if (kind !== KIND || status === 'running') return undefined;
  const date = (await stat(path)).mtime.toISOString().replace(/[-:]|\.\d+/g, '');
  const name = freeName(outputDir, `experiment-${date}`, '.json');
  await rename(path, join(outputDir, name));
  return name;
}
