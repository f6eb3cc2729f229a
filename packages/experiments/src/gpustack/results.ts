/** The `parameters` of each job in a `gpustack` experiment. Failed jobs have them too. */
export type GpustackJobParameters = {
  run: string;
  profile: string;
  /** Whether `load` counts requests a second or requests in flight. */
  loadType: 'rate' | 'concurrency';
  /** 0 or less is unlimited. Null where the profile chooses its own points. */
  load: number | null;
};

export interface GpustackLatency {
  mean: number | null;
  p95: number | null;
  p99: number | null;
}

/** What both engines measure, in the same units. What is unknown is null. */
export interface GpustackFigures {
  requests: { succeeded: number | null; failed: number | null; unfinished: number | null };
  throughput: {
    requestsPerSecond: number | null;
    outputTokensPerSecond: number | null;
    inputTokensPerSecond: number | null;
  };
  latencyMs: { ttft: GpustackLatency; tpot: GpustackLatency; e2e: GpustackLatency };
}

/** The `result` of each finished job. For a profile with several points, the figures are its throughput peak's. */
export interface GpustackResult extends GpustackFigures {
  engine: 'gpustack' | 'turnpace';
  name: string;
  /** GPUStack's whole record, or turnpace's summary, relative to the output folder. Null if nothing is saved. */
  file: string | null;
  /** Only the turnpace engine has a verdict, and so only it can say `invalid` or `slo-missed`. */
  outcome: 'passed' | 'failed' | 'invalid' | 'slo-missed' | 'interrupted';
  /** The server's message or the verdict's findings. */
  notes: string[];
  gpus: string | null;
  /** One for each load that an auto-tuned or staged profile tried, by rising load. */
  points: (GpustackFigures & { load: number | null })[];
  recommendedLoad: number | null;
}

export const numberIn = (value: unknown): number | null => (typeof value === 'number' ? value : null);

/** Reads a GPUStack benchmark record, or one of its load points. */
export function figuresOf(record: Record<string, unknown>): GpustackFigures {
  const latency = (field: string, msPerUnit = 1): GpustackLatency => {
    const read = (statistic: string): number | null => {
      const value = numberIn(record[`${field}_${statistic}`]);
      return value === null ? null : value * msPerUnit;
    };
    return { mean: read('mean'), p95: read('p95'), p99: read('p99') };
  };
  return {
    requests: {
      succeeded: numberIn(record.request_successful),
      failed: numberIn(record.request_errored),
      unfinished: numberIn(record.request_incomplete),
    },
    throughput: {
      requestsPerSecond: numberIn(record.requests_per_second_mean),
      outputTokensPerSecond: numberIn(record.output_tokens_per_second_mean),
      inputTokensPerSecond: numberIn(record.input_tokens_per_second_mean),
    },
    latencyMs: {
      ttft: latency('time_to_first_token'),
      // GPUStack's `time_per_output_token` includes the wait for the first token; this field does not.
      tpot: latency('inter_token_latency'),
      e2e: latency('request_latency', 1000),
    },
  };
}
