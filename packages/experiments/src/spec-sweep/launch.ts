import { PlanError } from '../../../core/src/index.js';
import { visibleGpus } from './gpus.js';
import type { LaunchSettings } from './options.js';
import type { SpecConfiguration, SpecMode } from './results.js';

export const FIRST_PORT = 20_000;
const SGLANG = ['python3', '-m', 'sglang.launch_server'];
const BLACKWELL_BACKEND = 'trtllm_mha';

/** Launch settings with every choice made. */
export interface Launcher extends LaunchSettings {
  command: string[];
  attentionBackend: string;
  modelArgs: string[];
  targetModel: string;
  dflashDraftModel: string | undefined;
}

const flagsOf = (values: Record<string, string | number | null | undefined>): string[] =>
  Object.entries(values).flatMap(([name, value]) => (value == null ? [] : [`--${name}`, String(value)]));

function modelArgsFor(targetModel: string): string[] {
  // Spelled so that SGLang 0.5.14 and 1.0 both take them.
  const hybridAttention = {
    'mamba-radix-cache-strategy': 'extra_buffer',
    'mamba-ssm-dtype': 'bfloat16',
    'linear-attn-backend': 'flashinfer',
    'flashinfer-allreduce-fusion-backend': 'auto',
  };
  const isQwen35 = /qwen-?3[._]5/i.test(targetModel);
  return flagsOf({ dtype: 'bfloat16', ...(isQwen35 && hybridAttention), 'mem-fraction-static': 0.8 });
}

/** Fills in the launch settings. `problem` says why this machine cannot run them, which a dry run only notes. */
export async function openLauncher(
  settings: LaunchSettings,
  models: Pick<Launcher, 'targetModel' | 'dflashDraftModel'>,
): Promise<{ launcher: Launcher; problem?: string }> {
  const ownFlag = /^--(model-path|model|host|port|tp|tp-size|tensor-parallel-size|attention-backend)(=|$)/;
  for (const option of ['modelArgs', 'serverArgs'] as const) {
    const flag = settings[option]?.find((argument) => ownFlag.test(argument));
    if (!flag) continue;
    throw new PlanError(
      `\`launch.${option}\` may not hold ${flag}, or the results would describe another server. ` +
        'Use `targetModel`, `launch.port`, `launch.tpSizes` or `launch.attentionBackend`.',
    );
  }
  const gpus = await visibleGpus();
  const attentionBackend = settings.attentionBackend ?? ((gpus?.[0] ?? 0) >= 10 ? BLACKWELL_BACKEND : 'flashinfer');
  const launcher = {
    ...settings,
    ...models,
    command: settings.command ?? SGLANG,
    attentionBackend,
    draftAttentionBackend:
      settings.draftAttentionBackend ?? (attentionBackend === BLACKWELL_BACKEND ? 'fa4' : undefined),
    modelArgs: settings.modelArgs ?? modelArgsFor(models.targetModel),
  };
  const needed = Math.max(...settings.tpSizes);
  // Another command may start its server where our nvidia-smi cannot see.
  if (settings.command || (gpus ? gpus.length >= needed : settings.attentionBackend)) return { launcher };
  const problem = gpus
    ? `\`launch.tpSizes\` needs ${needed} GPUs, and ${gpus.length} are visible. Lower it, or see CUDA_VISIBLE_DEVICES.`
    : 'nvidia-smi finds no GPU. Give `launch.attentionBackend` for other hardware, or `endpoint.baseUrl` for a running server.';
  return { launcher, problem };
}

function modeArgs({ algorithm, mtpNumSteps = 0, dflashBlockSize }: SpecMode, launcher: Launcher): string[] {
  if (algorithm === 'mtp') {
    return flagsOf({
      'speculative-algorithm': 'EAGLE',
      'speculative-num-steps': mtpNumSteps,
      'speculative-eagle-topk': 1,
      'speculative-num-draft-tokens': mtpNumSteps + 1,
    });
  }
  if (algorithm !== 'dflash') return [];
  return flagsOf({
    'speculative-algorithm': 'DFLASH',
    'speculative-draft-model-path': launcher.dflashDraftModel,
    'speculative-draft-attention-backend': launcher.draftAttentionBackend,
    'speculative-dflash-block-size': dflashBlockSize,
  });
}

export function launchOf(
  launcher: Launcher,
  { mode, tp, concurrency }: SpecConfiguration,
  port: number,
): { command: string[]; env: Record<string, string> } {
  const command = [
    ...launcher.command,
    ...flagsOf({ 'model-path': launcher.targetModel }),
    ...(launcher.trustRemoteCode ? ['--trust-remote-code'] : []),
    ...flagsOf({
      'attention-backend': launcher.attentionBackend,
      'tp-size': tp,
      'max-running-requests': concurrency,
      'cuda-graph-max-bs-decode': concurrency,
    }),
    ...launcher.modelArgs,
    ...modeArgs(mode, launcher),
    ...launcher.serverArgs,
    ...flagsOf({ host: '127.0.0.1', port }),
  ];
  const env = {
    // MTP on Qwen3.5 cannot overlap its planning.
    SGLANG_ENABLE_OVERLAP_PLAN_STREAM: mode.algorithm === 'dflash' ? '1' : '0',
    // Both would hold up the exit of a server that has crashed.
    SGLANG_PYSPY_DUMP_BEFORE_CRASH: '0',
    SGLANG_CUDA_COREDUMP_BEFORE_CRASH: '0',
  };
  return { command, env };
}
