import { z } from 'zod';
import { PHASES, READINGS, type TurnRecord } from '../metrics/record.js';
import { STOP_CAUSES, type Tick } from '../metrics/tick.js';

const number = z.number();
const numberIfKnown = number.nullable();
const phase = z.enum(PHASES);
const distribution = z.object({ sumMs: number, minMs: number, maxMs: number, buckets: z.array(number) });

const recordSchema: z.ZodType<TurnRecord, TurnRecord> = z.object({
  conversation: number,
  sessionId: z.string(),
  turn: z.int().min(0),
  turns: number,
  repeat: z.boolean().optional(),
  phase,
  outcome: z.discriminatedUnion('kind', [
    z.object({ kind: z.enum(['ok', 'unfinished']) }),
    z.object({ kind: z.literal('failed'), reason: z.string(), message: z.string() }),
  ]),
  dueMs: number,
  startMs: number,
  lagMs: numberIfKnown,
  sentMs: numberIfKnown,
  resends: number,
  firstOutputMs: numberIfKnown,
  firstAnswerMs: numberIfKnown,
  firstChunkMs: numberIfKnown,
  lastOutputMs: numberIfKnown,
  finishMs: numberIfKnown,
  endMs: number,
  readDelayMs: numberIfKnown,
  reading: z.enum(READINGS),
  finishReason: z.string().nullable(),
  frames: number,
  streamedTokens: number,
  decodeTokens: number,
  inputTokens: numberIfKnown,
  outputTokens: numberIfKnown,
  cachedTokens: numberIfKnown,
  reasoningTokens: numberIfKnown,
  estimated: z.boolean(),
  maxTokens: number,
  plannedInputTokens: numberIfKnown,
  templateTokens: numberIfKnown,
  expectedCachedTokens: number,
  topUpTokens: number,
  verifySteps: numberIfKnown,
  acceptLength: numberIfKnown,
});

const tickSchema: z.ZodType<Tick, Tick> = z.object({
  thread: number,
  atMs: number,
  phase,
  sent: number,
  sentMeasured: number,
  inFlight: number,
  peakInFlight: number,
  missedSlots: number,
  idleSlots: number,
  tokens: z.array(number),
  gaps: z.record(z.string().regex(/^\d+$/), z.object({ requests: number, chunkGap: distribution, itl: distribution })),
  loop: z.object({ elapsedMs: number, busyMs: number, readDelay: distribution, timerDelay: distribution }).optional(),
  unsteady: z.literal(true).optional(),
  stopped: z.enum(STOP_CAUSES).optional(),
});

/** A missing field, or a number saved as text, would otherwise be added into figures that look sound. */
function checkerOf<Line>(schema: z.ZodType<Line, Line>): (line: unknown) => Line {
  const compiled = z.compile(schema);
  return (line) => {
    if (z.validate(compiled, line)) return line;
    const issue = schema.safeParse(line).error?.issues[0];
    throw new Error(`${issue?.path.join('.') || 'the line'} is damaged (${issue?.message})`);
  };
}

export const checkedRecord: (line: unknown) => TurnRecord = checkerOf(recordSchema);
export const checkedTick: (line: unknown) => Tick = checkerOf(tickSchema);
