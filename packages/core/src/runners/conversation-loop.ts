import { BodyReader } from '../endpoints/body-reader.js';
import { Reply } from '../endpoints/reply.js';
import type { Transport } from '../endpoints/transport.js';
import { roundToMicrosecond } from '../metrics/distribution.js';
import type { TurnRecord } from '../metrics/record.js';
import { type StopCause, Tally, TICK_MS, type Tick } from '../metrics/tick.js';
import type { ThinkTimer } from '../plan/think-time.js';
import { unsplitIndex } from '../shard.js';
import type { Clock } from './clock.js';
import type { LoopReport } from './loop-watch.js';
import { Phases } from './phases.js';
import { Session, type SessionTools } from './session.js';
import { answerTokensOf, type Flight, recordOf, type SettleTools } from './settle.js';
import { type ShardJob, type Sink, sentPromptOf } from './shard-job.js';
import type { Supply } from './supply.js';
import type { WarmUp } from './warm-up.js';

export interface LoopParts {
  clock: Clock;
  transport: Transport;
  main: Supply;
  spares: Supply | undefined;
  tools: SessionTools & Pick<SettleTools, 'scrub'> & { think: ThinkTimer; countAnswer: SettleTools['count'] };
  sink: Sink;
  takeLoopReport?: () => LoopReport;
}

/** How a turn ended. A conversation is over after its last turn or a failed one. */
export interface TurnEnd {
  record: TurnRecord;
  endMs: number;
  isOver: boolean;
  /** The pause that the plan puts before the conversation's next turn. */
  delayMs: number;
  retryAfterMs: number | undefined;
}

/** How late an open loop may still send the slots that were due before its deadline. */
const DEADLINE_SLACK_MS = 250;
const MAX_DEFAULT_INTERRUPT_GRACE_MS = 5000;
/** Lets a request's own time-out come first, so that it is reported as one. */
const TIMEOUT_LEAD_MS = 1000;

/** Runs one shard's conversations: history, records, phases and stopping. Runners only say when a turn starts. */
export class ConversationLoop {
  readonly job: ShardJob;
  readonly clock: Clock;
  readonly startMs: number;
  readonly phases: Phases;
  readonly think: ThinkTimer;
  tally = new Tally();
  isDispatching = true;
  /** Set by the runner, while automatic warm-up lasts. */
  warmUp: WarmUp | undefined;
  /** Set by the runner: conversations have come after `open` had none. */
  onSupply: () => void = () => {};
  /** Set by an open-loop runner: the deadline has passed, whatever slots are left. */
  onDeadline: () => void = () => {};
  readonly #parts: LoopParts;
  readonly #settleTools: SettleTools;
  readonly #flights = new Map<Flight, { cancel(): void }>();
  readonly #opened = { main: 0, spare: 0 };
  #liveMain = 0;
  #measuredInFlight = 0;
  #tokensLeft: number;
  #stopCause: StopCause | undefined;
  #isUnsteady = false;
  #hasReportedEnd = false;
  #isFinished = false;

  constructor(job: ShardJob, parts: LoopParts, startMs: number) {
    const { clock, tools, main, spares } = parts;
    this.job = job;
    this.clock = clock;
    this.startMs = startMs;
    this.phases = new Phases(job.schedule, startMs);
    this.#parts = parts;
    this.think = tools.think;
    this.#tokensLeft = job.tokenBudget;
    const { dialect, pace } = job.setup;
    this.#settleTools = { isStreamed: dialect.stream, count: tools.countAnswer, scrub: tools.scrub, ...pace };
    for (const supply of spares ? [main, spares] : [main]) {
      supply.onRefill = () => {
        if (this.isDispatching) this.onSupply();
        this.#checkProgress();
      };
    }
    this.#armDeadline(this.phases.deadlineMs);
    this.#armTick();
    clock.near(startMs, () => this.#checkProgress());
  }

  /** Whether `open` will never have another conversation. */
  get isOutOfConversations(): boolean {
    return !this.#parts.spares && this.#parts.main.isExhausted;
  }

  /** A new conversation, if one is ready. In warm-up, `turnsBeforeLast` may start it part of the way through. */
  open(turnsBeforeLast?: (turns: number) => number): Session | undefined {
    const { main, spares, tools } = this.#parts;
    const takesSpare = spares && (this.warmUp || this.phases.isClosed || main.isExhausted);
    const conversation = takesSpare ? spares.take() : main.take();
    if (!conversation) return undefined;
    const turns = conversation.turns.length;
    const turn = this.warmUp && turnsBeforeLast ? turns - 1 - turnsBeforeLast(turns) : 0;
    const index = unsplitIndex(this.#opened[takesSpare ? 'spare' : 'main']++, this.job.shard);
    if (!takesSpare) this.#liveMain++;
    return new Session(conversation, index, takesSpare ? 'spare' : this.job.origin, turn, tools);
  }

  /** Whether a request that is due then may still be sent. */
  admits(dueMs: number): boolean {
    if (this.phases.isPastDeadline(dueMs)) this.#close('duration');
    return this.isDispatching;
  }

  /** Sends a conversation's next turn. `readyMs` is when nothing but this client stood in its way, if known. */
  takeTurn(session: Session, dueMs: number, readyMs: number | null, onEnd: (end: TurnEnd) => void): void {
    const { clock, phases, tally, job } = this;
    const { sink, transport, main } = this.#parts;
    const { maxTokens } = session.next;
    try {
      const planned = session.request();
      this.#tokensLeft -= (planned.plannedInputTokens ?? 0) + (planned.templateTokens ?? 0) + maxTokens;
      if (this.#tokensLeft < 0) return void this.#stop('token-budget');
      const startMs = clock.nowMs();
      const isFirstMeasured = !phases.hasMeasured;
      const phase = phases.enter(session, dueMs, startMs, main.isExhausted);
      const reply = new Reply(maxTokens, job.firstChunkThreshold, phase === 'measured' && job.setup.dialect.stream);
      const reader = new BodyReader(reply, job.setup.dialect, !session.isAtLastTurn || !job.setup.reportsUsage);
      const lagMs = readyMs === null ? null : Math.max(0, startMs - readyMs);
      const flight: Flight = { session, planned, phase, dueMs, startMs, lagMs, reply, reader };
      const call = { body: planned.body, sessionId: session.id, reply, reader, onEnd: () => this.#end(flight, onEnd) };
      this.#flights.set(flight, transport.send(call));
      tally.sent++;
      tally.peakInFlight = Math.max(tally.peakInFlight, this.#flights.size);
      this.warmUp?.noteStart(session, startMs);
      if (job.logsPrompts) sink.onPrompt(sentPromptOf(session, phase, planned.body, job.target));
      if (phase !== 'measured') return;
      tally.sentMeasured++;
      this.#measuredInFlight++;
      if (isFirstMeasured && phases.isAuto) this.#armDeadline(startMs + phases.durationMs);
    } catch (error) {
      sink.onError(error);
    }
  }

  /** Ends automatic warm-up if its time has come. */
  judgeWarmUp(): void {
    const nowMs = this.clock.nowMs();
    const judgement = this.warmUp?.judge(nowMs);
    if (!judgement) return;
    this.#isUnsteady = judgement === 'out-of-time';
    this.warmUp = undefined;
    this.phases.warmAtMs = nowMs;
  }

  interrupt(): void {
    this.#stop('interrupted');
  }

  /** Cancels what is in flight, and ends the shard. */
  finish(): void {
    if (this.#isFinished) return;
    this.#isFinished = true;
    this.isDispatching = false;
    for (const [flight, exchange] of this.#flights) {
      exchange.cancel();
      this.#record(flight, flight.reply.endMs !== null);
    }
    this.#tick(this.#stopCause ?? 'interrupted');
    this.#parts.sink.onFinished();
  }

  #record(flight: Flight, hasEnded: boolean): TurnRecord {
    const record = recordOf(flight, hasEnded, flight.reply.endMs ?? this.clock.nowMs(), this.#settleTools);
    const { frames, outputTokens, inputTokens, plannedInputTokens, templateTokens } = record;
    this.#flights.delete(flight);
    const reservedTokens = (plannedInputTokens ?? 0) + (templateTokens ?? 0) + record.maxTokens;
    this.#tokensLeft += reservedTokens - (inputTokens ?? 0) - (outputTokens ?? 0);
    if (record.phase === 'measured') this.#measuredInFlight--;
    if (record.outcome.kind === 'ok' && frames > 1) {
      this.#settleTools.tokensPerFrame += ((outputTokens ?? frames) / frames - this.#settleTools.tokensPerFrame) / 8;
      if (record.phase === 'measured') this.tally.addGaps(record, flight.reply);
    }
    this.#parts.sink.onRecord(record);
    return record;
  }

  #end(flight: Flight, onEnd: (end: TurnEnd) => void): void {
    // An exchange that fails while it is being dispatched ends after `finish` could cancel it.
    if (!this.#flights.has(flight)) return;
    const { session, reply, reader } = flight;
    const record = this.#record(flight, true);
    const { endMs } = record;
    const isOver = record.outcome.kind !== 'ok' || session.isAtLastTurn;
    if (!isOver) session.advance(reader.frames.text(), answerTokensOf(record, reply), record.inputTokens);
    else if (session.origin !== 'spare') this.#liveMain--;
    const delayMs = session.turn === 0 ? 0 : (session.next.delayMs ?? this.think.msBefore(session));
    this.warmUp?.noteEnd(session, isOver, endMs - flight.startMs + delayMs);
    this.#checkProgress();
    if (this.isDispatching) onEnd({ record, endMs, isOver, delayMs, retryAfterMs: reply.failure?.retryAfterMs });
  }

  #checkProgress(): void {
    const { phases } = this;
    if (!phases.isClosed && this.#liveMain === 0 && this.#parts.main.isExhausted) this.#close('conversations');
    if (!phases.isClosed || (phases.isAuto ? this.#measuredInFlight : this.#flights.size) > 0) return;
    if (!this.isDispatching) this.finish();
    else if (!this.#hasReportedEnd) {
      this.#hasReportedEnd = true;
      this.#parts.sink.onMeasured();
    }
  }

  /** Ends the measured load. With automatic warm-up, dispatch goes on as cool-down. */
  #close(cause: StopCause): void {
    if (this.phases.isClosed) return;
    if (!this.phases.isAuto) this.isDispatching = false;
    this.#drain(cause);
  }

  #stop(cause: StopCause): void {
    this.isDispatching = false;
    if (!this.#isFinished && this.#stopCause !== 'interrupted') this.#drain(cause);
  }

  #drain(cause: StopCause): void {
    const { load, target } = this.job;
    const untilTimeoutMs = target.saved.timeoutSeconds * 1000 + TIMEOUT_LEAD_MS;
    const defaultMs =
      cause === 'interrupted' ? Math.min(untilTimeoutMs, MAX_DEFAULT_INTERRUPT_GRACE_MS) : untilTimeoutMs;
    const graceMs = load.graceSeconds === undefined ? defaultMs : load.graceSeconds * 1000;
    this.#stopCause = cause;
    this.phases.isClosed = true;
    this.warmUp = undefined;
    this.clock.near(this.clock.nowMs() + graceMs, () => this.#hasReportedEnd || this.finish());
    this.#checkProgress();
  }

  #armDeadline(deadlineMs: number): void {
    if (!Number.isFinite(deadlineMs)) return;
    this.clock.near(deadlineMs + (this.job.pacing.kind === 'closed' ? 0 : DEADLINE_SLACK_MS), () => {
      if (!this.phases.isClosed) this.onDeadline();
      this.#close('duration');
    });
  }

  #armTick(): void {
    const nextMs = (Math.floor(Math.max(this.startMs, this.clock.nowMs()) / TICK_MS) + 1) * TICK_MS;
    this.clock.near(nextMs, () => {
      if (this.#isFinished) return;
      this.#tick();
      this.#armTick();
    });
  }

  #tick(stopped?: StopCause): void {
    const { tally, phases } = this;
    const nowMs = this.clock.nowMs();
    const isMeasuring = this.#measuredInFlight > 0 || tally.sentMeasured > 0 || (stopped && phases.hasMeasured);
    const loop = this.#parts.takeLoopReport?.();
    const isPrelude = this.job.origin === 'prelude';
    const tick: Tick = {
      thread: this.job.thread,
      atMs: roundToMicrosecond(nowMs),
      phase: isPrelude ? 'warm-up' : phases.at(nowMs),
      inFlight: this.#flights.size,
      ...tally.save(),
      ...(isMeasuring && { loop }),
      ...(this.#isUnsteady && { unsteady: true }),
      ...(stopped && !(isPrelude && stopped === 'conversations') && { stopped }),
    };
    this.tally = new Tally();
    this.tally.peakInFlight = this.#flights.size;
    this.#parts.sink.onTick(tick);
  }
}
