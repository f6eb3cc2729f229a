import {
  DEFAULT_GAMMA_SHAPE,
  Distribution,
  leastOf,
  type Summary,
  type Tick,
  type TurnRecord,
  visitRun,
} from '../../../core/src/index.js';
import type { ShownRun } from '../run/run.js';
import { type Sample, sampleOf, sampleOfDistribution } from '../sample.js';

const BACKENDS = { chat: 'openai-chat', completions: 'openai', generate: 'sglang' };

function setupOf({ plan, pacing, startedAt }: Summary): Record<string, unknown> {
  const { arrival = 'constant', gammaShape = DEFAULT_GAMMA_SHAPE, maxInFlight = null } = plan.load;
  return {
    date: startedAt.slice(0, 19).replace(/[-:]/g, '').replace('T', '-'),
    endpoint_type: BACKENDS[plan.endpoint.api],
    backend: BACKENDS[plan.endpoint.api],
    label: null,
    model_id: plan.endpoint.model ?? null,
    tokenizer_id: plan.tokenizer,
    request_rate: pacing.kind === 'rate' ? pacing.requestsPerSecond : 'inf',
    // Even gaps are an infinite burstiness there, which JSON cannot hold as a number.
    burstiness: pacing.kind === 'rate' ? { constant: 'inf', poisson: 1, gamma: gammaShape }[arrival] : 1,
    max_concurrency: pacing.kind === 'closed' ? pacing.slots : maxInFlight,
  };
}

function statisticsOf(name: string, sample: Sample): Record<string, number | null> {
  return {
    [`mean_${name}_ms`]: sample.mean,
    [`median_${name}_ms`]: sample.percentile(50),
    [`std_${name}_ms`]: sample.deviation,
    ...Object.fromEntries([90, 95, 99].map((rank) => [`p${rank}_${name}_ms`, sample.percentile(rank)])),
  };
}

function speculationOf({ serverMetrics }: Summary): Record<string, number> | undefined {
  if (!serverMetrics?.speculation) return undefined;
  const { drafts, draftTokens, acceptedTokens } = serverMetrics.speculation;
  return {
    spec_decode_acceptance_rate: (100 * acceptedTokens) / draftTokens,
    spec_decode_acceptance_length: 1 + acceptedTokens / drafts,
    spec_decode_num_drafts: drafts,
    spec_decode_draft_tokens: draftTokens,
    spec_decode_accepted_tokens: acceptedTokens,
  };
}

/** vLLM's peaks, over whole seconds from the first request. It counts frames as tokens. */
function peaksOf(replies: Record<'sentMs' | 'ttft' | 'e2el' | 'frames', number[]>): Record<string, number> {
  const originMs = leastOf(replies.sentMs);
  const frames: number[] = [];
  const requests: number[] = [];
  for (const [index, sentMs] of replies.sentMs.entries()) {
    const start = (sentMs - originMs) / 1000;
    const first = start + (replies.ttft[index] as number) / 1000;
    const end = start + (replies.e2el[index] as number) / 1000;
    const count = replies.frames[index] as number;
    // A frame's own time is not saved, so a reply's frames are spread evenly.
    const framesBefore = (time: number): number =>
      time <= first ? 0 : time > end ? count : Math.ceil(((time - first) / (end - first)) * (count - 1));
    for (let second = Math.floor(start); second <= end; second++) {
      requests[second] = (requests[second] ?? 0) + 1;
      frames[second] = (frames[second] ?? 0) + framesBefore(second + 1) - framesBefore(second);
    }
  }
  const peak = (counts: number[]): number => counts.reduce((most, count) => Math.max(most, count), 0);
  return { max_output_tokens_per_s: peak(frames), max_concurrent_requests: peak(requests) };
}

/** A run's measured requests as `vllm bench serve --save-result` writes them, by that tool's definitions. */
export async function vllmResultOf({ summary, path }: ShownRun): Promise<Record<string, unknown>> {
  const { slo = {} } = summary.plan;
  const replies = { sentMs: [] as number[], ttft: [] as number[], e2el: [] as number[], frames: [] as number[] };
  const tpots: number[] = [];
  const gaps = new Distribution();
  let [fromMs, toMs] = [Number.POSITIVE_INFINITY, Number.NEGATIVE_INFINITY];
  let good = 0;
  function onRecord(record: TurnRecord): void {
    if (record.phase !== 'measured') return;
    fromMs = Math.min(fromMs, record.startMs);
    toMs = Math.max(toMs, record.endMs);
    if (record.outcome.kind !== 'ok') return;
    const sentMs = record.sentMs ?? record.startMs;
    const e2el = (record.finishMs ?? record.endMs) - sentMs;
    const ttft = record.firstOutputMs === null ? e2el : record.firstOutputMs - sentMs;
    const tokens = record.outputTokens ?? record.streamedTokens;
    const tpot = tokens > 1 ? (e2el - ttft) / (tokens - 1) : 0;
    replies.sentMs.push(sentMs);
    replies.ttft.push(ttft);
    replies.e2el.push(e2el);
    replies.frames.push(Math.max(1, record.frames));
    if (tokens > 1) tpots.push(tpot);
    if (ttft <= (slo.ttft ?? ttft) && tpot <= (slo.tpot ?? tpot) && e2el <= (slo.e2e ?? e2el)) good++;
  }
  function onTick(tick: Tick): void {
    for (const { chunkGap } of Object.values(tick.gaps)) gaps.merge(chunkGap);
  }
  await visitRun(path, { onRecord, onTick });

  const { requests, tokens } = summary;
  const duration = toMs > fromMs ? (toMs - fromMs) / 1000 : null;
  const perSecond = (amount: number): number | null => duration && amount / duration;
  const isStreamed = summary.plan.endpoint.stream;
  const itl = sampleOfDistribution(gaps);
  return {
    ...setupOf(summary),
    num_prompts: requests.measured,
    duration,
    completed: requests.succeeded,
    failed: requests.measured - requests.succeeded,
    total_input_tokens: tokens.input,
    total_output_tokens: tokens.output,
    request_throughput: perSecond(requests.succeeded),
    request_goodput: (slo.ttft ?? slo.tpot ?? slo.e2e) ? perSecond(good) : null,
    output_throughput: perSecond(tokens.output),
    total_token_throughput: perSecond(tokens.input + tokens.output),
    ...peaksOf(replies),
    ...statisticsOf('ttft', sampleOf(isStreamed ? replies.ttft : [])),
    ...statisticsOf('tpot', sampleOf(isStreamed ? tpots : [])),
    ...statisticsOf('itl', itl),
    ...statisticsOf('e2el', sampleOf(replies.e2el)),
    ...speculationOf(summary),
    turnpace_outcome: summary.outcome,
    turnpace_valid: summary.verdict.valid,
    turnpace_simulated: summary.plan.simulated,
  };
}
