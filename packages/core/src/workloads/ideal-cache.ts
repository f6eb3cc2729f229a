const BLOCKS_A_GENERATION = 2 ** 19;

/** Folds a 32-bit value into the hash of all that came before it. */
export function chainHash(hash: number, value: number): number {
  const mixed = Math.imul(hash ^ value, 0x9e3779b1);
  return (Math.imul(mixed ^ (mixed >>> 15), 0x85ebca77) + 0x27d4eb2f) | 0;
}

export function hashText(text: string, seed = 0, start = 0, end = text.length): number {
  let hash = seed;
  for (let at = start; at < end; at++) hash = chainHash(hash, text.charCodeAt(at));
  return hash;
}

/**
 * The prefixes that an ideal cache would hold, by their hashes. To bound memory it forgets those not used among the
 * last half million, which for a Mooncake trace is 268 million tokens.
 */
export class IdealCache {
  #recent = new Set<number>();
  #older = new Set<number>();

  /** Remembers a prefix, and says whether it was there already. */
  touch(hash: number): boolean {
    const sizeBefore = this.#recent.size;
    if (this.#recent.add(hash).size === sizeBefore) return true;
    const wasHeld = this.#older.has(hash);
    if (this.#recent.size === BLOCKS_A_GENERATION) [this.#older, this.#recent] = [this.#recent, new Set()];
    return wasHeld;
  }
}
