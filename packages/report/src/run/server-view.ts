import { existsSync } from 'node:fs';
import { join } from 'node:path';
import {
  RUN_FILES,
  readJsonLines,
  SAMPLE_INTERVAL_MS,
  SampleTotals,
  type ServerMetrics,
  type ServerSample,
} from '../../../core/src/index.js';

/** The server's metrics over the stretch of a run that ends at `atMs`. */
export interface ServerStretch extends ServerMetrics {
  atMs: number;
}

/** A run's samples, gathered into one stretch for each step of its time axis. Empty if it took none. */
export async function readServerView(folder: string, startedAtMs: number, stepMs: number): Promise<ServerStretch[]> {
  const path = join(folder, RUN_FILES.serverMetrics);
  if (!existsSync(path)) return [];
  const totals = new SampleTotals();
  const stretches: ServerStretch[] = [];
  const samplesPerStretch = Math.max(1, Math.round(stepMs / SAMPLE_INTERVAL_MS));
  let count = 0;
  let atMs = 0;
  await readJsonLines<ServerSample>(path, (sample) => {
    // The first sample is taken just before the clock starts, and stands alone.
    atMs = Math.max(atMs, sample.unixMs - startedAtMs);
    totals.add(sample);
    if (count++ % samplesPerStretch === 0) stretches.push({ atMs, ...totals.take() });
  });
  const rest = totals.take();
  return rest.samples > 0 ? [...stretches, { atMs, ...rest }] : stretches;
}
