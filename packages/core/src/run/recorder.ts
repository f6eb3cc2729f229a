import { Ledger } from '../metrics/ledger.js';
import type { TurnRecord } from '../metrics/record.js';
import type { Finding, Manifest, Milestones, Summary } from '../metrics/summary-types.js';
import { TICK_MS, type Tick } from '../metrics/tick.js';
import type { SentPrompt } from '../runners/shard-job.js';
import { finishRun, type RunWriter } from '../store/run-writer.js';
import type { Progress, RunHooks } from './hooks.js';

/** Takes a live run's records and ticks to the ledger, the disk and the caller. */
export class Recorder {
  /** Aborted with the first error of the caller's code or of the plan, which ends the run. */
  readonly failure = new AbortController();
  readonly #ledger: Ledger;
  readonly #hooks: RunHooks;
  readonly #writer: RunWriter | undefined;
  readonly #milestones: Milestones = {};
  readonly #latestTicks = new Map<number, Tick>();
  #manifest: Manifest;
  #hasBegun = false;
  #cpuAtStart = process.cpuUsage();
  #lagMs = 0;
  #reportedAtMs = Number.NEGATIVE_INFINITY;

  constructor(manifest: Omit<Manifest, 'startedAt'>, hooks: RunHooks, writer: RunWriter | undefined) {
    this.#manifest = { ...manifest, startedAt: new Date().toISOString() };
    this.#ledger = new Ledger(manifest.plan.slo);
    this.#hooks = hooks;
    this.#writer = writer;
  }

  get spentTokens(): number {
    return this.#ledger.counts.spentTokens + this.#manifest.server.checks.tokens;
  }

  /** Fixes the wall-clock time that all other times count from. */
  begin(startedAtMs: number): void {
    this.#manifest = { ...this.#manifest, startedAt: new Date(startedAtMs).toISOString() };
    this.#hasBegun = true;
    this.#cpuAtStart = process.cpuUsage();
    this.#writer?.writeManifest(this.#manifest);
  }

  note(milestones: Milestones): void {
    Object.assign(this.#milestones, milestones);
    this.#writer?.addMilestones(milestones);
  }

  addFinding(finding: Finding): void {
    this.note({ findings: [...(this.#milestones.findings ?? []), finding] });
  }

  readonly onRecord = (record: TurnRecord): void => {
    this.#ledger.addRecord(record);
    this.#writer?.addRecord(record);
    this.#lagMs = Math.max(this.#lagMs, record.lagMs ?? 0);
    this.#call(this.#hooks.onRecord, record);
  };

  readonly onTick = (tick: Tick): void => {
    this.#ledger.addTick(tick);
    this.#writer?.addTick(tick);
    // So that a kill loses no more than came since the last tick.
    void this.#writer?.flush();
    this.#latestTicks.set(tick.thread, tick);
    // Any thread may end or die before the others, so the first to tick in each interval speaks for all.
    if (!this.#hooks.onProgress || (!tick.stopped && tick.atMs - this.#reportedAtMs < TICK_MS / 2)) return;
    if (!tick.stopped) this.#reportedAtMs = tick.atMs;
    this.#call(this.#hooks.onProgress, this.#progress(tick));
  };

  readonly onPrompt = (prompt: SentPrompt): void => this.#call(this.#hooks.onPrompt, prompt);

  readonly onError = (error: unknown): void => this.failure.abort(error);

  async close(wasInterrupted: boolean): Promise<Summary> {
    const { user, system } = process.cpuUsage(this.#cpuAtStart);
    if (!this.#hasBegun) this.begin(Date.now());
    this.note({ closed: { cpuSeconds: (user + system) / 1e6, wasInterrupted } });
    return finishRun(this.#ledger, this.#manifest, this.#milestones, this.#writer);
  }

  #call<Value>(hook: ((value: Value) => unknown) | undefined, value: Value): void {
    try {
      const result = hook?.(value);
      if (result instanceof Promise) result.catch(this.onError);
    } catch (error) {
      this.onError(error);
    }
  }

  #progress({ phase, atMs }: Tick): Progress {
    const { counts, all, spans } = this.#ledger;
    const { plan, workload } = this.#manifest;
    const { durationSeconds, warmUp } = plan.load;
    const fromMs = warmUp === 'auto' ? Math.min(atMs, spans.start.fromMs) : (this.#milestones.loadStartMs ?? atMs);
    const shares = [
      ...(durationSeconds ? [(atMs - fromMs) / (durationSeconds * 1000)] : []),
      ...(workload.plannedRequests ? [(all.succeeded + all.failed) / workload.plannedRequests] : []),
    ];
    const latest = [...this.#latestTicks.values()];
    const inFlight = latest.reduce((sum, tick) => sum + tick.inFlight, 0);
    const lagMs = this.#lagMs;
    this.#lagMs = 0;
    return {
      phase: latest.some((tick) => tick.phase === 'measured') ? 'measured' : phase,
      elapsedSeconds: atMs / 1000,
      sent: counts.records + inFlight,
      done: counts.records,
      failed: counts.failed,
      inFlight,
      lagMs,
      share: shares.length > 0 ? Math.min(1, Math.max(0, ...shares)) : null,
    };
  }
}
