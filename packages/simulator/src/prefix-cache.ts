export interface PrefixCache {
  /** How many leading blocks are held. */
  match(blockHashes: readonly number[]): number;
  store(blockHashes: readonly number[]): void;
  clear(): void;
}

/** A link in the ring of blocks, which is ordered by last use. */
class Block {
  older: Block = this;
  newer: Block = this;
  constructor(readonly hash: number) {}
}

function unlink(block: Block): void {
  block.older.newer = block.newer;
  block.newer.older = block.older;
}

export function createPrefixCache(capacityBlocks: number): PrefixCache {
  const blocks = new Map<number, Block>();
  // The ring's fixed point: the oldest block is on its `newer` side and the newest on its `older` side.
  let anchor = new Block(0);

  function touch(hash: number): void {
    let block = blocks.get(hash);
    if (block) unlink(block);
    else {
      block = new Block(hash);
      blocks.set(hash, block);
    }
    block.older = anchor.older;
    block.newer = anchor;
    anchor.older.newer = block;
    anchor.older = block;
  }

  return {
    match(blockHashes) {
      const firstMiss = blockHashes.findIndex((hash) => !blocks.has(hash));
      return firstMiss === -1 ? blockHashes.length : firstMiss;
    },
    store(blockHashes) {
      // Deepest first, so that they are evicted first: a block is useless without those before it.
      for (const hash of blockHashes.slice(0, capacityBlocks).reverse()) touch(hash);
      while (blocks.size > capacityBlocks) {
        blocks.delete(anchor.newer.hash);
        unlink(anchor.newer);
      }
    },
    clear() {
      blocks.clear();
      anchor = new Block(0);
    },
  };
}
