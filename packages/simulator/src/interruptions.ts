import type { Exchange } from './exchange.js';
import type { Interruption } from './faults.js';
import { errorEnding, FAILURE_MESSAGE, type Finish, type Frames, NO_OUTPUT } from './frames.js';
import { FILLER, HttpError, resetConnection, sendError, writeForever } from './http.js';
import type { Settings } from './options.js';
import type { Wire } from './wire.js';

/** What an interruption may do to the reply that it strikes. */
export interface LiveReply {
  readonly exchange: Exchange;
  readonly wire: Wire;
  readonly frames: Frames;
  readonly isStream: boolean;
  /** Makes more tokens, and gives their frame. */
  nextFrame(tokens: number): string;
  /** Sends the tokens still owed, and a sound ending. */
  finish(): void;
  /** Sends the text and ends the body. */
  end(text: string): void;
}

const COMMENT_INTERVAL_MS = 100;
/** Lets the client read the frames that came before a reset. */
const RESET_DELAY_MS = 20;
const ENDLESS_TOKENS_PER_FRAME = 1024;

/** How many of a reply's tokens are sent before the fault. */
export function tokensBefore({ kind, afterTokens }: Interruption, replyTokens: number): number {
  if (kind === 'no-output') return 0;
  return Math.min(replyTokens, afterTokens ?? (kind === 'stall' ? 0 : Math.ceil(replyTokens / 2)));
}

export function interrupt(reply: LiveReply, fault: Interruption, settings: Settings): void {
  const { exchange, wire, frames, isStream } = reply;
  const { response } = exchange;
  const endWith = (finish: Finish): void =>
    reply.end(isStream ? frames.ending(NO_OUTPUT, finish) : JSON.stringify(frames.whole(finish)));
  const cutBody = (): string => (isStream ? '' : JSON.stringify(frames.whole('length')).slice(0, -2));

  function sendComments(): void {
    wire.write(isStream ? ': keep-alive\n\n' : ' ');
    exchange.after(COMMENT_INTERVAL_MS, sendComments);
  }

  switch (fault.kind) {
    case 'error-frame':
      if (isStream) reply.end(errorEnding(fault.shape ?? settings.frameShape, fault.status ?? 500, frames));
      else {
        exchange.settle();
        sendError(response, settings.frameShape, new HttpError(fault.status ?? 500, FAILURE_MESSAGE));
      }
      break;
    case 'abort-finish':
      endWith('abort');
      break;
    case 'content-filter':
      endWith('content_filter');
      break;
    case 'no-output':
      endWith('stop');
      break;
    case 'close-without-finish':
      reply.end(cutBody());
      break;
    case 'reset-mid-stream':
      wire.write(cutBody());
      exchange.settle();
      wire.flush(() => exchange.after(RESET_DELAY_MS, () => resetConnection(response)));
      break;
    case 'stall':
      sendComments();
      break;
    case 'bad-json-frame':
      if (isStream) {
        // The rest is sound, so a client that skips the bad frame sees a success.
        wire.write('data: {"choices":[{"index":\n\n');
        reply.finish();
      } else reply.end(cutBody());
      break;
    case 'endless-frame':
    case 'endless-stream': {
      const inFrames = isStream && fault.kind === 'endless-stream';
      if (!inFrames) wire.write(`${isStream ? 'data: ' : ''}{"text":"`);
      wire.flush(() => writeForever(response, () => (inFrames ? reply.nextFrame(ENDLESS_TOKENS_PER_FRAME) : FILLER)));
      break;
    }
  }
}
