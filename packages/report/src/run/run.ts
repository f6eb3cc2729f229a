import type { Metric, Summary } from '../../../core/src/index.js';
import type { Chart } from '../page/chart.js';
import type { RunProfile } from './profile.js';

/** A run as the page shows it. It has a profile once its records have been read. */
export interface ShownRun {
  name: string;
  path: string;
  summary: Summary;
  hasRecords: boolean;
  profile?: RunProfile;
}

export const METRIC_NAMES: Record<Metric, string> = {
  ttft: 'TTFT',
  ttftFromDue: 'TTFT from due',
  firstAnswer: 'First answer',
  firstChunk: 'First chunk',
  itl: 'ITL',
  chunkGap: 'Chunk gap',
  tpot: 'TPOT',
  e2e: 'E2E',
};

/** The SLO's lines on a chart of one metric: one for each different limit. */
export function limitsOn(
  metric: Metric,
  slos: (Partial<Record<Metric, number>> | null | undefined)[],
): Chart['limits'] {
  return [...new Set(slos.flatMap((slo) => slo?.[metric] ?? []))].map((at) => ({ at, label: `SLO ${at} ms` }));
}

export const inPercent = (share: number | null | undefined): number | null =>
  share === null || share === undefined ? null : share * 100;
