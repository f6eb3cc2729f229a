import type { WorkloadShape } from './workload.js';

/** Adds up the requests that a file will lead to. */
export class ShapeTally {
  conversations = 0;
  requests = 0;
  inputTokens = 0;
  outputTokens = 0;
  longestTokens = 0;

  addRequest(inputTokens: number, outputTokens: number, opensConversation: boolean): void {
    if (opensConversation) this.conversations++;
    this.requests++;
    this.inputTokens += inputTokens;
    this.outputTokens += outputTokens;
    this.longestTokens = Math.max(this.longestTokens, inputTokens + outputTokens);
  }

  get shape(): WorkloadShape {
    return {
      meanTurns: this.requests / this.conversations,
      meanInputTokens: this.inputTokens / this.requests,
      meanOutputTokens: this.outputTokens / this.requests,
      longestTokens: this.longestTokens,
    };
  }
}
