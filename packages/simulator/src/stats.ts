import type { FaultKind } from './faults.js';

/** Counts of generation requests. Pre-run checks appear only in `checks`, `faults` and `connections`. */
export interface SimulatorStats {
  requests: number;
  /** Replies that were sent whole and sound. */
  completed: number;
  /** Requests refused for a bad key, a bad body or a full queue. */
  rejected: number;
  /** Requests whose client hung up before the reply ended. */
  disconnected: number;
  checks: number;
  faults: Partial<Record<FaultKind, number>>;
  inFlight: number;
  peakInFlight: number;
  peakQueue: number;
  connections: number;
  /** The token counts cover completed requests. */
  inputTokens: number;
  cachedTokens: number;
  outputTokens: number;
}

export function emptyStats(): SimulatorStats {
  return {
    requests: 0,
    completed: 0,
    rejected: 0,
    disconnected: 0,
    checks: 0,
    faults: {},
    inFlight: 0,
    peakInFlight: 0,
    peakQueue: 0,
    connections: 0,
    inputTokens: 0,
    cachedTokens: 0,
    outputTokens: 0,
  };
}
