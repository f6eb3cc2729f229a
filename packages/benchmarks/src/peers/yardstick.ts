import { spawn } from 'node:child_process';
import { once } from 'node:events';

const LIFETIME_SECONDS = 600;

type Percentiles = Record<'p50' | 'p90' | 'p99', number>;

/** The server's own record of what it did since it was last asked. Times are in milliseconds. */
export interface Truth {
  requests: number;
  completed: number;
  tokens: number;
  backed_up: number;
  peak_in_flight: number;
  arrival_rate: number;
  gap_error: Percentiles | null;
  ttft: Percentiles | null;
  tpot: Percentiles | null;
  e2e: Percentiles | null;
}

export interface Pace {
  ttftMs: number;
  itlMs: number;
}

export interface Yardstick {
  url: string;
  truth(): Promise<Truth>;
}

export const USUAL_PACE: Pace = { ttftMs: 50, itlMs: 10 };

/** Runs `work` against a fresh server with known timing, pinned to the cores in `coreList`. */
export async function withYardstick<Result>(
  pace: Pace,
  coreList: string,
  work: (server: Yardstick) => Promise<Result>,
): Promise<Result> {
  const path = process.env.TURNPACE_YARDSTICK;
  if (!path) throw new Error('Set TURNPACE_YARDSTICK to a paced server, as docs/performance.md describes it.');
  const settings = [0, pace.ttftMs, pace.itlMs, LIFETIME_SECONDS].map(String);
  const server = spawn('taskset', ['-c', coreList, path, ...settings], { stdio: ['ignore', 'pipe', 'inherit'] });
  try {
    const [port] = await once(server.stdout, 'data', { signal: AbortSignal.timeout(5000) });
    const url = `http://127.0.0.1:${Number(port)}`;
    return await work({ url, truth: async () => (await fetch(`${url}/truth`)).json() as Promise<Truth> });
  } finally {
    server.kill();
  }
}
