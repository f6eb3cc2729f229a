import { PlanError } from '../../../core/src/index.js';
import type { SpecSweepSettings } from './options.js';
import type { SpecMode } from './results.js';

export const BASELINE: SpecMode = { key: 'baseline', name: 'Baseline', algorithm: 'none' };

export const mtpMode = (steps: number): SpecMode => ({
  key: `mtp_s${steps}`,
  name: `MTP steps=${steps}`,
  algorithm: 'mtp',
  mtpNumSteps: steps,
});

export const dflashMode = (blockSize: number | 'default'): SpecMode =>
  blockSize === 'default'
    ? { key: 'dflash', name: 'DFLASH', algorithm: 'dflash' }
    : {
        key: `dflash_b${blockSize}`,
        name: `DFLASH block=${blockSize}`,
        algorithm: 'dflash',
        dflashBlockSize: blockSize,
      };

export function speculativeModes(settings: SpecSweepSettings): SpecMode[] {
  const { specModes = ['mtp'], mtpNumSteps = [3], dflashBlockSizes = ['default'] } = settings;
  const modeOfOption = { mtpNumSteps: 'mtp', dflashDraftModel: 'dflash', dflashBlockSizes: 'dflash' } as const;
  for (const [option, mode] of Object.entries(modeOfOption)) {
    if (settings[option as keyof typeof modeOfOption] !== undefined && !specModes.includes(mode)) {
      throw new PlanError(`\`${option}\` has no effect without ${mode} in \`specModes\`.`);
    }
  }
  return specModes.flatMap((mode) => (mode === 'mtp' ? mtpNumSteps.map(mtpMode) : dflashBlockSizes.map(dflashMode)));
}
