import { z } from 'zod';
import { callServer, PlanError, parseJson, type Target } from '../../../core/src/index.js';
import { BASELINE, dflashMode, mtpMode, speculativeModes } from './modes.js';
import type { SpecSweepSettings } from './options.js';
import type { SpecMode } from './results.js';

const optional = <Type extends z.ZodType>(type: Type) => type.nullish().catch(undefined);
const word = z.string().regex(/^\w{1,64}$/);

// Only these keys are kept: the others may hold secrets.
const infoSchema = z.object({
  model_path: optional(z.string().min(1)),
  attention_backend: optional(word),
  tp_size: optional(z.int()),
  speculative_algorithm: optional(word),
  speculative_num_steps: optional(z.int()),
  speculative_eagle_topk: optional(z.int()),
  speculative_num_draft_tokens: optional(z.int()),
  speculative_dflash_block_size: optional(z.int()),
});
type ServerInfo = z.output<typeof infoSchema>;

export interface RunningServer {
  model: string | undefined;
  backend: string | null;
  tp: number | null;
  mode: SpecMode;
}

async function infoOf(target: Target, signal: AbortSignal | undefined): Promise<ServerInfo> {
  for (const route of ['/server_info', '/get_server_info']) {
    const { status, body } = await callServer(target, route, { signal });
    if (status === 200) return infoSchema.safeParse(parseJson(body)).data ?? {};
  }
  return {};
}

function modeIn(info: ServerInfo): SpecMode | undefined {
  if (info.speculative_algorithm === undefined) return undefined;
  if (info.speculative_algorithm === null) return BASELINE;
  const algorithm = info.speculative_algorithm.toUpperCase();
  const steps = info.speculative_num_steps;
  if (algorithm === 'DFLASH') {
    return dflashMode(info.speculative_dflash_block_size ?? info.speculative_num_draft_tokens ?? 'default');
  }
  const isChain = ['EAGLE', 'NEXTN'].includes(algorithm) && (info.speculative_eagle_topk ?? 1) === 1;
  return isChain && steps ? mtpMode(steps) : { key: algorithm.toLowerCase(), name: algorithm, algorithm: 'other' };
}

/** Asks a server how it was started. A mode in the settings names it if it does not say, and must agree if it does. */
export async function describeRunningServer(
  target: Target,
  settings: SpecSweepSettings,
  signal: AbortSignal | undefined,
): Promise<RunningServer> {
  if (settings.launch) {
    throw new PlanError(
      '`endpoint.baseUrl` starts no server, so leave out `launch.tpSizes` and the other launch options.',
    );
  }
  const asked = speculativeModes(settings);
  if (asked.length > 1)
    throw new PlanError('A running server has one mode. Leave out `endpoint.baseUrl` to sweep several.');
  const named = settings.specModes || settings.mtpNumSteps ? asked[0] : undefined;
  const info = await infoOf(target, signal);
  const found = modeIn(info);
  const isSized = settings.mtpNumSteps || named?.dflashBlockSize;
  if (named && found && (isSized ? named.key !== found.key : named.algorithm !== found.algorithm)) {
    throw new PlanError(`The server runs ${found.name}, not ${named.name}. Leave out \`specModes\` and its sizes.`);
  }
  return {
    model: info.model_path ?? undefined,
    backend: info.attention_backend ?? null,
    tp: info.tp_size ?? null,
    mode: found ?? named ?? { key: 'server', name: 'Server', algorithm: 'unknown' },
  };
}
