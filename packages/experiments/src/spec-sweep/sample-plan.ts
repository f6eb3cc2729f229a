import type { SpecSweepSettings } from './options.js';

/** The user turns of one conversation. */
export type Sample = readonly string[];

export interface SamplePlan {
  measured: Sample[];
  warmUp: Sample[];
  /** Keeps the server full while the last measured samples end. */
  warmDown: Sample[];
}

export type SampleCounts = Pick<
  SpecSweepSettings,
  'numSamples' | 'minGenerationTurnsPerConfig' | 'minWarmupGenerationTurns'
>;

export const turnsIn = (samples: readonly Sample[]): number => samples.reduce((sum, turns) => sum + turns.length, 0);

const wrapping = (samples: readonly Sample[], from: number, length: number): Sample[] =>
  Array.from({ length }, (_, index) => samples[(from + index) % samples.length] as Sample);

export function planSamples(dataset: readonly Sample[], concurrency: number, counts: SampleCounts): SamplePlan {
  const copies = concurrency === 1 ? 1 : Math.max(1, Math.ceil(counts.minGenerationTurnsPerConfig / turnsIn(dataset)));
  const measured = wrapping(dataset, 0, counts.numSamples ?? copies * dataset.length);
  const warmUpTurns = Math.max(counts.minWarmupGenerationTurns, 2 * concurrency);
  let warmUpSamples = 0;
  for (let turns = 0; turns < warmUpTurns;) turns += (measured[warmUpSamples++ % measured.length] as Sample).length;
  return {
    measured,
    warmUp: wrapping(measured, 0, warmUpSamples),
    warmDown: wrapping(measured, warmUpSamples, concurrency),
  };
}
