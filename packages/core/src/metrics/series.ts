const BINS = 8192;

/**
 * Amounts over time, in constant memory: bins start at 1 ms and double in width as the run grows. The measured
 * window is known only at the end, so this is how throughput is found without keeping the records.
 */
export class Series {
  #widthMs = 1;
  readonly #sums = new Float64Array(BINS);
  readonly #firstMs = new Float64Array(BINS).fill(Number.POSITIVE_INFINITY);
  readonly #lastMs = new Float64Array(BINS).fill(Number.NEGATIVE_INFINITY);

  add(atMs: number, amount: number): void {
    while (atMs >= BINS * this.#widthMs) this.#widen();
    this.#addToBin(Math.max(0, Math.floor(atMs / this.#widthMs)), amount, atMs, atMs);
  }

  /** The amount after `fromMs`, up to and including `toMs`. */
  between(fromMs: number, toMs: number): number {
    return this.#upTo(toMs) - this.#upTo(fromMs);
  }

  /** The mean of the running total between two times. */
  meanLevel(fromMs: number, toMs: number): number {
    let area = 0;
    for (let bin = 0; bin < BINS; bin++) {
      const sum = this.#sums[bin] as number;
      if (sum === 0) continue;
      const atMs = ((this.#firstMs[bin] as number) + (this.#lastMs[bin] as number)) / 2;
      area += sum * Math.max(0, toMs - Math.max(fromMs, atMs));
    }
    return area / (toMs - fromMs);
  }

  #upTo(atMs: number): number {
    let total = 0;
    for (let bin = 0; bin < BINS; bin++) {
      const sum = this.#sums[bin] as number;
      if (sum === 0) continue;
      const [firstMs, lastMs] = [this.#firstMs[bin] as number, this.#lastMs[bin] as number];
      if (firstMs <= atMs) total += lastMs <= atMs ? sum : (sum * (atMs - firstMs)) / (lastMs - firstMs);
    }
    return total;
  }

  #addToBin(bin: number, amount: number, firstMs: number, lastMs: number): void {
    (this.#sums[bin] as number) += amount;
    this.#firstMs[bin] = Math.min(this.#firstMs[bin] as number, firstMs);
    this.#lastMs[bin] = Math.max(this.#lastMs[bin] as number, lastMs);
  }

  #widen(): void {
    this.#widthMs *= 2;
    for (let bin = 1; bin < BINS; bin++) {
      this.#addToBin(bin >> 1, this.#sums[bin] as number, this.#firstMs[bin] as number, this.#lastMs[bin] as number);
      this.#sums[bin] = 0;
      this.#firstMs[bin] = Number.POSITIVE_INFINITY;
      this.#lastMs[bin] = Number.NEGATIVE_INFINITY;
    }
  }
}
