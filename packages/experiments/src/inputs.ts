import { createHash } from 'node:crypto';
import { createReadStream } from 'node:fs';
import { stat } from 'node:fs/promises';
import { datasetTools, messageOf, type Plan, PlanError } from '../../core/src/index.js';

/** Text that jobs send and that the saved settings only name. */
export interface Input {
  name: string;
  /** Of its content as it is now. */
  digest(): Promise<string> | string;
}

/** The file is read again only when it shows signs of a change. */
function fileInput(name: string, locate: () => Promise<string>): Input {
  let known = { stamp: '', digest: '' };
  async function digest(): Promise<string> {
    const path = await locate();
    const { ino, size, mtimeMs, ctimeMs } = await stat(path);
    const stamp = [ino, size, mtimeMs, ctimeMs].join();
    if (stamp !== known.stamp) {
      const hash = createHash('sha256');
      for await (const bytes of createReadStream(path, { highWaterMark: 2 ** 20 })) hash.update(bytes);
      known = { stamp, digest: hash.digest('hex') };
    }
    return known.digest;
  }
  return {
    name,
    digest: () => digest().catch((cause) => Promise.reject(new PlanError(`Cannot read ${name}: ${messageOf(cause)}`))),
  };
}

function conversationsInput(conversations: readonly unknown[]): Input {
  const hash = createHash('sha256');
  for (const conversation of conversations) hash.update(JSON.stringify(conversation));
  const digest = hash.digest('hex');
  return { name: '`workload.conversations`', digest: () => digest };
}

function inputOf(workload: Plan['workload']): Input | undefined {
  switch (workload.kind) {
    case 'dataset':
      return fileInput(workload.dataset, async () => {
        const { findDataset } = await datasetTools();
        return (await findDataset(workload.dataset)).file.path;
      });
    case 'trace':
      return fileInput(workload.trace, async () => workload.trace);
    case 'conversations':
      return Array.isArray(workload.conversations) ? conversationsInput(workload.conversations) : undefined;
    default:
      return undefined;
  }
}

/** The datasets, traces and given conversations of these workloads, each once. */
export function inputsOf(workloads: readonly Plan['workload'][]): Input[] {
  const inputs = workloads.flatMap((workload) => inputOf(workload) ?? []);
  return [...new Map(inputs.map((input) => [input.name, input])).values()];
}

export type Digests = Record<string, string>;

export async function digestsOf(inputs: readonly Input[]): Promise<Digests> {
  return Object.fromEntries(await Promise.all(inputs.map(async ({ name, digest }) => [name, await digest()])));
}

/** Says which inputs are no longer what they were. One with no earlier digest cannot be judged. */
export function changeBetween(earlier: Digests, now: Digests): string | undefined {
  const changed = Object.keys(now).filter((name) => Object.hasOwn(earlier, name) && earlier[name] !== now[name]);
  if (changed.length === 0) return undefined;
  return `${changed.join(', ')} changed after the experiment began, and results of two inputs must not be mixed.`;
}
