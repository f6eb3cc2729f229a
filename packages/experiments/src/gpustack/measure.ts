import { messageOf, ServerError } from '../../../core/src/index.js';
import type { Api } from './api.js';
import {
  type Benchmark,
  chooseName,
  createBenchmark,
  type Deployed,
  findCreated,
  readBenchmark,
  readPoints,
  stopBenchmark,
  waitForEnd,
  waitForMetrics,
} from './benchmark.js';
import { describeState } from './model.js';
import type { CheckedOptions } from './options.js';
import { saveRecord } from './output.js';
import type { PlannedBenchmark } from './plan.js';
import { figuresOf, type GpustackResult, numberIn } from './results.js';
import { withoutSecrets } from './secrets.js';
import { type Deadline, stateLog, within } from './session.js';

export interface Measurement {
  api: Api;
  planned: PlannedBenchmark;
  on: Deployed;
  outputDir: string | undefined;
  options: CheckedOptions;
  signal: AbortSignal;
}

/** The benchmark may still be sending load, so nothing else can be measured on this deployment. */
export class NotStoppedError extends Error {
  override name = 'NotStoppedError';
}

/** Short, because the GPUs are not released until a failed benchmark has been dealt with. */
const MAX_CLEAN_UP_SECONDS = 30;

export const benchmarkDeadline = ({ planned, signal }: Measurement, name: string): Deadline => ({
  seconds: planned.deadlineSeconds,
  doing: `waiting for ${name}`,
  advice: 'If it needs longer, raise `timing.benchmarkSeconds`.',
  signal,
});

function resultOf(
  { api, options }: Measurement,
  record: Benchmark,
  points: Record<string, unknown>[],
): Omit<GpustackResult, 'name' | 'file'> {
  const figures = figuresOf(record);
  const { succeeded, failed } = figures.requests;
  const total = numberIn(record.request_total) ?? (succeeded ?? 0) + (failed ?? 0);
  const message = api.scrub(record.state_message ?? '');
  if (succeeded === 0 || (failed && failed >= total)) {
    throw new ServerError('no-success', `No request succeeded (${failed ?? 0} errored). ${message}`.trim());
  }
  return {
    engine: 'gpustack',
    outcome: failed && failed / total > options.maxErrorRate ? 'failed' : 'passed',
    ...figures,
    notes: [failed ? `${failed} of ${total} requests errored.` : '', message].filter(Boolean),
    gpus: typeof record.gpu_summary === 'string' ? api.scrub(record.gpu_summary) : null,
    points: points
      .map((point) => ({ load: numberIn(point.rate), ...figuresOf(point) }))
      .sort((a, b) => (a.load ?? 0) - (b.load ?? 0)),
    recommendedLoad: numberIn(record.recommended_rate),
  };
}

/** Has GPUStack run one benchmark. However that ends, the benchmark is not left running and its record is saved. */
export async function measureOnServer(measurement: Measurement): Promise<GpustackResult> {
  const { api, planned, on, outputDir, signal } = measurement;
  const { stepSeconds, collectSeconds } = api.timing;
  const log = stateLog(planned.id, api.report);
  let name = '';
  let record: Benchmark | undefined;
  let file: string | null = null;
  let mayBeRunning = false;
  const save = (content: Benchmark): Promise<string | null> =>
    saveRecord(outputDir, name, withoutSecrets(content, api.secrets));

  try {
    log.enter('creating');
    for (const refused: string[] = []; !record; refused.push(name)) {
      if (refused.length === 3) throw new ServerError('http-409', `These names are taken: ${refused.join(', ')}.`);
      const deadline = { seconds: stepSeconds, doing: 'listing benchmarks', signal };
      name = await within(deadline, (step) => chooseName(api, step, planned, refused));
      mayBeRunning = true;
      record = await createBenchmark(api, name, planned, on, signal);
    }
    const { id } = record;
    record = await within(benchmarkDeadline(measurement, name), (step) => waitForEnd(api, step, { id, name }, on, log));
    mayBeRunning = record.state === 'unreachable';
    if (record.state !== 'completed') {
      throw new ServerError('benchmark-failed', `${name} did not complete (${describeState(api, record)}).`);
    }
    log.enter('collecting');
    const deadline = { seconds: collectSeconds, doing: `collecting the metrics of ${name}`, signal };
    record = await within(deadline, (step) => waitForMetrics(api, step, id));
    file = await save(record);
    let points: Record<string, unknown>[] = [];
    try {
      if (planned.parameters.load === null) points = await within(deadline, (step) => readPoints(api, step, id));
    } catch (error) {
      api.report({ type: 'warning', message: `Only the peak of ${name} is kept: ${messageOf(error)}` });
    }
    return { name, file, ...resultOf(measurement, record, points) };
  } catch (error) {
    const problems = [signal.aborted ? 'Interrupted.' : messageOf(error)];
    const seconds = Math.min(MAX_CLEAN_UP_SECONDS, stepSeconds);
    if (mayBeRunning) {
      log.enter('stopping');
      try {
        await within({ seconds, doing: 'stopping it' }, async (step) => {
          record ??= await findCreated(api, step, name, on);
          if (record) await stopBenchmark(api, step, record.id);
        });
        mayBeRunning = false;
      } catch (stopError) {
        const message = `${name} may still be running: ${messageOf(stopError)}`;
        api.report({ type: 'warning', message });
        problems.push(message);
      }
    }
    const last = record;
    if (last && file === null) {
      // The first failure is the one to report, so an older copy of the record, or none, will do here.
      const read = (): Promise<Benchmark> =>
        within({ seconds, doing: 'reading it' }, (step) => readBenchmark(api, step, last.id)).catch(() => last);
      file = await save(mayBeRunning ? last : await read()).catch(() => null);
    }
    if (file) problems.push(`Its record is in ${file}.`);
    throw new (mayBeRunning ? NotStoppedError : Error)(problems.join(' '));
  } finally {
    log.end();
  }
}
