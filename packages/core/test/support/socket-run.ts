import { onTestFinished } from 'vitest';
import { runBenchmark } from '../../../../dist/core/src/public.js';
import { type InThreadSimulatorOptions, type ReceivedRequest, startSimulator } from '../../../simulator/src/index.js';
import type { BenchmarkOptions, TurnRecord } from '../../src/public.js';

/** A quick simulator that lasts until the test ends. `received` holds its generation requests, without the checks. */
export async function simulated(options: InThreadSimulatorOptions = {}) {
  const received: ReceivedRequest[] = [];
  const checks: ReceivedRequest[] = [];
  const simulator = await startSimulator({
    ttftMs: 2,
    itlMs: 1,
    ...options,
    onRequest(request) {
      if (request.method === 'POST') (request.isCheck ? checks : received).push(request);
      options.onRequest?.(request);
    },
  });
  onTestFinished(() => simulator.close());
  return { simulator, received, checks };
}

/**
 * Runs a plan on a new simulator, through real sockets and the built library, so that `workers` can start.
 * By default warm-up is 0, and requests have 40 tokens in and 5 out.
 */
export async function socketRun(options: BenchmarkOptions, simulatorOptions: InThreadSimulatorOptions = {}) {
  const server = await simulated(simulatorOptions);
  const records: TurnRecord[] = [];
  const summary = await runBenchmark({
    workload: { isl: 40, osl: 5 },
    ...options,
    endpoint: { baseUrl: server.simulator.url, ...options.endpoint },
    load: { warmUp: 0, ...options.load },
    onRecord(record) {
      records.push(record);
      return options.onRecord?.(record);
    },
  });
  return { ...server, summary, records, codes: summary.verdict.findings.map(({ code }) => code) };
}
