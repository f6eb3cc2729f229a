/** First in, first out. An array's own `shift` takes linear time once it is large. */
export class Queue<Item> {
  #incoming: Item[] = [];
  #outgoing: Item[] = [];

  get length(): number {
    return this.#incoming.length + this.#outgoing.length;
  }

  push(item: Item): void {
    this.#incoming.push(item);
  }

  peek(): Item | undefined {
    return this.#outgoing.at(-1) ?? this.#incoming[0];
  }

  shift(): Item | undefined {
    if (this.#outgoing.length === 0) [this.#outgoing, this.#incoming] = [this.#incoming.reverse(), this.#outgoing];
    return this.#outgoing.pop();
  }
}
