import { extname, join } from 'node:path';
import type { Shard } from '../../core/src/index.js';
import { UsageError } from './command.js';
import { newResultsFolder } from './output-paths.js';
import type { Options } from './plan-options.js';

type Environment = Record<string, string | undefined>;

function numberIn(env: Environment, name: string): number | undefined {
  const text = env[name];
  if (!text) return undefined;
  if (!/^\d+$/.test(text)) throw new UsageError(`--shard auto: ${name} is "${text}", not a whole number.`);
  return Number(text);
}

function slurmShard(env: Environment): Shard | undefined {
  const read = (name: string): number | undefined => numberIn(env, `SLURM_${name}`);
  const task = read('PROCID');
  const tasks = read('STEP_NUM_TASKS') ?? read('NTASKS') ?? 1;
  const element = read('ARRAY_TASK_ID');
  if (element === undefined || tasks > 1) return task === undefined ? undefined : { index: task, count: tasks };
  const [first, step, count] = [read('ARRAY_TASK_MIN') ?? 0, read('ARRAY_TASK_STEP') || 1, read('ARRAY_TASK_COUNT')];
  const last = count && first + (count - 1) * step;
  if (!count || last !== (read('ARRAY_TASK_MAX') ?? last)) {
    throw new UsageError(
      '--shard auto needs a Slurm array that is one range, such as --array=0-7. Or give --shard I/N.',
    );
  }
  return { index: (element - first) / step, count };
}

function kubernetesShard(env: Environment): Shard | undefined {
  const index = numberIn(env, 'JOB_COMPLETION_INDEX');
  if (index === undefined) return undefined;
  const count = numberIn(env, 'JOB_COMPLETIONS');
  if (count !== undefined) return { index, count };
  throw new UsageError(
    "--shard auto: Kubernetes tells a pod its index, but not how many there are. Set the variable JOB_COMPLETIONS to the Job's completions.",
  );
}

/** The shard that a scheduler has given this process. Slurm comes first, since it may itself run in a pod. */
export function shardIn(env: Environment): Shard {
  const shard = slurmShard(env) ?? kubernetesShard(env);
  if (shard) return shard;
  throw new UsageError(
    '--shard auto found none of JOB_COMPLETION_INDEX (an Indexed Job), SLURM_PROCID (srun) and SLURM_ARRAY_TASK_ID. Give --shard I/N.',
  );
}

const nameOf = ({ index }: Shard): string => `shard-${index}`;

// With `auto`, all shards have one command line and may have one volume, so each path gets the shard's name.

/** Options with `shard: auto` resolved, and with the shard's own folder. */
export function withOwnShard(options: Options): Options {
  if (options.shard !== 'auto') return options;
  const shard = shardIn(process.env);
  const startAt = new Date(String(options.startAt));
  const usual = Number.isNaN(startAt.getTime()) ? undefined : newResultsFolder('shards', startAt, `${options.seed}`);
  const parent = options.outputDir ?? usual;
  return { ...options, shard, outputDir: parent === undefined ? undefined : join(String(parent), nameOf(shard)) };
}

/** The shard's own version of a file that a flag names. */
export function ownFile(path: string, { shard }: Options): string {
  if (shard !== 'auto') return path;
  const extension = extname(path);
  return `${path.slice(0, path.length - extension.length)}.${nameOf(shardIn(process.env))}${extension}`;
}
