import type { TurnRecord } from '../metrics/record.js';
import type { Failure } from './failures.js';

export type OutputKind = 'answer' | 'reasoning' | 'tool';

/** What has been observed of one reply. Frame readers fill it in; it does no parsing and no I/O. */
export class Reply {
  /** When the bytes now being read arrived, and how long they are thought to have waited for us. */
  nowMs = 0;
  nowDelayMs = 0;

  sentMs: number | null = null;
  resends = 0;
  firstOutputMs: number | null = null;
  firstAnswerMs: number | null = null;
  firstChunkMs: number | null = null;
  lastOutputMs = 0;
  finishMs: number | null = null;
  endMs: number | null = null;
  readDelayMs: number | null = null;
  finishReason: string | null = null;
  failure: Failure | undefined;
  /** The server has said that nothing more will come. */
  isDone = false;
  reading: TurnRecord['reading'] = 'stamped';

  frames = 0;
  answerFrames = 0;
  reasoningFrames = 0;
  /** Tokens seen so far: the running count where the server keeps one, else one for each frame. */
  streamedTokens = 0;
  /** The gap before each frame after the first, while wanted. */
  gapsMs: number[] | undefined;
  /** With running counts only: the count at the first frame, and the tokens of each later frame. */
  firstFrameTokens: number | undefined;
  gapTokens: number[] | undefined;

  inputTokens: number | null = null;
  outputTokens: number | null = null;
  cachedTokens: number | null = null;
  reasoningTokens: number | null = null;
  verifySteps: number | null = null;
  acceptLength: number | null = null;

  readonly maxTokens: number;
  readonly #firstChunkThreshold: number;

  constructor(maxTokens: number, firstChunkThreshold: number, keepGaps: boolean) {
    this.maxTokens = maxTokens;
    this.#firstChunkThreshold = firstChunkThreshold;
    this.gapsMs = keepGaps ? [] : undefined;
  }

  /** Notes an output frame. `runningTokens` is the server's count so far, or 0 if the frame has none. */
  output(kind: OutputKind, runningTokens: number): void {
    const { nowMs } = this;
    if (this.frames === 0) {
      this.firstOutputMs = nowMs;
      this.readDelayMs = this.nowDelayMs;
      this.streamedTokens = Math.max(1, runningTokens);
      if (runningTokens > 0) {
        this.firstFrameTokens = runningTokens;
        this.gapTokens = [];
      }
    } else {
      const tokens = this.gapTokens && runningTokens > 0 ? Math.max(0, runningTokens - this.streamedTokens) : 1;
      this.streamedTokens += tokens;
      if (this.gapsMs) {
        this.gapsMs.push(nowMs - this.lastOutputMs);
        this.gapTokens?.push(tokens);
      }
    }
    this.lastOutputMs = nowMs;
    if (++this.frames === this.#firstChunkThreshold) this.firstChunkMs = nowMs;
    if (kind === 'reasoning') this.reasoningFrames++;
    else if (kind === 'answer' && this.answerFrames++ === 0) this.firstAnswerMs = nowMs;
  }

  finish(reason: string): void {
    this.finishMs ??= this.nowMs;
    // It is saved as it is, so it must be a plain name and not an echo of the request.
    this.finishReason ??= /^[a-z_]{1,24}$/i.test(reason) ? reason : 'other';
  }

  /** The first failure is the cause; later ones follow from it. */
  fail(reason: string, message: string): void {
    this.failure ??= { reason, message };
  }
}
