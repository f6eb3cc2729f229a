import { type Conversation, type Message, partsOf, type Text, type Turn, tokensOf } from '../conversation.js';
import type { Setup } from '../endpoints/preflight.js';
import type { Prompt, PromptMaker } from '../endpoints/prompt.js';

export type Origin = 'main' | 'spare' | 'prelude';

export interface SessionTools {
  makePrompt: PromptMaker;
  setup: Setup;
  /** Counts plain strings. Left out where the server's counts will do, since encoding would stall the thread. */
  count: ((text: string) => number) | undefined;
}

/** One request as the plan sees it. */
export interface PlannedRequest {
  body: Buffer;
  plannedInputTokens: number | null;
  templateTokens: number | null;
  expectedCachedTokens: number;
  topUpTokens: number;
}

const notCounted = (): number => Number.NaN;

const ID_PREFIX: Record<Origin, string> = { main: 'session', spare: 'spare', prelude: 'prelude' };

/** A live conversation: its history, and the turn that comes next. */
export class Session {
  readonly conversation: Conversation;
  readonly index: number;
  readonly origin: Origin;
  readonly id: string;
  turn: number;
  readonly #tools: SessionTools;
  #prompt: Prompt | undefined;
  #messages = 0;
  /** NaN once the history holds text that was not counted. */
  #plannedTokens = 0;
  #cachedTokens: number;
  #shortfallTokens = 0;

  /** With a `turn` above 0, filler stands for the replies before it. */
  constructor(conversation: Conversation, index: number, origin: Origin, turn: number, tools: SessionTools) {
    this.conversation = conversation;
    this.index = index;
    this.origin = origin;
    this.id = conversation.id ?? `${ID_PREFIX[origin]}-${String(index).padStart(6, '0')}`;
    this.turn = turn;
    this.#tools = tools;
    this.#cachedTokens = conversation.cachedTokens ?? 0;
  }

  get next(): Turn {
    return this.conversation.turns[this.turn] as Turn;
  }

  get isAtLastTurn(): boolean {
    return this.turn === this.conversation.turns.length - 1;
  }

  request(): PlannedRequest {
    const prompt = this.#prompt ?? this.#open();
    const { text, maxTokens, stringTokens = 0 } = this.next;
    const topUpTokens = this.#shortfallTokens;
    const topUp = { key: `${this.origin}${this.index}.top-up${this.turn}`, tokens: topUpTokens };
    this.#add('user', topUpTokens > 0 ? [...partsOf(text), topUp] : text);
    this.#plannedTokens += stringTokens;
    const { template, dialect } = this.#tools.setup;
    const hasTemplate = !this.conversation.raw || dialect.api === 'chat';
    const replacedTokens = this.conversation.messages?.[0]?.role === 'system' ? (template?.stockSystemTokens ?? 0) : 0;
    const templateTokens =
      template && template.baseTokens - replacedTokens + template.tokensPerMessage * (this.#messages - 1);
    return {
      body: prompt.body(maxTokens),
      plannedInputTokens: Number.isNaN(this.#plannedTokens) ? null : this.#plannedTokens,
      templateTokens: hasTemplate ? templateTokens : 0,
      expectedCachedTokens: this.#cachedTokens,
      topUpTokens,
    };
  }

  /** Takes the server's answer into history, and moves to the next turn. */
  advance(answer: string, answerTokens: number, inputTokens: number | null): void {
    this.#prompt?.add('assistant', answer);
    this.#messages++;
    this.#plannedTokens += answerTokens;
    this.#cachedTokens = Number.isNaN(this.#plannedTokens) ? (inputTokens ?? 0) + answerTokens : this.#plannedTokens;
    this.#shortfallTokens = Math.max(0, (this.next.historyTokens ?? 0) - answerTokens);
    this.turn++;
  }

  #open(): Prompt {
    const { messages = [], turns, raw = false } = this.conversation;
    this.#prompt = this.#tools.makePrompt(raw);
    for (const { role, content } of messages) this.#add(role, content);
    for (const [turn, { text, historyTokens, maxTokens }] of turns.slice(0, this.turn).entries()) {
      this.#add('user', text);
      this.#add('assistant', { key: `${this.origin}${this.index}.reply${turn}`, tokens: historyTokens ?? maxTokens });
    }
    return this.#prompt;
  }

  #add(role: Message['role'], text: Text): void {
    this.#prompt?.add(role, text);
    this.#messages++;
    const count = this.#tools.count ?? notCounted;
    const isCountedAhead = count !== notCounted && this.next.stringTokens !== undefined;
    this.#plannedTokens += tokensOf(text, isCountedAhead ? () => 0 : count);
  }
}
