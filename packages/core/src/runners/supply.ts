import type { Conversation, Conversations } from '../conversation.js';
import { Queue } from './queue.js';

export type Deliver = (conversations: Conversation[], isLast: boolean) => void;

/** Asks for up to `count` conversations. They may be delivered in pieces, at once or later. */
export type Order = (count: number, deliver: Deliver) => void;

/** Conversations ready for a runner, which cannot wait for them without falling behind. */
export class Supply {
  /** Told when conversations, or the news that there are no more, have come late. */
  onRefill: () => void = () => {};
  readonly #ready = new Queue<Conversation>();
  readonly #order: Order;
  readonly #lookAhead: number;
  #ordered = 0;
  #isOver = false;
  #isOrdering = false;

  constructor(order: Order, lookAhead: number) {
    this.#order = order;
    this.#lookAhead = lookAhead;
    this.#restock();
  }

  get isExhausted(): boolean {
    return this.#isOver && this.#ready.length === 0;
  }

  get isStocked(): boolean {
    return this.#isOver || this.#ordered === 0;
  }

  take(): Conversation | undefined {
    const conversation = this.#ready.shift();
    this.#restock();
    return conversation;
  }

  #restock(): void {
    const stock = this.#ready.length + this.#ordered;
    if (this.#isOver || stock > this.#lookAhead * 0.875) return;
    this.#ordered += this.#lookAhead - stock;
    this.#isOrdering = true;
    this.#order(this.#lookAhead - stock, this.#receive);
    this.#isOrdering = false;
  }

  readonly #receive: Deliver = (conversations, isLast) => {
    for (const conversation of conversations) this.#ready.push(conversation);
    this.#ordered -= conversations.length;
    this.#isOver ||= isLast;
    if (!this.#isOrdering) this.onRefill();
  };
}

/** Reads one source on the caller's thread, and deals its first `limit` conversations to the threads in turn. */
export class Dealer {
  readonly isAsync: boolean;
  readonly #iterator: Iterator<Conversation> | AsyncIterator<Conversation>;
  readonly #hands: { wanted: number; dealt: Conversation[]; deliver?: Deliver }[];
  readonly #onError: (error: unknown) => void;
  #left: number;
  #position = 0;
  #isReading = false;

  constructor(source: Conversations, limit: number, threads: number, onError: (error: unknown) => void) {
    this.isAsync = Symbol.asyncIterator in source;
    this.#iterator = Symbol.asyncIterator in source ? source[Symbol.asyncIterator]() : source[Symbol.iterator]();
    this.#hands = Array.from({ length: threads }, () => ({ wanted: 0, dealt: [] }));
    this.#left = limit;
    this.#onError = onError;
  }

  orderFor(thread: number): Order {
    const hand = this.#hands[thread] as { wanted: number; deliver?: Deliver };
    return (count, deliver) => {
      hand.wanted += count;
      hand.deliver = deliver;
      if (!this.#isReading) void this.#read();
    };
  }

  /** Lets a generator run its `finally`. It is not waited for: it may be stuck in an `await`. */
  close(): void {
    this.#left = 0;
    (async () => this.#iterator.return?.())().catch(this.#onError);
  }

  /** Never awaits a source that is not async, so that such a one delivers inside the order. */
  async #read(): Promise<void> {
    this.#isReading = true;
    do {
      while (this.#left > 0 && this.#hands.some(({ wanted, dealt }) => dealt.length < wanted)) {
        try {
          const step = this.#iterator.next();
          const { done, value } = this.isAsync ? await step : (step as IteratorResult<Conversation>);
          this.#left = done ? 0 : this.#left - 1;
          if (!done) this.#hands[this.#position++ % this.#hands.length]?.dealt.push(value);
        } catch (error) {
          this.#left = 0;
          this.#onError(error);
        }
        if (this.isAsync) this.#deliver();
      }
    } while (this.#deliver());
    this.#isReading = false;
  }

  /** Says whether anything was delivered, which may have led to new orders. */
  #deliver(): boolean {
    let hasDelivered = false;
    for (const hand of this.#hands) {
      const conversations = hand.dealt.splice(0, hand.wanted);
      const isLast = this.#left <= 0 && hand.dealt.length === 0;
      const { deliver } = hand;
      if (!deliver || (conversations.length === 0 && !isLast)) continue;
      hand.wanted -= conversations.length;
      if (isLast) hand.deliver = undefined;
      hasDelivered = true;
      deliver(conversations, isLast);
    }
    return hasDelivered;
  }
}
