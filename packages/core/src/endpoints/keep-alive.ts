/** A socket that is used again this soon after a reply has not been idle by any server's measure. */
const AT_ONCE_MS = 5;
/** Leaves room for a server whose idle timer once fired late. */
const SAFE_SHARE = 0.5;

/**
 * Learns how long the server keeps a socket open after a reply. A request that meets an idle close may be sent again,
 * but one that the server dropped is a failure, and on the wire the two look alike.
 */
export class KeepAlive {
  /** Stays unknown for a server that closes after every reply without saying so, as llama.cpp does. */
  #longestKeptMs: number | undefined;

  noteAnsweredAfter(idleMs: number): void {
    this.#longestKeptMs = Math.max(this.#longestKeptMs ?? 0, idleMs);
  }

  outlasts(idleMs: number): boolean {
    return this.#longestKeptMs !== undefined && idleMs < Math.max(AT_ONCE_MS, SAFE_SHARE * this.#longestKeptMs);
  }
}
