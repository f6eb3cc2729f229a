import { execFile } from 'node:child_process';
import { promisify } from 'node:util';

const QUERY = ['--query-gpu=index,uuid,compute_cap', '--format=csv,noheader'];

/** The compute capability of each GPU that CUDA would see, or undefined if `nvidia-smi` does not say. */
export async function visibleGpus(): Promise<number[] | undefined> {
  const answer = await promisify(execFile)('nvidia-smi', QUERY, { timeout: 60_000 }).catch(() => undefined);
  if (!answer) return undefined;
  const gpus = [...answer.stdout.matchAll(/^(\d+), (\S+), ([\d.]+)/gm)];
  // nvidia-smi lists every GPU, whatever this variable says.
  const chosen = process.env.CUDA_VISIBLE_DEVICES?.split(',').map((id) => id.trim());
  const isChosen = ([, index, uuid = '']: string[]): boolean =>
    chosen?.some((id) => id === index || (id.startsWith('GPU-') && uuid.startsWith(id))) ?? true;
  // A MIG instance has an id of its own, and a process sees only one.
  const visible = chosen?.[0]?.startsWith('MIG-') ? gpus.slice(0, 1) : gpus.filter(isChosen);
  return visible.map(([, , , capability]) => Number(capability));
}
