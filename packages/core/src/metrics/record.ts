export const PHASES = ['warm-up', 'measured', 'cool-down'] as const;
export type Phase = (typeof PHASES)[number];

export const READINGS = ['stamped', 'batched', 'batched-to-end'] as const;

/** `unfinished`: the run ended while the request was in flight. */
export type RequestOutcome =
  { kind: 'ok' } | { kind: 'failed'; reason: string; message: string } | { kind: 'unfinished' };

/** What was observed of one request. Times are milliseconds from the run's `startedAt`; what is unknown is null. */
export interface TurnRecord {
  /** The conversation's number in its workload. Warm-up and cool-down number theirs apart. */
  conversation: number;
  sessionId: string;
  /** From 0. */
  turn: number;
  turns: number;
  /** Set if the run had sent the same conversation before. */
  repeat?: boolean;
  phase: Phase;
  outcome: RequestOutcome;

  /** When the plan wanted it sent. */
  dueMs: number;
  /** When it was handed to the HTTP client, and how much of the wait before that was this client's doing. */
  startMs: number;
  lagMs: number | null;
  /** When it was handed to a connected socket. */
  sentMs: number | null;
  /** Times that it was sent again because the server had just closed an idle connection. */
  resends: number;
  firstOutputMs: number | null;
  firstAnswerMs: number | null;
  firstChunkMs: number | null;
  lastOutputMs: number | null;
  finishMs: number | null;
  endMs: number;
  /** How long the first output frame is thought to have waited for this client. */
  readDelayMs: number | null;
  /** `batched`: frames in mid-reply were read late on purpose. `batched-to-end`: the last ones were, too. */
  reading: (typeof READINGS)[number];
  finishReason: string | null;

  frames: number;
  /** Tokens counted as they came: the server's running count, else one for each frame. */
  streamedTokens: number;
  /** Tokens after the first frame, less reasoning that was never streamed. */
  decodeTokens: number;
  inputTokens: number | null;
  outputTokens: number | null;
  cachedTokens: number | null;
  reasoningTokens: number | null;
  /** The server gave no count, so the input or output count is ours. */
  estimated: boolean;
  maxTokens: number;
  /** The prompt's length by the plan, without the chat template. Null for text that was not counted. */
  plannedInputTokens: number | null;
  templateTokens: number | null;
  /** What an ideal prefix cache would have held. */
  expectedCachedTokens: number;
  /** Filler added to this turn because the previous answer fell short. */
  topUpTokens: number;
  /** From servers that decode speculatively. */
  verifySteps: number | null;
  acceptLength: number | null;
}

export const REQUEST_METRICS = ['ttft', 'ttftFromDue', 'firstAnswer', 'firstChunk', 'tpot', 'e2e'] as const;
export type RequestMetric = (typeof REQUEST_METRICS)[number];

const between = (fromMs: number | null, toMs: number | null): number | null =>
  fromMs === null || toMs === null ? null : toMs - fromMs;

/** One request's latencies in milliseconds. A failed request has none, and an unfinished one only its TTFT. */
export function latenciesOf(record: TurnRecord): Record<RequestMetric, number | null> {
  const { outcome, sentMs, decodeTokens } = record;
  const isOk = outcome.kind === 'ok';
  const hasExactEnd = isOk && record.reading !== 'batched-to-end';
  const firstOutputMs = outcome.kind === 'failed' ? null : record.firstOutputMs;
  const decodeMs = hasExactEnd && decodeTokens > 0 ? between(firstOutputMs, record.lastOutputMs) : null;
  return {
    ttft: between(sentMs, firstOutputMs),
    ttftFromDue: between(record.dueMs, firstOutputMs),
    firstAnswer: isOk ? between(sentMs, record.firstAnswerMs) : null,
    firstChunk: isOk ? between(sentMs, record.firstChunkMs) : null,
    tpot: decodeMs === null ? null : decodeMs / decodeTokens,
    e2e: hasExactEnd ? between(sentMs, record.finishMs) : null,
  };
}

export type Slo = Partial<Record<Exclude<RequestMetric, 'firstChunk'>, number>>;

const SUBTRACTION_ERROR_MS = 1e-6;

/**
 * Whether a request met every limit. Where a latency is unknown, a bound above it is judged: the time to the
 * reply's end. A reply of one frame has no `tpot` to miss.
 */
export function meetsSlo(record: TurnRecord, slo: Slo): boolean {
  if (record.outcome.kind !== 'ok') return false;
  const latencies = latenciesOf({ ...record, reading: 'stamped' });
  return (Object.entries(slo) as [keyof Slo, number | undefined][]).every(([metric, limitMs]) => {
    const fromMs = metric === 'ttftFromDue' ? record.dueMs : (record.sentMs ?? record.startMs);
    const unknownMs = metric === 'tpot' ? 0 : record.endMs - fromMs;
    return limitMs === undefined || (latencies[metric] ?? unknownMs) <= limitMs + SUBTRACTION_ERROR_MS;
  });
}

/** Whether a request is within a limit on `tpot` even if its frames were held back, and decoding began at the send. */
export function meetsTpotIfBuffered(record: TurnRecord, limitMs = Number.POSITIVE_INFINITY): boolean {
  const tokens = (record.outputTokens ?? record.streamedTokens) - 1;
  return tokens <= 0 || (between(record.sentMs, record.lastOutputMs) ?? 0) / tokens <= limitMs + SUBTRACTION_ERROR_MS;
}
