import { roundHalfToEven } from '../basics.js';
import { PlanError } from '../errors.js';
import { MAX_TOKENS } from '../plan/fields.js';

export interface SolverInput {
  isl: number;
  hitRate: number;
  /** The mean, where conversations differ. */
  numTurns: number;
  turnVariance?: number;
  /** Tokens of each reply that stay in history. */
  historyTokens: number;
  sharedSystemPromptRatio: number;
}

export interface Solution {
  userTokens: number;
  sharedTokens: number;
  uniqueTokens: number;
  effectiveIsl: number;
  effectiveHitRate: number;
}

/** Of the steps in which hit rates are tried. */
const HALF_A_STEP = 0.005;

/** The length of the conversation that the mean request is part of. Long conversations hold more of the requests. */
const turnsSeen = ({ numTurns, turnVariance = 0 }: Lengths): number => numTurns + turnVariance / numTurns;

/**
 * With u user tokens a turn, s system tokens of which a share f is common, n turns, m turns seen and replies of a tokens:
 *   mean prompt    I        = s + u(m+1)/2 + a(m-1)/2
 *   mean uncached  (1-h)·I  = u + (1-f)·s/n
 */
function unrounded(input: SolverInput): { user: number; system: number } | undefined {
  const { isl, hitRate, numTurns, historyTokens, sharedSystemPromptRatio } = input;
  const ownShare = 1 - sharedSystemPromptRatio;
  const seen = turnsSeen(input);
  const withoutReplies = isl - (historyTokens * (seen - 1)) / 2;
  const determinant = 1 - (ownShare * (seen + 1)) / (2 * numTurns);
  const excess = (1 - hitRate) * isl - (ownShare / numTurns) * withoutReplies;
  // Then every split has the same hit rate: with one turn and nothing shared, it is 0.
  const isFixed = Math.abs(determinant) < 1e-9;
  if (isFixed && Math.abs(excess) > (seen === 1 ? 1e-9 : HALF_A_STEP) * isl) return undefined;
  const user = isFixed ? (2 * withoutReplies) / (seen + 1) : excess / determinant;
  const system = withoutReplies - (user * (seen + 1)) / 2;
  return user < 0.5 || system < -0.5 ? undefined : { user, system };
}

function* steps(start: number, end: number, divisor = 1): Generator<number> {
  const [from, to] = [Math.round(start), Math.round(end)];
  const step = to >= from ? 1 : -1;
  for (let value = from; value !== to + step; value += step) yield value / divisor;
}

type Lengths = Omit<SolverInput, 'hitRate'>;

/** The least and greatest feasible hit rates, in steps of 0.01 or, where none of those is feasible, finer ones. */
function hitRateRange(input: Lengths): [low: number, high: number] | undefined {
  const { isl, numTurns, historyTokens, sharedSystemPromptRatio: ratio } = input;
  const seen = turnsSeen(input);
  const withoutReplies = isl - (historyTokens * (seen - 1)) / 2;
  const mostUser = (2 * withoutReplies + 1) / (seen + 1);
  if (mostUser < 0.5) return undefined;
  const ends = [mostUser, 0.5].map((user) => {
    const system = withoutReplies - (user * (seen + 1)) / 2;
    return Math.max(0, 1 - (user + ((1 - ratio) * system) / numTurns) / isl);
  });
  for (let scale = 100; scale <= 1e8; scale *= 10) {
    const nearEnds = ends.flatMap((end) => [-1, 0, 1].map((step) => (Math.round(end * scale) + step) / scale));
    const feasible = nearEnds.filter((hitRate) => hitRate >= 0 && unrounded({ ...input, hitRate }));
    if (feasible.length > 0) return [Math.min(...feasible), Math.max(...feasible)];
  }
  return undefined;
}

/** The feasible hit rate nearest 0.5. */
export function defaultHitRate(input: Lengths, replyOption = 'osl'): number {
  const range = hitRateRange(input);
  if (!range) throw infeasible(input, undefined, replyOption);
  return Math.min(range[1], Math.max(range[0], 0.5));
}

/** Without a `hitRate`, a change works if any hit rate is feasible after it. */
function infeasible(input: Lengths, hitRate: number | undefined, replyOption: string): PlanError {
  const { isl, numTurns, historyTokens, sharedSystemPromptRatio: ratio } = input;
  const fix = (key: keyof Lengths, values: Iterable<number>, option: string = key): string[] => {
    const changed = { ...input, hitRate: hitRate ?? 0 };
    for (const value of values) {
      changed[key] = value;
      if (hitRate === undefined ? hitRateRange(changed) : unrounded(changed))
        return [`\`workload.${option}\` ${value}`];
    }
    return [];
  };
  const range = hitRateRange(input);
  const fixes = [
    ...(range ? [`\`workload.hitRate\` ${range[0] === range[1] ? range[0] : `from ${range.join(' to ')}`}`] : []),
    ...fix('isl', steps(isl, Math.min(20 * isl, isl + 2_000_000, MAX_TOKENS))),
    ...fix('historyTokens', steps(historyTokens, Math.min(1, historyTokens)), replyOption),
    ...(input.turnVariance ? [] : fix('numTurns', steps(numTurns, 1))),
    ...fix('sharedSystemPromptRatio', steps(Math.ceil(ratio * 100), 100, 100)),
  ];
  const replies = (historyTokens * (turnsSeen(input) - 1)) / 2;
  const advice =
    fixes.length > 0
      ? `Any one of these would work:\n${fixes.map((line) => `  ${line}`).join('\n')}`
      : `No single change works: earlier replies alone average ${replies} tokens. Raise \`workload.isl\` above that and leave \`workload.hitRate\` out.`;
  return new PlanError(
    `No conversation of ${numTurns} turn(s) with ${historyTokens}-token replies and a system prompt shared at ${ratio} ` +
      `has a mean input of ${isl} tokens${hitRate === undefined ? '' : ` and a hit rate of ${hitRate}`}. ${advice}`,
  );
}

/** Finds the prompt lengths that give the asked mean input and hit rate. `replyOption` names the reply length in errors. */
export function solve(input: SolverInput, replyOption = 'osl'): Solution {
  const exact = unrounded(input);
  if (!exact) throw infeasible(input, input.hitRate, replyOption);
  const { numTurns, historyTokens, sharedSystemPromptRatio: ratio } = input;
  const userTokens = Math.max(1, roundHalfToEven(exact.user));
  const systemTokens = Math.max(0, roundHalfToEven(exact.system));
  const sharedTokens = roundHalfToEven(systemTokens * ratio);
  const seen = turnsSeen(input);
  const effectiveIsl = systemTokens + (userTokens * (seen + 1)) / 2 + (historyTokens * (seen - 1)) / 2;
  const effectiveHitRate = 1 - (userTokens + ((1 - ratio) * systemTokens) / numTurns) / effectiveIsl;
  return { userTokens, sharedTokens, uniqueTokens: systemTokens - sharedTokens, effectiveIsl, effectiveHitRate };
}

/** The prompt and its cached part at a turn, counted from 0. */
export function promptAt(solution: Solution, historyTokens: number, turn: number): { total: number; cached: number } {
  const { userTokens, sharedTokens, uniqueTokens } = solution;
  const total = sharedTokens + uniqueTokens + (turn + 1) * userTokens + turn * historyTokens;
  return { total, cached: turn === 0 ? sharedTokens : total - userTokens };
}
