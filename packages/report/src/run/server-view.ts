import { existsSync } from 'node:fs';
import { join } from 'node:path';
import {
  RUN_FILES,
  readJsonLines,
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
  let latestMs: number | undefined;
  await readJsonLines<ServerSample>(path, (sample) => {
    // The first sample is taken just before the clock starts.
    const atMs = Math.max(0, sample.unixMs - startedAtMs);
    if (latestMs !== undefined && Math.ceil(atMs / stepMs) > Math.ceil(latestMs / stepMs)) {
      stretches.push({ atMs: latestMs, ...totals.take() });
    }
    totals.add(sample);
    latestMs = Math.max(atMs, latestMs ?? 0);
  });
  return latestMs === undefined ? [] : [...stretches, { atMs: latestMs, ...totals.take() }];
}
