import type { Random } from '../random.js';
import type { Reply } from './reply.js';

const ALWAYS_STAMPED_SHARE = 1 / 16;
const MAX_PAUSE_MS = 500;
const PAUSE_STEP_MS = 10;
const MIN_FRAMES_FOR_PACE = 8;
const BUSY_SHARE = 0.6;
/** Below this, reading cannot be what keeps the thread busy. */
const MIN_TOKENS_PER_SECOND = 15_000;

/**
 * Decides when streams are left unread in mid-reply. Waking for each token is most of a client's cost, so a
 * thread that would fall behind reads most streams in batches, and stays prompt for first and last tokens.
 */
export class ReadBatcher {
  isActive = false;
  readonly #random: Random;
  #hasGivenUp = false;
  #tokensPerFrame: number;
  #busyShare = 0;
  #tokensPerSecond = 0;
  #tokensPerSecondAtStart = 0;

  constructor(random: Random, tokensPerFrame: number) {
    this.#random = random;
    this.#tokensPerFrame = tokensPerFrame;
  }

  /** Gaps come from these streams alone, so they are chosen before anything is known of them. */
  drawAlwaysStamped(): boolean {
    return this.#random() < ALWAYS_STAMPED_SHARE;
  }

  /** Takes the latest sample of the thread's load. */
  observe(busyShare: number, tokensPerSecond: number): void {
    this.#busyShare += (busyShare - this.#busyShare) / 2;
    this.#tokensPerSecond += (tokensPerSecond - this.#tokensPerSecond) / 64;
    if (this.isActive) {
      this.isActive = this.#tokensPerSecond > this.#tokensPerSecondAtStart / 2;
    } else if (!this.#hasGivenUp && this.#busyShare > BUSY_SHARE && tokensPerSecond > MIN_TOKENS_PER_SECOND) {
      this.isActive = true;
      this.#tokensPerSecond = this.#tokensPerSecondAtStart = tokensPerSecond;
    }
  }

  /** How long this stream may go unread: half of the time that it still needs, or 0 near any mark that is timed. */
  pauseMsFor(reply: Reply): number {
    const { frames, firstOutputMs, firstAnswerMs, firstChunkMs, finishMs } = reply;
    if (firstAnswerMs === null || firstChunkMs === null || finishMs !== null || frames < MIN_FRAMES_FOR_PACE) return 0;
    const tokens = reply.firstFrameTokens ? reply.streamedTokens : frames * this.#tokensPerFrame;
    const msPerToken = (reply.lastOutputMs - (firstOutputMs as number)) / tokens;
    const pauseMs = Math.min(MAX_PAUSE_MS, ((reply.maxTokens - tokens) * msPerToken) / 2);
    const isWorthIt = pauseMs >= Math.max(2 * PAUSE_STEP_MS, (3 * msPerToken * tokens) / frames);
    return isWorthIt ? pauseMs - (pauseMs % PAUSE_STEP_MS) : 0;
  }

  learnFrom({ outputTokens, frames }: Reply): void {
    if (outputTokens && frames >= MIN_FRAMES_FOR_PACE) {
      this.#tokensPerFrame += (outputTokens / frames - this.#tokensPerFrame) / 8;
    }
  }

  /** A stream ended while it was unread, so this server's replies cannot be foreseen. */
  giveUp(): void {
    this.#hasGivenUp = true;
    this.isActive = false;
  }
}
