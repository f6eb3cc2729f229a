const SLOT_BITS = 20;
const SLOTS = 2 ** SLOT_BITS;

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

/** Where a key is in an open-addressed table, or else the empty slot where it belongs. */
function slotOf(table: Int32Array, key: number): number {
  let slot = key >>> (32 - SLOT_BITS);
  while (table[slot] !== key && table[slot] !== 0) slot = (slot + 1) % SLOTS;
  return slot;
}

/**
 * The prefixes that an ideal cache would hold, by their hashes. It keeps at least the last half million, which for a
 * Mooncake trace is 268 million tokens. The tables are fixed, since a `Set` pauses for milliseconds when it grows.
 */
export class IdealCache {
  #recent = new Int32Array(SLOTS);
  #older = new Int32Array(SLOTS);
  #recentCount = 0;

  /** Remembers a prefix, and says whether it was there already. */
  touch(hash: number): boolean {
    const key = hash || 1;
    const slot = slotOf(this.#recent, key);
    if (this.#recent[slot] === key) return true;
    this.#recent[slot] = key;
    const wasHeld = this.#older[slotOf(this.#older, key)] === key;
    if (++this.#recentCount === SLOTS / 2) {
      [this.#older, this.#recent] = [this.#recent, this.#older.fill(0)];
      this.#recentCount = 0;
    }
    return wasHeld;
  }
}
