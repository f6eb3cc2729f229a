/** Shard `index` of `count` takes the conversations and slots whose number mod `count` is `index`. */
export interface Shard {
  index: number;
  count: number;
}

export const UNSPLIT: Shard = { index: 0, count: 1 };

/** A shard that begins its load later than this after the agreed time is late. */
export const MAX_ON_TIME_START_MS = 100;

/** How many of the items numbered 0 to `total` - 1 fall to this shard. */
export const shareOf = (total: number, shard: Shard): number =>
  Math.max(0, Math.ceil((total - shard.index) / shard.count));

/** The number, in the unsplit run, of this shard's item at `position`. */
export const unsplitIndex = (position: number, shard: Shard): number => shard.index + position * shard.count;

/** Part `part` of `parts` of a shard: the same as dealing its items out in turn. */
export const subShard = (shard: Shard, part: number, parts: number): Shard => ({
  index: unsplitIndex(part, shard),
  count: shard.count * parts,
});

/** This shard's items, from a source that can make any item from its number. */
export function* makeShard<T>(total: number, shard: Shard, make: (index: number) => T): Generator<T> {
  for (let index = shard.index; index < total; index += shard.count) yield make(index);
}

/** This shard's items, from a source that can only be read in order. */
export async function* pickShard<T>(items: Iterable<T> | AsyncIterable<T>, shard: Shard): AsyncGenerator<T> {
  let index = 0;
  for await (const item of items) if (index++ % shard.count === shard.index) yield item;
}
