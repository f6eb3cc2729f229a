/** Levels at the time of a sample. `kvUse` is a share from 0 to 1. */
export type Gauge = 'queued' | 'running' | 'kvUse';
/** Totals since the server started. */
export type Counter = 'promptTokens' | 'cachedTokens' | 'preemptions' | 'drafts' | 'draftTokens' | 'acceptedTokens';
/** What a server does not publish is left out. */
export type Readings = Partial<Record<Gauge | Counter, number>>;

/** A line of `server-metrics.jsonl`. A scrape that failed has an `error` and no readings. */
export interface ServerSample extends Readings {
  unixMs: number;
  error?: string;
}

/** The server's own view of a stretch of time. It covers all of the server's clients; what is unknown is null. */
export interface ServerMetrics {
  samples: number;
  failedScrapes: number;
  peakQueued: number | null;
  peakRunning: number | null;
  peakKvUse: number | null;
  prefixHitRate: number | null;
  preemptions: number | null;
  speculation: { drafts: number; draftTokens: number; acceptedTokens: number } | null;
}

export const SAMPLE_INTERVAL_MS = 1000;

const GAUGES: Gauge[] = ['queued', 'running', 'kvUse'];
const COUNTERS: Counter[] = ['promptTokens', 'cachedTokens', 'preemptions', 'drafts', 'draftTokens', 'acceptedTokens'];

/** Adds up samples, which come in order: the peak of each gauge, and the rise of each counter. */
export class SampleTotals {
  #samples = 0;
  #failedScrapes = 0;
  #totals: Readings = {};
  #previous: Readings | undefined;

  add(sample: ServerSample): void {
    if (sample.error !== undefined) {
      this.#failedScrapes++;
      return;
    }
    const totals = this.#totals;
    this.#samples++;
    for (const name of GAUGES) {
      if (sample[name] !== undefined) totals[name] = Math.max(totals[name] ?? 0, sample[name]);
    }
    for (const name of COUNTERS) {
      // A labelled counter appears with its first event, and one that falls belongs to a restarted server.
      const [now, before] = [sample[name], this.#previous?.[name] ?? 0];
      if (this.#previous && now !== undefined) totals[name] = (totals[name] ?? 0) + (now < before ? now : now - before);
    }
    this.#previous = { ...this.#previous, ...sample };
  }

  /** The figures since the last call. */
  take(): ServerMetrics {
    const { queued, running, kvUse, promptTokens, cachedTokens, preemptions } = this.#totals;
    const { drafts, draftTokens = 0, acceptedTokens = 0 } = this.#totals;
    const metrics = {
      samples: this.#samples,
      failedScrapes: this.#failedScrapes,
      peakQueued: queued ?? null,
      peakRunning: running ?? null,
      peakKvUse: kvUse ?? null,
      prefixHitRate: promptTokens && cachedTokens !== undefined ? Math.min(1, cachedTokens / promptTokens) : null,
      preemptions: preemptions ?? null,
      speculation: drafts ? { drafts, draftTokens, acceptedTokens } : null,
    };
    this.#samples = this.#failedScrapes = 0;
    this.#totals = {};
    return metrics;
  }
}
