import { type Conversation, tokensOf } from '../conversation.js';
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

const SURVEYED_TURNS = 4000;

/**
 * The longest turn with its reply, and the longest cached start, among the first conversations of drawn filler. The
 * longest that could be drawn would refuse runs that never come near it.
 */
export function longestOf(
  conversationAt: (index: number) => Conversation,
  count = Number.POSITIVE_INFINITY,
): { tokens: number; cachedTokens: number } {
  const longest = { tokens: 0, cachedTokens: 0 };
  for (let index = 0, surveyed = 0; index < count && surveyed < SURVEYED_TURNS; index++) {
    const { messages = [], turns, cachedTokens = 0 } = conversationAt(index);
    let tokens = messages.reduce((sum, { content }) => sum + tokensOf(content, () => 0), 0);
    for (const { text, maxTokens, historyTokens = maxTokens } of turns) {
      tokens += tokensOf(text, () => 0);
      longest.tokens = Math.max(longest.tokens, tokens + maxTokens);
      tokens += historyTokens;
    }
    longest.cachedTokens = Math.max(longest.cachedTokens, cachedTokens);
    surveyed += turns.length;
  }
  return longest;
}
