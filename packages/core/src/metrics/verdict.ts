import { percent } from '../basics.js';
import { hasTooFewSamples, type Statistics } from './distribution.js';
import { type Ledger, LUMP_GAP_MS } from './ledger.js';
import type { Finding, Summary } from './summary-types.js';

type Figures = Omit<Summary, 'outcome' | 'verdict'>;
type Rule = (figures: Figures, ledger: Ledger) => Finding | false;

const MIN_MATERIAL_DELAY_MS = 1;
const MATERIAL_DELAY_SHARE = 0.05;
/** One pause of a garbage collector or a busy host reaches the tail of any short run. */
const MIN_MATERIAL_TAIL_MS = 5;
const MIN_DELIVERED_SHARE = 0.99;
const LENGTH_TOLERANCE = 0.05;
const HIT_RATE_TOLERANCE = 0.1;
/** Caches hold whole blocks and never a prompt's last token, which matters on short prompts. */
const BLOCK_TOKENS = 32;
const NO_BUFFERING = 'Turn buffering off in any proxy (nginx: proxy_buffering off, gzip off).';
const MORE_CLIENT = 'Give the client a core of its own, raise `workers`, split the load over machines, or send less.';

const ms = (value: number): string => `${value.toFixed(value < 10 ? 2 : 0)} ms`;

const isMaterial = (delayMs: number, latencyMs: number, floorMs: number): boolean =>
  delayMs > Math.max(floorMs, MATERIAL_DELAY_SHARE * latencyMs);

/** The largest of the client's own delays that is material at a percentile, in words. */
function materialDelay({ client, latencyMs, pacing }: Figures, at: 'p50' | 'p99', floorMs: number): string | undefined {
  const first = latencyMs.ttft ? 'ttft' : 'e2e';
  const pairs: [string, Statistics | null, keyof Figures['latencyMs']][] = [
    ['read first tokens', client.firstFrameDelayMs, first],
    ['ran its timers', client.eventLoopDelayMs, first],
    // In a closed loop a late send is in no latency from `sent`. It thins the load, by its share of a request's time.
    ['sent requests', client.scheduleLagMs, pacing.kind === 'closed' && latencyMs.e2e ? 'e2e' : first],
  ];
  if (at === 'p50') pairs.push(['read tokens', client.readDelayMs, 'chunkGap']);
  const [worst] = pairs
    .map(([what, delays, metric]) => ({ what, metric, delayMs: delays?.[at] ?? 0, latency: latencyMs[metric]?.[at] }))
    .filter(({ delayMs, latency }) => latency !== undefined && isMaterial(delayMs, latency, floorMs))
    .sort((a, b) => b.delayMs - a.delayMs);
  return (
    worst && `${worst.what} ${ms(worst.delayMs)} late at ${at}, where ${worst.metric} is ${ms(worst.latency ?? 0)}`
  );
}

/** Where TTFTs are spread widely, long delays in a minority of requests move the median too. */
function shiftedMedian({ latencyMs: { ttft } }: Figures, { client }: Ledger): string | undefined {
  if (!ttft || hasTooFewSamples(ttft.count, 99)) return undefined;
  const [undelayedMs] = client.undelayedTtft.percentiles([50]) as [number];
  const shiftMs = ttft.p50 - undelayedMs;
  if (!isMaterial(shiftMs, ttft.p50, MIN_MATERIAL_DELAY_MS)) return undefined;
  return `read enough first tokens late to add ${ms(shiftMs)} to the median ttft of ${ms(ttft.p50)}`;
}

const clientDelay: Rule = (figures, ledger) => {
  const median = materialDelay(figures, 'p50', MIN_MATERIAL_DELAY_MS) ?? shiftedMedian(figures, ledger);
  if (median) {
    const message = `The client ${median}, so the figures include its own delay. ${MORE_CLIENT}`;
    return { code: 'client-delay', message, invalidates: true };
  }
  const tail = materialDelay(figures, 'p99', MIN_MATERIAL_TAIL_MS);
  const message = `The client ${tail}. Medians hold. For the tail, give it an idle core.`;
  return tail !== undefined && { code: 'client-tail-delay', message };
};

const clientLimits: Rule = ({ failures }) => {
  const count = (failures['client-out-of-files'] ?? 0) + (failures['client-out-of-ports'] ?? 0);
  const message = `${count} request(s) failed because this client ran out of file descriptors or ports, not through the server's fault. Raise \`ulimit -n\` or the local port range, or split the load over machines.`;
  return count > 0 && { code: 'client-limit', message, invalidates: true };
};

const delivery: Rule = ({ load, plan, pacing }) => {
  if ((load.deliveredShare ?? 1) >= MIN_DELIVERED_SHARE) return false;
  const { maxInFlight } = plan.load;
  const isCapped = maxInFlight !== undefined && load.peakInFlight >= maxInFlight;
  const waited = pacing.kind === 'timed' ? "A turn also waits for its own conversation's previous reply. " : '';
  const remedy = isCapped
    ? 'Requests waited for `load.maxInFlight`: raise it, or lower the rate.'
    : waited + MORE_CLIENT;
  const missed = load.missedSlots > 0 ? ` (${load.missedSlots} slots were never sent)` : '';
  const message = `Only ${percent(load.deliveredShare ?? 0)} of the asked rate was delivered${missed}. ${remedy}`;
  return { code: 'rate-not-delivered', message, invalidates: true };
};

const idleSlots: Rule = ({ load, requests }) =>
  load.idleSlots > (1 - MIN_DELIVERED_SHARE) * requests.measured && {
    code: 'idle-slots',
    message: `${load.idleSlots} slot(s) passed unused while the last conversations waited for replies, so the rate fell towards the end. Use \`load.warmUp\` auto, or more conversations.`,
  };

const steadyState: Rule = (_figures, { isUnsteady }) =>
  isUnsteady && {
    code: 'not-steady',
    message:
      'Warm-up reached its limit before the opening requests had ended and the conversations had spread over their turns. Look for stuck requests, or set `load.warmUp` in seconds.',
  };

const stuckRequests: Rule = ({ latencyMs: { e2e } }, { cancelledWarmUpMs }) => {
  const count = e2e ? cancelledWarmUpMs.filter((agedMs) => agedMs > 2 * e2e.max).length : 0;
  const message = `${count} request(s) from warm-up were still open at the end, after more than twice the slowest measured reply. They are in no latency figure. Lower \`endpoint.timeoutSeconds\` to count them as failed.`;
  return count > 0 && { code: 'stuck-requests', message };
};

const backlog: Rule = ({
  pacing,
  load: { offeredRequestsPerSecond: offered },
  throughput,
  requests,
  plan,
  errorRate,
}) => {
  const completed = (throughput.requestsPerSecond ?? 0) / (1 - (errorRate ?? 0));
  if (pacing.kind !== 'rate' || plan.load.warmUp !== 'auto' || offered === null) return false;
  const isFallingBehind = completed < offered * (0.97 - 2 / Math.sqrt(requests.measured));
  const message = `The server completed ${completed.toFixed(2)} of the ${offered.toFixed(2)} requests/s sent, so its queue grew and latency depends on the length of the run. Lower \`load.requestRate\` to measure a steady state.`;
  return isFallingBehind && { code: 'server-overloaded', message };
};

const inputLength: Rule = (_figures, { measured, all }) => {
  const expected = measured.plannedInputTokens + measured.templateTokens;
  const counted = measured.inputTokensOfPlanned;
  const mean = (tokens: number): string => (tokens / all.succeeded).toFixed(0);
  const message = `The server counted ${mean(counted)} input tokens a request where ${mean(expected)} were planned, template included. Give the model's own \`tokenizer\`, and check that the server does not cut prompts.`;
  const toleranceTokens = Math.max(LENGTH_TOLERANCE * expected, 2 * all.succeeded);
  return Math.abs(counted - expected) > toleranceTokens && { code: 'input-length', message };
};

const outputLength: Rule = ({ tokens: { meanOutput, meanPlannedOutput }, plan }) => {
  if (meanOutput === null || meanPlannedOutput === null) return false;
  const lengths = `Replies averaged ${meanOutput.toFixed(1)} tokens where ${meanPlannedOutput.toFixed(1)} were asked for`;
  if (meanOutput > meanPlannedOutput * (1 + LENGTH_TOLERANCE)) {
    return {
      code: 'long-replies',
      message: `${lengths}. The server ignores the limit, or counts reasoning beyond it.`,
    };
  }
  const cause = plan.endpoint.ignoreEos ? 'The server does not honour ignore_eos' : '`endpoint.ignoreEos` is off';
  const message = `${lengths}. ${cause}, so the load was lighter than the limits suggest.`;
  return meanOutput < meanPlannedOutput * (1 - LENGTH_TOLERANCE) && { code: 'short-replies', message };
};

const topUp: Rule = ({ tokens }) =>
  tokens.topUp > 0 && {
    code: 'history-topped-up',
    message: `Answers were shorter than the plan expects in history, so later user messages made up ${tokens.topUp} tokens, which no cache holds. For a reasoning model, lower \`workload.historyTokens\`.`,
  };

const estimates: Rule = ({ requests }, { measured }) =>
  measured.estimated > 0 && {
    code: 'estimated-tokens',
    message: `The server gave no token counts for ${measured.estimated} of ${requests.succeeded} replies, so those counts are estimates. Give the model's own \`tokenizer\` to make them close.`,
  };

const repeats: Rule = ({ plan: { workload } }, { measured }) => {
  const share = Number(((100 * measured.repeats) / measured.conversations).toPrecision(3));
  const effect =
    workload.kind === 'dataset' && workload.uniquePrefix
      ? 'Each had a prefix of its own, so the cache could not serve them.'
      : 'A prefix cache makes repeats faster than new prompts. Use a larger dataset, or `workload.uniquePrefix`.';
  const message = `${share}% of the conversations were repeats (${measured.repeats} of ${measured.conversations}). ${effect}`;
  return measured.repeats > 0 && { code: 'repeats', message };
};

const cacheHits: Rule = ({
  cache: { expectedHitRate: expected, observedHitRate: observed },
  tokens,
  plan,
  workload,
}) => {
  if (expected === null) return false;
  if (observed === null) {
    const message = `The server does not report cached tokens, so the planned hit rate of ${percent(expected)} is unchecked. vLLM needs --enable-prompt-tokens-details, and SGLang --enable-cache-report.`;
    return { code: 'cache-unreported', message };
  }
  const rates = `The cache served ${percent(observed)} of input tokens where ${percent(expected)} was planned.`;
  const meanInput = tokens.meanInput ?? 1;
  // A workload that overflows one tier of a cache may rightly be served by the next.
  const highest = Number(workload.facts.largerTierHitRate ?? expected);
  if (observed > highest + HIT_RATE_TOLERANCE + (tokens.meanTemplate ?? 0) / meanInput) {
    const cause =
      plan.workload.kind === 'conversations'
        ? 'If the conversations share their opening on purpose, give them cachedTokens. Otherwise flush the cache, which flatters TTFT.'
        : `It may still hold an earlier run with \`seed\` ${plan.seed}, which flatters TTFT. Leave the seed out, or flush the cache.`;
    return { code: 'cache-above-plan', message: `${rates} ${cause}` };
  }
  const message = `${rates} It may be off or too small, a similar prompt may have taken over a llama.cpp slot, or turns may reach different replicas: route by X-Session-Id.`;
  return observed < expected - HIT_RATE_TOLERANCE - BLOCK_TOKENS / meanInput && { code: 'cache-below-plan', message };
};

const lumps: Rule = ({ requests }, { measured }) =>
  measured.lumps > 0.1 * requests.succeeded && {
    code: 'buffered-replies',
    message: `${measured.lumps} of ${requests.succeeded} replies arrived in one lump, so their TTFT is really their E2E and their gaps mean nothing. ${NO_BUFFERING}`,
  };

/** A proxy's buffer that is smaller than a reply lets it go in several lumps. Speculation joins far fewer frames. */
const lumpyGaps: Rule = (figures, ledger) => {
  const gaps = figures.latencyMs.chunkGap;
  if (!gaps || gaps.p90 >= LUMP_GAP_MS || gaps.max < MIN_MATERIAL_TAIL_MS || lumps(figures, ledger)) return false;
  const message = `Nine frames in ten arrived together with the one before, so TTFT includes the wait for a buffer to fill, and gaps mean little. ${NO_BUFFERING}`;
  return { code: 'buffered-replies', message };
};

/** Buffering makes every other latency higher, but TPOT lower, so it could pass a gate that the server misses. */
const unprovenSlo: Rule = (figures, ledger) => {
  const { slo, plan, requests } = figures;
  if (!slo?.met || !(lumps(figures, ledger) || lumpyGaps(figures, ledger))) return false;
  const provenShare = ledger.measured.metSloIfBuffered / requests.measured;
  const message = `Buffered replies hide the time between tokens, so only ${percent(provenShare)} of requests are known to be within tpot ${plan.slo?.tpot} ms. Turn buffering off, or limit e2e in place of tpot.`;
  return provenShare < plan.sloAttainment && { code: 'slo-unproven', message, invalidates: true };
};

const fewSamples: Rule = ({ latencyMs }) => {
  const count = (latencyMs.ttft ?? latencyMs.e2e)?.count ?? 0;
  const thin = [50, 90, 95, 99].filter((percentile) => hasTooFewSamples(count, percentile)).map((value) => `p${value}`);
  const message = `${thin.join(', ')} rest${thin.length === 1 ? 's' : ''} on too few samples: ${count} request(s). p99 needs 100.`;
  return count > 0 && thin.length > 0 && { code: 'few-samples', message };
};

const resends: Rule = ({ requests, server }) =>
  requests.resends > 0 &&
  !server.closesAfterStream && {
    code: 'resends',
    message: `${requests.resends} request(s) lost an idle connection before any answer, and were sent again on a new one. Their TTFT counts from the second send. Lengthen the server's keep-alive. If they remain, it closes connections unannounced or drops requests; its log shows which.`,
  };

const batchedReads: Rule = ({ client: { gapSampleShare } }, { measured }) => {
  const unknownEnds =
    measured.batchedToEnd > 0 ? ` ${measured.batchedToEnd} ended unread, and have no E2E or TPOT.` : '';
  const message = `To keep up, the client read most streams in batches between their first and last tokens. chunkGap and itl come from ${percent(gapSampleShare ?? 0)} of the requests, drawn at random.${unknownEnds} To stamp every frame, raise \`workers\` or turn \`batchedReads\` off.`;
  // The share is also under 1 when replies have one frame, or a kill took the last gaps.
  return measured.batched > 0 && { code: 'batched-reads', message };
};

const speculation: Rule = ({ speculation: found, plan: { workload } }) =>
  found !== null &&
  !['dataset', 'conversations'].includes(workload.kind) && {
    code: 'speculation-on-filler',
    message: `The server decodes speculatively (${found.acceptLength.toFixed(2)} tokens a step), and generated text does not draft like real text. Use a dataset to judge speculation.`,
  };

const earlyStop: Rule = ({ partial, plan }, { stopCauses }) => {
  if (partial)
    return {
      code: 'partial',
      message: 'The run was killed, or its disk failed. These figures cover what had been saved.',
    };
  const message = `The run stopped early, at \`load.maxTotalTokens\` ${plan.load.maxTotalTokens}.`;
  return stopCauses.has('token-budget') && { code: 'token-budget', message };
};

const nothingMeasured: Rule = ({ requests }) =>
  requests.succeeded === 0 && {
    code: 'nothing-measured',
    message: 'No measured request succeeded, so there are no figures that describe the server.',
    invalidates: true,
  };

const RULES = [
  nothingMeasured,
  clientDelay,
  clientLimits,
  delivery,
  earlyStop,
  backlog,
  steadyState,
  stuckRequests,
  idleSlots,
  lumps,
  lumpyGaps,
  unprovenSlo,
  repeats,
  cacheHits,
  inputLength,
  outputLength,
  topUp,
  estimates,
  speculation,
  batchedReads,
  resends,
  fewSamples,
];

/** What a reader must know before trusting the figures. Options are quoted by their path. */
export const findingsOf = (figures: Figures, ledger: Ledger): Finding[] =>
  RULES.flatMap((rule) => rule(figures, ledger) || []);

/** What the verdict vouches for, as the end of a sentence that starts with "the". */
export function verdictClaim({ verdict, plan }: Summary): string {
  const subject = plan.simulated ? 'the simulator' : 'the server';
  if (!verdict.valid) return `figures do not describe ${subject}`;
  return verdict.findings.some(({ code }) => code === 'buffered-replies')
    ? `replies were buffered, so TTFT, ITL and TPOT do not describe ${subject}`
    : `figures describe ${subject}`;
}
