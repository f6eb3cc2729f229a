import { setTimeout as delay } from 'node:timers/promises';
import { MAX_TIMER_MS, ServerError } from '../../../core/src/index.js';

export type StepProgress =
  | { type: 'state-started'; subject: string; state: string }
  | { type: 'state-ended'; subject: string; state: string; seconds: number }
  | { type: 'note'; subject: string; message: string }
  | { type: 'warning'; message: string }
  | { type: 'request'; method: string; url: string };

export type Report = (progress: StepProgress) => void;

/** The time allowed for a step, or the whole experiment. */
export interface Step {
  signal: AbortSignal;
  /** Ends the request in flight, if that may outlast `signal`. */
  cutOff?: AbortSignal;
  /** What was last seen to be in the way, for the message when time runs out. */
  obstacle?: string;
}

export const sleepSeconds = (seconds: number, signal?: AbortSignal): Promise<void> =>
  delay(seconds * 1000, undefined, { signal });

export interface Deadline {
  seconds: number;
  /** Completes "Gave up ...". */
  doing: string;
  advice?: string;
  signal?: AbortSignal;
  /** How long a request in flight may go on after `signal`. A write that is cut off leaves us unsure of what to clean up. */
  graceSeconds?: number;
}

export async function within<Result>(deadline: Deadline, work: (step: Step) => Promise<Result>): Promise<Result> {
  const { seconds, doing, advice, signal, graceSeconds = 0 } = deadline;
  signal?.throwIfAborted();
  const over = new AbortController();
  const cutOff = new AbortController();
  const step: Step = { signal: over.signal, cutOff: cutOff.signal };
  const end = (): void => {
    over.abort();
    timers.push(setTimeout(() => cutOff.abort(), graceSeconds * 1000));
  };
  const timers = [setTimeout(end, Math.min(MAX_TIMER_MS, seconds * 1000))];
  signal?.addEventListener('abort', end, { once: true });
  try {
    return await work(step);
  } catch (error) {
    signal?.throwIfAborted();
    if (!over.signal.aborted) throw error;
    const obstacle = step.obstacle ? ` (${step.obstacle})` : '';
    throw new ServerError('deadline', `Gave up ${doing} after ${seconds} s${obstacle}.${advice ? ` ${advice}` : ''}`);
  } finally {
    signal?.removeEventListener('abort', end);
    for (const timer of timers) clearTimeout(timer);
  }
}

export interface StateLog {
  /** Repeats are dropped, so a poll can call this with whatever it saw. */
  enter(state: string, detail?: string): void;
  end(): void;
  readonly ended: { state: string; seconds: number }[];
}

export function stateLog(subject: string, report: Report): StateLog {
  const ended: StateLog['ended'] = [];
  let current: { state: string; sinceMs: number; detail?: string } | undefined;
  const end = (): void => {
    if (!current) return;
    const entry = { state: current.state, seconds: (performance.now() - current.sinceMs) / 1000 };
    current = undefined;
    ended.push(entry);
    report({ type: 'state-ended', subject, ...entry });
  };
  const enter = (state: string, detail?: string): void => {
    if (current?.state !== state) {
      end();
      current = { state, sinceMs: performance.now() };
      report({ type: 'state-started', subject, state });
    }
    if (detail && detail !== current.detail) report({ type: 'note', subject, message: detail });
    current.detail = detail;
  };
  return { enter, end, ended };
}

/** Progress in steps of a tenth, so that a night's log stays short. */
export const roundedPercent = (percent: number | null | undefined): string | undefined =>
  percent && percent >= 10 && percent < 100 ? `${Math.floor(percent / 10) * 10}%` : undefined;
