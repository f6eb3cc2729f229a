import type { EndpointPlan } from '../plan/plan.js';
import type { SystemClock } from '../runners/clock.js';
import { LoopWatch } from '../runners/loop-watch.js';
import { Connections } from './connections.js';
import { type Call, Exchange, type Wire } from './exchange.js';
import { KeepAlive } from './keep-alive.js';
import type { ReadBatcher } from './read-batcher.js';
import { pathOf, type Target } from './target.js';

/** All that the conversation loop knows of the network. */
export interface Transport {
  send(call: Call): { cancel(): void };
}

export interface HttpTransport extends Transport {
  watch: LoopWatch;
  openAhead(count: number): Promise<void>;
  close(): Promise<void>;
}

export interface TransportOptions {
  clock: SystemClock;
  batcher?: ReadBatcher;
  onTokens?: Wire['onTokens'];
}

const ROUTES: Record<EndpointPlan['api'], string> = {
  chat: '/v1/chat/completions',
  completions: '/v1/completions',
  generate: '/generate',
};

/** A turn of the event loop that has taken longer has bytes waiting behind it. */
const MAX_TURN_MS = 0.15;
const SAMPLE_MS = 20;
const SAMPLES_PER_TIME_CHECK = 5;

export function httpTransport(target: Target, { clock, batcher, onTokens }: TransportOptions): HttpTransport {
  const watch = new LoopWatch(clock);
  let tokensSinceSample = 0;
  const wire: Wire = {
    connections: new Connections(target.route),
    keepAlive: new KeepAlive(),
    path: target.route.pathStart + pathOf(target, ROUTES[target.saved.api]),
    headers: Object.entries(target.headers).flat(),
    sendsSessionId: !('x-session-id' in target.headers),
    timeoutMs: target.saved.timeoutSeconds * 1000,
    open: new Set(),
    nowMs: clock.nowMs,
    watch,
    batcher,
    soon(work) {
      if (clock.hasBacklog || watch.turnSoFarMs(clock.nowMs()) > MAX_TURN_MS) clock.whenFree(work);
      else work();
    },
    onTokens(tokens, fromMs, toMs) {
      tokensSinceSample += tokens;
      onTokens?.(tokens, fromMs, toMs);
    },
  };

  let samples = 0;
  const sampler = setInterval(() => {
    const { elapsedMs, busyShare } = watch.sample(SAMPLE_MS);
    batcher?.observe(busyShare, (tokensSinceSample * 1000) / elapsedMs);
    tokensSinceSample = 0;
    if (++samples % SAMPLES_PER_TIME_CHECK !== 0) return;
    // After the sockets have been read, so that a stall of our own is not taken for the server's.
    setImmediate(() => {
      const nowMs = clock.nowMs();
      for (const exchange of wire.open) exchange.checkTime(nowMs);
    });
  }, SAMPLE_MS);

  return {
    watch,
    send: (call) => new Exchange(call, wire),
    openAhead: (count) => wire.connections.openAhead(count),
    async close() {
      clearInterval(sampler);
      watch.close();
      for (const exchange of wire.open) exchange.cancel();
      await wire.connections.close();
    },
  };
}
