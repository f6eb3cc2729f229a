import type { Conversation } from '../../conversation.js';
import { PlanError } from '../../errors.js';
import type { Workload, WorkloadShape } from '../workload.js';
import { MAX_REQUESTS } from './options.js';

/** A fixed list of conversations, each made from its number. */
export interface Numbered {
  count: number;
  at(index: number): Conversation;
}

/** What sets one KV-cache workload apart from the others. */
export interface KvDesign extends Pick<Workload, 'pacing' | 'description' | 'facts' | 'findings'> {
  measured: Numbered;
  /** Sent one at a time, before the load. */
  warmUp?: Numbered & { restSeconds?: number };
  shape: WorkloadShape;
}

export const inFlight = (slots: number): Workload['pacing'] => ({ kind: 'closed', slots, heldBy: 'conversation' });

export const singleTurnShape = (inputTokens: number, outputTokens: number): WorkloadShape => ({
  meanTurns: 1,
  meanInputTokens: inputTokens,
  meanOutputTokens: outputTokens,
  longestTokens: inputTokens + outputTokens,
});

/** How many items of a length fill a number of tokens; at least one. */
export const itemsFilling = (tokens: number, itemTokens: number): number =>
  // A product such as 0.29 × 100 falls just short of the whole number that it stands for.
  Math.max(1, Math.floor(tokens / itemTokens + 1e-9));

export function refuseTooMany(count: number, what: string, option: string): void {
  if (count <= MAX_REQUESTS) return;
  throw new PlanError(`That makes ${count} ${what}, over the limit of ${MAX_REQUESTS}. Lower \`workload.${option}\`.`);
}

export function shuffle(items: Uint16Array | Uint32Array, random: () => number): void {
  for (let last = items.length - 1; last > 0; last--) {
    const other = Math.floor(random() * (last + 1));
    const item = items[last] as number;
    items[last] = items[other] as number;
    items[other] = item;
  }
}
