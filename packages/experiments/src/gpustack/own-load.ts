import { join } from 'node:path';
import {
  type BenchmarkOptions,
  type Plan,
  PlanError,
  parsePlan,
  prepareRun,
  RUN_FILES,
  runBenchmark,
  ServerError,
  type Statistics,
  type Summary,
} from '../../../core/src/index.js';
import { problemIn } from './files.js';
import { benchmarkDeadline, type Measurement } from './measure.js';
import { benchmarkNameOf, slug } from './names.js';
import { freeName } from './output.js';
import type { GpustackPlan } from './plan.js';
import type { GpustackLatency, GpustackResult } from './results.js';
import { roundedPercent, stateLog, within } from './session.js';

/** Opens each workload once, so that an impossible shape or a missing dataset costs no deploy. Nothing is sent. */
export async function checkOwnLoad({ engine, runs }: GpustackPlan): Promise<Plan['workload'][]> {
  if (engine !== 'turnpace') return [];
  const distinct = new Map(
    runs.flatMap((run) => run.benchmarks).map((planned) => [JSON.stringify(planned.request), planned]),
  );
  for (const { request, parameters } of distinct.values()) {
    try {
      (await prepareRun(request)).tokenizer.close();
    } catch (error) {
      throw error instanceof PlanError ? problemIn(`The profile "${parameters.profile}"`, error) : error;
    }
  }
  return [...distinct.values()].map(({ request }) => parsePlan(request).workload);
}

function resultOf(summary: Summary): Omit<GpustackResult, 'name' | 'file'> {
  const { requests, throughput, latencyMs } = summary;
  const latency = (statistics: Statistics | null): GpustackLatency => {
    const { mean = null, p95 = null, p99 = null } = statistics ?? {};
    return { mean, p95, p99 };
  };
  const failures = Object.entries(summary.failures).map(
    ([reason, count]) => `${count} request(s) failed with ${reason}: ${summary.failureSamples[reason]}`,
  );
  return {
    engine: 'turnpace',
    outcome: summary.outcome,
    requests: { succeeded: requests.succeeded, failed: requests.failed, unfinished: requests.unfinished },
    throughput,
    latencyMs: { ttft: latency(latencyMs.ttft), tpot: latency(latencyMs.tpot), e2e: latency(latencyMs.e2e) },
    notes: [...failures, ...summary.verdict.findings.map(({ message }) => message)],
    gpus: null,
    points: [],
    recommendedLoad: null,
  };
}

/** Measures the deployment with turnpace's own runners, through GPUStack's `/v1` route. */
export async function measureOwnLoad(measurement: Measurement): Promise<GpustackResult> {
  const { api, planned, on, outputDir, options, signal } = measurement;
  const { caFile, insecure, maxErrorRate, workers } = options;
  const request = planned.request as BenchmarkOptions;
  const name = benchmarkNameOf(planned.baseName, new Date());
  const folder = outputDir === undefined ? undefined : freeName(outputDir, slug(name));
  const log = stateLog(planned.id, api.report);
  log.enter('checking');
  try {
    const summary = await within(benchmarkDeadline(measurement, name), async (step) => {
      const measured = await runBenchmark({
        maxErrorRate,
        workers,
        ...request,
        endpoint: {
          caFile,
          insecure,
          ...request.endpoint,
          baseUrl: `${api.url}/v1`,
          apiKey: api.token,
          model: on.servedName,
        },
        outputDir: outputDir && folder && join(outputDir, folder),
        signal: step.signal,
        onProgress: ({ phase, share }) => log.enter(phase, roundedPercent(share && share * 100)),
      });
      // An interrupt keeps the partial figures. The deadline makes them a failure.
      if (!signal.aborted) step.signal.throwIfAborted();
      return measured;
    });
    const result = { name, file: folder === undefined ? null : `${folder}/${RUN_FILES.summary}`, ...resultOf(summary) };
    if (summary.requests.succeeded > 0 || signal.aborted) return result;
    throw new ServerError('no-success', `No request succeeded. ${result.notes[0] ?? ''}`.trim());
  } finally {
    log.end();
  }
}
