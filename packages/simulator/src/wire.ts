import type { ServerResponse } from 'node:http';
import type { Fault, FaultKind } from './faults.js';

/** The way out for a reply's bytes. Delivery quirks wrap the plain one. */
export interface Wire {
  write(text: string): void;
  /** Calls back once all that was written has been handed to the response. */
  flush(then: () => void): void;
}

const LARGE_FRAME_BYTES = 1_000_000;
/** Longer writes go out in pieces of this size, since a megabyte of single bytes would take minutes. */
const MAX_TRICKLED_BYTES = 16_384;

function inOneLump(wire: Wire): Wire {
  let held = '';
  return {
    write(text) {
      held += text;
    },
    flush(then) {
      wire.write(held);
      held = '';
      wire.flush(then);
    },
  };
}

/** Pads the first JSON object with a key that clients have to read past. */
function withLargeFrame(wire: Wire): Wire {
  let isPadded = false;
  return {
    flush: wire.flush,
    write(text) {
      wire.write(isPadded ? text : text.replace('{', `{"padding":"${'x'.repeat(LARGE_FRAME_BYTES)}",`));
      isPadded ||= text.includes('{');
    },
  };
}

function byteAtATime(response: ServerResponse): Wire {
  let queue = Promise.resolve();
  async function trickle(bytes: Buffer): Promise<void> {
    const size = bytes.length > MAX_TRICKLED_BYTES ? MAX_TRICKLED_BYTES : 1;
    for (let offset = 0; offset < bytes.length && !response.destroyed; offset += size) {
      response.write(bytes.subarray(offset, offset + size));
      await new Promise(setImmediate);
    }
  }
  return {
    write(text) {
      const framed = text.replaceAll('\n\n', '\r\n\r\n: keep-alive\r\n\r\n');
      queue = queue.then(() => trickle(Buffer.from(framed)));
    },
    flush(then) {
      queue = queue.then(then);
    },
  };
}

export function createWire(response: ServerResponse, faults: readonly Fault[]): Wire {
  const has = (kind: FaultKind): boolean => faults.some((fault) => fault.kind === kind);
  let wire: Wire = has('byte-at-a-time')
    ? byteAtATime(response)
    : { write: (text) => text && response.write(text), flush: (then) => then() };
  if (has('one-lump')) wire = inOneLump(wire);
  return has('large-frame') ? withLargeFrame(wire) : wire;
}
