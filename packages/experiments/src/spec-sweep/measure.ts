import {
  type Conversation,
  callServer,
  type EndpointOptions,
  type Finding,
  messageOf,
  type RunHooks,
  runBenchmark,
  ServerError,
  type Summary,
  scrubberFor,
  statusFailure,
  type Target,
  type TurnRecord,
} from '../../../core/src/index.js';
import { flushCache } from '../flush-cache.js';
import type { SpecSweepHooks } from './options.js';
import { type PlannedJob, type SweepPlan, targetFor } from './plan.js';
import { mean, type SpecConfiguration, type SpecJobResult } from './results.js';
import type { Sample } from './sample-plan.js';

const FIRST_REQUEST_TIMEOUT_MS = 300_000;
/** About half of each slot's last reply is warm-down, so at this many samples a slot it takes some 5% of the time. */
const ENOUGH_SAMPLES_PER_SLOT = 10;

export type MeasuredTurn = Pick<TurnRecord, 'startMs' | 'endMs' | 'outputTokens' | 'verifySteps' | 'acceptLength'>;

export interface Measurement {
  plan: SweepPlan;
  job: PlannedJob;
  endpoint: EndpointOptions;
  outputDir: string | undefined;
  signal: AbortSignal;
  onProgress: SpecSweepHooks['onProgress'];
}

export function figuresOf(turns: readonly MeasuredTurn[]): Omit<SpecJobResult, 'findings'> {
  let [startMs, endMs] = [Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
  let [outputTokens, verifiedTokens, verifySteps] = [0, 0, 0];
  const acceptLengths: number[] = [];
  for (const turn of turns) {
    const tokens = turn.outputTokens ?? 0;
    startMs = Math.min(startMs, turn.startMs);
    endMs = Math.max(endMs, turn.endMs);
    outputTokens += tokens;
    verifiedTokens += turn.verifySteps ? tokens : 0;
    verifySteps += turn.verifySteps ?? 0;
    const acceptLength = turn.verifySteps ? tokens / turn.verifySteps : turn.acceptLength;
    if (acceptLength !== null) acceptLengths.push(acceptLength);
  }
  const wallSeconds = (endMs - startMs) / 1000;
  return {
    wallSeconds,
    outputTokens,
    outputTokensPerSecond: outputTokens / Math.max(wallSeconds, 1e-6),
    acceptLength: mean(acceptLengths),
    pooledAcceptLength: verifySteps > 0 ? verifiedTokens / verifySteps : null,
    verifySteps,
  };
}

function planFindings({ concurrency, measuredSamples, datasetCopies }: SpecConfiguration): Finding[] {
  const enough = ENOUGH_SAMPLES_PER_SLOT * concurrency;
  const few = `Only ${measuredSamples} samples for ${concurrency} slots: warm-down tokens took server time but are not counted, so tok/s reads low. Raise \`numSamples\` to ${enough}.`;
  const copies = `The dataset was gone through ${datasetCopies} times, and copies after the first can hit the prefix cache.`;
  return [
    ...(concurrency > 1 && measuredSamples < enough ? [{ code: 'few-samples', message: few }] : []),
    ...(datasetCopies > 1 ? [{ code: 'dataset-copies', message: copies }] : []),
  ];
}

function failureIn({ outcome, estimated }: TurnRecord): ServerError | undefined {
  if (outcome.kind === 'failed')
    return new ServerError(outcome.reason, `A request failed: ${outcome.message} [${outcome.reason}]`);
  if (outcome.kind !== 'ok' || !estimated) return undefined;
  return new ServerError('no-usage', 'A reply had no completion_tokens or prompt_tokens in its meta_info.');
}

/** Sends the samples through `concurrency` slots. The first failure cancels the rest, and rejects. */
async function send(
  { plan, job, endpoint, signal }: Measurement,
  samples: { measured: Sample[]; unmeasured?: Sample[] },
  hooks: RunHooks,
): Promise<Summary> {
  const conversationOf = (texts: Sample, measured: boolean): Conversation => ({
    measured,
    turns: texts.map((text) => ({ text, maxTokens: plan.settings.maxNewTokens })),
  });
  const conversations = [
    ...samples.measured.map((texts) => conversationOf(texts, true)),
    ...(samples.unmeasured ?? []).map((texts) => conversationOf(texts, false)),
  ];
  const failure = new AbortController();
  const cancelSignal = AbortSignal.any([signal, failure.signal]);
  const summary = await runBenchmark({
    endpoint,
    tokenizer: plan.tokenizer,
    simulated: plan.settings.simulated,
    workload: { kind: 'conversations', conversations },
    load: { concurrency: job.parameters.concurrency, warmUp: 0 },
    ...hooks,
    cancelSignal,
    onRecord(record) {
      const error = failureIn(record);
      if (error) failure.abort(error);
      else hooks.onRecord?.(record);
    },
  });
  cancelSignal.throwIfAborted();
  return summary;
}

/** A new server may compile kernels on its first request. */
async function sayHello(target: Target, signal: AbortSignal): Promise<void> {
  const { status, headers, body } = await callServer(target, '/generate', {
    method: 'POST',
    headers: { ...target.headers, 'content-type': 'application/json' },
    body: JSON.stringify({ text: 'Hello', sampling_params: { temperature: 0, max_new_tokens: 8 } }),
    timeoutMs: FIRST_REQUEST_TIMEOUT_MS,
    signal,
  });
  if (status === 200) return;
  const { reason, message } = statusFailure(status, headers, body);
  const advice = [401, 403].includes(status) ? target.keyAdvice : 'It must be an SGLang server.';
  throw new ServerError(reason, `The server refused /generate: ${scrubberFor(target.secrets)(message)}. ${advice}`);
}

async function warmUpAndMeasure(measurement: Measurement, target: Target): Promise<SpecJobResult> {
  const { job, signal, outputDir, onProgress } = measurement;
  const { samples, parameters } = job;
  // After the run's own check of the server, so that the load meets an empty cache.
  const onReady = (): Promise<string> => flushCache(target, { signal });
  await sayHello(target, signal);
  onProgress?.({ type: 'note', message: `Warming up with ${parameters.warmUpTurns} turns.` });
  await send(measurement, { measured: samples.warmUp }, { onReady });

  const turns: MeasuredTurn[] = [];
  const { verdict } = await send(
    measurement,
    { measured: samples.measured, unmeasured: samples.warmDown },
    {
      outputDir,
      onReady,
      onRecord: (record) => record.phase === 'measured' && turns.push(record),
      onProgress: (progress) => onProgress?.({ type: 'load', progress }),
    },
  );
  const figures = figuresOf(turns);
  if (figures.verifySteps === 0 && !['none', 'unknown'].includes(parameters.mode.algorithm)) {
    throw new ServerError(
      'no-speculation',
      "No reply had a verify step, so speculation was off. See the server's log.",
    );
  }
  if (figures.verifySteps > 0 && parameters.mode.algorithm === 'none') {
    throw new ServerError(
      'speculating-baseline',
      'The baseline had verify steps. Take speculation out of its command.',
    );
  }
  // The other findings are about latency and planned lengths. A sweep has no workers or shards to advise.
  const invalidating = verdict.findings
    .filter(({ invalidates }) => invalidates)
    .map((finding) => ({
      ...finding,
      message: finding.message.replace(/, (raise `workers`|or split the load).*/, '.'),
    }));
  return { ...figures, findings: [...invalidating, ...planFindings(parameters)] };
}

/** One job, on a server that is up. */
export async function measure(measurement: Measurement): Promise<SpecJobResult> {
  const { plan, endpoint, signal, onProgress } = measurement;
  const target = targetFor(endpoint);
  try {
    return await warmUpAndMeasure(measurement, target);
  } finally {
    // A flush waits for cancelled requests to drain, so that the server then shuts down cleanly.
    if (plan.launcher && !signal.aborted) {
      await flushCache(target, { signal }).catch((error) => {
        if (!signal.aborted) onProgress?.({ type: 'note', message: `Before shutdown: ${messageOf(error)}` });
      });
    }
  }
}
