import {
  Distribution,
  Ledger,
  latenciesOf,
  randomFor,
  type Summary,
  type TurnRecord,
  visitRun,
} from '../../../core/src/index.js';
import type { Point } from '../page/chart.js';
import { readServerView, type ServerStretch } from './server-view.js';

/** One step of a run's time axis. Latencies are those of the requests that started in it, in any phase. */
export interface TimeBin {
  fromMs: number;
  toMs: number;
  latency: Record<'ttft' | 'tpot' | 'e2e' | 'lag' | 'readDelay', Distribution>;
  started: number;
  failed: number;
}

/** What the charts need from a run's records, in memory that does not grow with their number. */
export interface RunProfile {
  ledger: Ledger;
  bins: TimeBin[];
  /** TTFT against uncached tokens, for a random sample of the measured requests. */
  prefill: { firstTurns: Point[]; laterTurns: Point[] };
  server: ServerStretch[];
}

const MAX_BINS = 120;
const MIN_BINS = 16;
const REQUESTS_PER_BIN = 20;
const MAX_PREFILL_POINTS = 2000;
const EXACT_VALUES_PER_BIN = 256;
const STEPS_MS = [10, 20, 50, 100, 200, 500, ...[1, 2, 5, 10, 15, 30, 60, 120, 300, 600].map((s) => s * 1000)];

function binsOver(endMs: number, requests: number): TimeBin[] {
  const leastMs = endMs / Math.min(MAX_BINS, Math.max(MIN_BINS, requests / REQUESTS_PER_BIN));
  const widthMs = STEPS_MS.find((stepMs) => stepMs >= leastMs) ?? Math.ceil(leastMs / 600_000) * 600_000;
  // A sliver at the end joins the step before it.
  const count = Math.max(1, Math.round(endMs / widthMs));
  const none = (): Distribution => new Distribution();
  return Array.from({ length: count }, (_, index) => ({
    fromMs: index * widthMs,
    toMs: index === count - 1 ? endMs : (index + 1) * widthMs,
    latency: { ttft: none(), tpot: none(), e2e: none(), lag: none(), readDelay: none() },
    started: 0,
    failed: 0,
  }));
}

/** A crowded step takes its values in steps of 1%, which bounds its buckets and is finer than a pixel. */
function addToBin(distribution: Distribution, ms: number | null): void {
  if (ms === null) return;
  const isExact = distribution.count < EXACT_VALUES_PER_BIN || ms <= 0;
  distribution.add(isExact ? ms : Math.exp(Math.round(Math.log(ms) * 100) / 100));
}

export async function profileRun(folder: string, summary: Summary): Promise<RunProfile> {
  const ledger = new Ledger(summary.plan.slo);
  const prefill: RunProfile['prefill'] = { firstTurns: [], laterTurns: [] };
  const random = randomFor('report');
  const sampledShare = MAX_PREFILL_POINTS / summary.requests.succeeded;
  const isCacheReported = summary.cache.observedHitRate !== null;
  let bins: TimeBin[] | undefined;
  // The ticks come before the records, so by then the run's length is known.
  const allBins = (): TimeBin[] =>
    (bins ??= binsOver(Math.max(1, ledger.spans.tick.toMs, summary.window?.toMs ?? 0), summary.requests.sent));
  function binAt(ms: number): TimeBin {
    const all = allBins();
    return all[Math.max(0, Math.min(all.length - 1, Math.floor(ms / (all[0] as TimeBin).toMs)))] as TimeBin;
  }
  function onRecord(record: TurnRecord): void {
    ledger.addRecord(record);
    const { ttft, tpot, e2e } = latenciesOf(record);
    const bin = binAt(record.startMs);
    bin.started++;
    addToBin(bin.latency.ttft, ttft);
    addToBin(bin.latency.tpot, tpot);
    addToBin(bin.latency.e2e, e2e);
    addToBin(bin.latency.lag, record.lagMs);
    addToBin(bin.latency.readDelay, record.readDelayMs);
    if (record.outcome.kind === 'failed') binAt(record.endMs).failed++;
    if (record.phase !== 'measured' || record.outcome.kind !== 'ok' || record.inputTokens === null) return;
    if (ttft === null || random() >= sampledShare) return;
    const cachedTokens = isCacheReported ? (record.cachedTokens ?? 0) : record.expectedCachedTokens;
    const point = { x: Math.max(0, record.inputTokens - cachedTokens), y: ttft };
    (record.turn === 0 ? prefill.firstTurns : prefill.laterTurns).push(point);
  }
  await visitRun(folder, { onRecord, onTick: (tick) => ledger.addTick(tick) });
  const server = await readServerView(folder, Date.parse(summary.startedAt), (allBins()[0] as TimeBin).toMs);
  return { ledger, bins: allBins(), prefill, server };
}
