import type { ServerResponse } from 'node:http';
import type { Engine } from './engine.js';
import type { Settings } from './options.js';
import type { ReplyWords } from './reply-words.js';
import type { SimulatorStats } from './stats.js';
import type { Timers } from './timers.js';

/** What all the requests to one simulator share. */
export interface Context {
  readonly settings: Settings;
  readonly engine: Engine;
  readonly timers: Timers;
  readonly replyWords: (seed: string) => ReplyWords;
}

/** One accepted generation request, until the server ends it or the client hangs up. */
export interface Exchange {
  readonly id: string;
  readonly response: ServerResponse;
  readonly arrivedMs: number;
  readonly stats: SimulatorStats;
  /** The server is done with the request: a hang-up from here on is no disconnection. */
  settle(): void;
  /** Runs the task after a delay, unless the client has gone by then. */
  after(delayMs: number, task: () => void): void;
}

export function openExchange(
  fields: Pick<Exchange, 'id' | 'response' | 'arrivedMs' | 'stats'>,
  timers: Timers,
): Exchange {
  const { response, stats } = fields;
  let isOpen = true;
  stats.inFlight += 1;
  stats.peakInFlight = Math.max(stats.peakInFlight, stats.inFlight);

  function settle(): void {
    if (isOpen) stats.inFlight -= 1;
    isOpen = false;
  }
  response.on('close', () => {
    if (isOpen) stats.disconnected += 1;
    settle();
  });

  return {
    ...fields,
    settle,
    after(delayMs, task) {
      if (delayMs === 0) task();
      else timers.at(performance.now() + delayMs, () => response.destroyed || task());
    },
  };
}
