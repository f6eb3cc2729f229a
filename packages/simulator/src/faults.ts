import seedrandom from 'seedrandom';
import { z } from 'zod';

/** These take the place of the reply, so the request never reaches the batch. */
const REFUSALS = [
  'http-status',
  'redirect',
  'json-body',
  'html-body',
  'echo-headers',
  'endless-body',
  'reset-before-response',
  'never-answer',
] as const;

/** These strike a reply that is under way. */
const INTERRUPTIONS = [
  'error-frame',
  'abort-finish',
  'content-filter',
  'close-without-finish',
  'reset-mid-stream',
  'stall',
  'no-output',
  'bad-json-frame',
  'endless-frame',
  'endless-stream',
] as const;

/** These change only how a reply is delivered, so they combine with each other and with an interruption. */
const QUIRKS = ['open-after-done', 'one-lump', 'byte-at-a-time', 'large-frame', 'slow-first-token'] as const;

export const FAULT_KINDS = [...REFUSALS, ...INTERRUPTIONS, ...QUIRKS] as const;
export const ERROR_SHAPES = [
  'vllm',
  'vllm-flat',
  'sglang',
  'llamacpp',
  'llamacpp-line',
  'ollama',
  'tgi',
  'openrouter',
] as const;

export const faultSchema = z.strictObject({
  kind: z.enum(FAULT_KINDS),
  rate: z.number().min(0).max(1).optional().describe('Seeded share of requests'),
  every: z.int().min(1).optional().describe('Each nth request'),
  turn: z.int().min(1).optional().describe('The nth request of one X-Session-Id'),
  limit: z.int().min(0).optional().describe('At most this many requests'),
  duringChecks: z.boolean().optional().describe('Also strike requests whose X-Session-Id starts with check-'),
  afterTokens: z.int().min(0).optional().describe('Tokens sent before the fault'),
  status: z.int().min(200).max(599).optional().describe('HTTP status, or the code in an error frame'),
  retryAfterSeconds: z.int().min(0).optional().describe('Value of Retry-After'),
  delayMs: z.number().min(0).max(86_400_000).optional().describe('Wait before the fault'),
  shape: z.enum(ERROR_SHAPES).optional().describe('Server whose error frame is imitated'),
  location: z
    .string()
    .regex(/^[!-~]+$/, 'expected a URL or a path')
    .optional()
    .describe('Target of a redirect'),
});

export type Fault = z.output<typeof faultSchema>;
export type FaultKind = Fault['kind'];
export type ErrorShape = (typeof ERROR_SHAPES)[number];
export type Refusal = Fault & { kind: (typeof REFUSALS)[number] };
export type Interruption = Fault & { kind: (typeof INTERRUPTIONS)[number] };

const isOneOf = (kinds: readonly FaultKind[], fault: Fault): boolean => kinds.includes(fault.kind);
export const isRefusal = (fault: Fault): fault is Refusal => isOneOf(REFUSALS, fault);
export const isInterruption = (fault: Fault): fault is Interruption => isOneOf(INTERRUPTIONS, fault);

export interface FaultTarget {
  sessionId: string | undefined;
  isCheck: boolean;
  hasContentFilter: boolean;
}

const MAX_REMEMBERED_SESSIONS = 500_000;

/** Numbers the requests of each session. Two generations of map forget idle sessions in constant time. */
function createTurnCounter(): (sessionId: string | undefined) => number {
  let recent = new Map<string, number>();
  let older = new Map<string, number>();
  return (sessionId) => {
    if (sessionId === undefined) return 1;
    const turn = (recent.get(sessionId) ?? older.get(sessionId) ?? 0) + 1;
    if (recent.size >= MAX_REMEMBERED_SESSIONS) [older, recent] = [recent, new Map()];
    recent.set(sessionId, turn);
    return turn;
  };
}

/** Picks the faults of each request: the first listed failure that selects it, and every quirk that does. */
export function createFaultPicker(faults: readonly Fault[], seed: number): (target: FaultTarget) => Fault[] {
  const nextTurn = faults.some((fault) => fault.turn !== undefined) ? createTurnCounter() : () => 1;
  const states = faults.map((fault, index) => ({
    fault,
    seen: 0,
    struck: 0,
    random: seedrandom(`fault ${index} of seed ${seed}`),
  }));

  return ({ sessionId, isCheck, hasContentFilter }) => {
    const turn = nextTurn(sessionId);
    const picked: Fault[] = [];
    let hasFailure = false;
    for (const state of states) {
      const { fault } = state;
      if (isCheck && !fault.duringChecks) continue;
      if (fault.kind === 'content-filter' && !hasContentFilter) continue;
      if (fault.turn !== undefined && fault.turn !== turn) continue;
      state.seen += 1;
      if (state.seen % (fault.every ?? 1) !== 0 || state.random() >= (fault.rate ?? 1)) continue;
      const isFailure = !isOneOf(QUIRKS, fault);
      if (state.struck === fault.limit || (isFailure && hasFailure)) continue;
      hasFailure ||= isFailure;
      state.struck += 1;
      picked.push(fault);
    }
    return picked;
  };
}
