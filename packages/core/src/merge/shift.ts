import { roundToMicrosecond } from '../metrics/distribution.js';
import type { TurnRecord } from '../metrics/record.js';
import type { Tick } from '../metrics/tick.js';

const RECORD_TIMES = [
  'dueMs',
  'startMs',
  'sentMs',
  'firstOutputMs',
  'firstAnswerMs',
  'firstChunkMs',
  'lastOutputMs',
  'finishMs',
  'endMs',
] as const satisfies (keyof TurnRecord)[];

// Both move what they are given to an origin that is `shiftMs` earlier, in place.

export function shiftRecord(record: TurnRecord, shiftMs: number): void {
  if (shiftMs === 0) return;
  for (const key of RECORD_TIMES) {
    const atMs = record[key];
    if (atMs !== null) record[key] = roundToMicrosecond(atMs + shiftMs);
  }
}

export function shiftTick(tick: Tick, shiftMs: number): void {
  if (shiftMs === 0) return;
  const { tokens } = tick;
  tick.atMs = roundToMicrosecond(tick.atMs + shiftMs);
  for (let at = 0; at < tokens.length; at += 2) tokens[at] = roundToMicrosecond((tokens[at] as number) + shiftMs);
}
