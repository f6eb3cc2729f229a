import { rename, rm, writeFile } from 'node:fs/promises';
import { messageOf, PlanError } from '../errors.js';

/** The files in a run's folder. */
export const RUN_FILES = {
  manifest: 'run.json',
  records: 'records.jsonl',
  timeline: 'timeline.jsonl',
  serverMetrics: 'server-metrics.jsonl',
  summary: 'summary.json',
} as const;

export const toJsonFile = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;

/** Replaces a file in one step, so that a reader never finds half of it. */
export async function replaceFile(
  path: string,
  content: string | AsyncIterable<Uint8Array>,
  draft = `${path}.tmp`,
): Promise<void> {
  try {
    await writeFile(draft, content, { flush: true });
    await rename(draft, path);
  } finally {
    await rm(draft, { force: true });
  }
}

/** `option` is the one that names the place. */
export const cannotWrite = (place: string, cause: unknown, option: string): PlanError =>
  new PlanError(`Cannot write ${place}: ${messageOf(cause)}. Give another \`${option}\`.`, { cause });
