import type { Dispatcher } from 'undici';
import { type LoopWatch, loopTurn } from '../runners/loop-watch.js';
import type { BodyReader } from './body-reader.js';
import { type Connection, type Connections, type OwnedSocket, passToUndici, type ReadListener } from './connections.js';
import { type Headers, networkFailure, statusFailure } from './failures.js';
import { decodeBytes } from './frame-reader.js';
import type { KeepAlive } from './keep-alive.js';
import type { ReadBatcher } from './read-batcher.js';
import type { Reply } from './reply.js';
import { type ChunkSink, isLineEnd, takeWholeChunks } from './whole-chunks.js';

/** One request, and where its reply goes. */
export interface Call {
  body: Buffer;
  sessionId: string;
  reply: Reply;
  reader: BodyReader;
  /** Called once, soon after `reply.endMs` is set, unless the call is cancelled first. */
  onEnd(): void;
}

/** What the exchanges of one transport share. */
export interface Wire {
  connections: Connections;
  keepAlive: KeepAlive;
  path: string;
  headers: string[];
  sendsSessionId: boolean;
  timeoutMs: number;
  open: Set<Exchange>;
  nowMs(): number;
  watch: LoopWatch;
  /** Runs work that can wait: at once, unless other sockets are waiting to be read. */
  soon(work: () => void): void;
  batcher: ReadBatcher | undefined;
  /** Told of tokens that arrived between two times. */
  onTokens(tokens: number, fromMs: number, toMs: number): void;
}

const MAX_ERROR_BYTES = 64 * 1024;
/** How long to wait for usage after the finish reason, and for the end of the body after that. */
const LINGER_MS = 2000;
/** A server that closed an idle socket shows it within a round trip. Later, it has had the request. */
const STALE_SOCKET_MS = 1000;
/** Reads this close together are one backlog, even in different turns of the event loop. */
const SAME_BACKLOG_MS = 0.5;

/** Runs one call on a connection, as undici's handler. */
export class Exchange implements Dispatcher.DispatchHandler, ReadListener, ChunkSink {
  readonly #call: Call;
  readonly #reply: Reply;
  readonly #wire: Wire;
  readonly #startMs: number;
  readonly #isAlwaysStamped: boolean;
  #connection: Connection | undefined;
  #refusal: { status: number; headers: Headers; body: string } | undefined;
  #hasBytes = false;
  #hasHeaders = false;
  #isChunked = false;
  /** Where, in its buffer, the last body bytes that undici gave us ended. */
  #dataEndOffset = -1;
  #isBetweenChunks = false;
  #hasEnded = false;
  #isBodyOver = false;
  #countedTokens = 0;
  #pausedAtMs: number | undefined;
  #backlogReadMs = Number.NEGATIVE_INFINITY;
  #backlogTurn: number | undefined;
  #resumeTimer: NodeJS.Timeout | undefined;

  constructor(call: Call, wire: Wire) {
    this.#call = call;
    this.#reply = call.reply;
    this.#wire = wire;
    this.#startMs = wire.nowMs();
    this.#isAlwaysStamped = wire.batcher?.drawAlwaysStamped() ?? true;
    wire.watch.noteWork(this.#startMs);
    wire.open.add(this);
    this.#dispatch(wire.connections.take());
  }

  cancel(): void {
    this.#hasEnded = true;
    this.#letGo(false);
  }

  /** Called now and then, in place of a timer for each request. */
  checkTime(nowMs: number): void {
    const reply = this.#reply;
    const isSettled = this.#hasEnded || reply.finishMs !== null;
    if (isSettled ? nowMs - (reply.finishMs ?? 0) < LINGER_MS : nowMs - this.#startMs < this.#wire.timeoutMs) return;
    if (!isSettled && !this.#refusal)
      reply.fail('timeout', `no complete reply within ${this.#wire.timeoutMs / 1000} s`);
    this.#letGo(false);
    this.#end();
  }

  onRead(buffer: Buffer, length: number, socket: OwnedSocket): boolean {
    const nowMs = this.#wire.nowMs();
    this.#reply.nowMs = nowMs;
    this.#reply.nowDelayMs = this.#wire.watch.readDelayMs(nowMs);
    this.#hasBytes = true;
    const taken = this.#isBetweenChunks ? takeWholeChunks(buffer, length, this) : 0;
    if (taken < length) this.#passOn(buffer.subarray(taken, length), socket);
    return this.#afterRead();
  }

  onChunk(bytes: Buffer, start: number, end: number): void {
    this.#call.reader.feedBytes(bytes, start, end);
  }

  #passOn(read: Buffer, socket: OwnedSocket): void {
    // undici keeps pieces of the headers until they are whole, so those need a copy.
    const bytes = this.#hasHeaders ? read : Buffer.from(read);
    this.#dataEndOffset = -1;
    passToUndici(socket, bytes);
    const endsWithChunk = this.#dataEndOffset >= 0 && this.#dataEndOffset + 2 === bytes.byteOffset + bytes.length;
    this.#isBetweenChunks = this.#isChunked && endsWithChunk && isLineEnd(bytes, bytes.length - 2);
  }

  #afterRead(): boolean {
    const reply = this.#reply;
    const { nowMs } = reply;
    const wire = this.#wire;
    if (this.#hasEnded) return true;
    if (reply.streamedTokens > this.#countedTokens) {
      wire.onTokens(reply.streamedTokens - this.#countedTokens, this.#pausedAtMs ?? nowMs, nowMs);
      this.#countedTokens = reply.streamedTokens;
    }
    if (this.#isBacklog(nowMs)) this.#afterBacklog();
    else this.#backlogTurn = undefined;
    if (reply.failure || (this.#refusal?.body.length ?? 0) > MAX_ERROR_BYTES) this.#letGo(false);
    if (!this.#connection || reply.isDone || this.#isBodyOver) {
      this.#end();
      return true;
    }
    if (this.#isAlwaysStamped || !wire.batcher?.isActive) return true;
    return this.#resumeTimer === undefined && !this.#pause(wire.batcher.pauseMsFor(reply));
  }

  onRequestStart(): void {
    this.#reply.sentMs = this.#wire.nowMs();
  }

  onResponseStart(_controller: unknown, status: number, headers: Headers): void {
    if (status < 200) return;
    this.#hasHeaders = true;
    this.#isChunked = status === 200 && headers['transfer-encoding'] === 'chunked';
    if (status !== 200) this.#refusal = { status, headers, body: '' };
    const idleMs = this.#idleMs();
    if (idleMs !== undefined) this.#wire.keepAlive.noteAnsweredAfter(idleMs);
  }

  onResponseData(_controller: unknown, chunk: Buffer): void {
    this.#dataEndOffset = chunk.byteOffset + chunk.length;
    if (this.#refusal) this.#refusal.body += chunk.toString('latin1');
    else this.onChunk(chunk, 0, chunk.length);
  }

  onResponseEnd(): void {
    if (!this.#connection) return;
    this.#isBodyOver = true;
    this.#connection.repliedAtMs = this.#refusal ? undefined : this.#reply.nowMs - this.#reply.nowDelayMs;
    if (!this.#refusal) this.#call.reader.end();
    this.#letGo(true);
    // A body that ends with its connection has no read to follow it.
    if (!this.#hasEnded) queueMicrotask(() => this.#end());
  }

  onResponseError(_controller: unknown, error: Error): void {
    const connection = this.#connection;
    // undici also reports the connections that we end ourselves, and does so later.
    if (!connection || (error as { code?: string }).code === 'UND_ERR_DESTROYED') return;
    const reply = this.#reply;
    const failure = networkFailure(error);
    const wasDropped = failure.reason === 'connection-reset' || failure.reason === 'connection-closed';
    if (wasDropped && this.#mayHaveMetIdleClose(connection)) {
      this.#wire.connections.discard(connection);
      reply.resends++;
      reply.sentMs = null;
      this.#dispatch(this.#wire.connections.create());
      return;
    }
    // After the finish reason only the usage is lost, and that is estimated.
    if (reply.finishMs === null && !this.#refusal) reply.failure ??= failure;
    this.#letGo(false);
    queueMicrotask(() => this.#end());
  }

  /** From the socket's last reply to our write, which undici puts off by a turn of the loop. */
  #idleMs(): number | undefined {
    const repliedAtMs = this.#connection?.repliedAtMs;
    const { sentMs } = this.#reply;
    return repliedAtMs === undefined || sentMs === null ? undefined : sentMs - repliedAtMs;
  }

  #mayHaveMetIdleClose({ hasIdled }: Connection): boolean {
    const { keepAlive, nowMs } = this.#wire;
    const idleMs = this.#idleMs();
    if (idleMs !== undefined && keepAlive.outlasts(idleMs)) return false;
    return hasIdled && !this.#hasBytes && nowMs() - (this.#reply.sentMs ?? this.#startMs) < STALE_SOCKET_MS;
  }

  #dispatch(connection: Connection): void {
    const { path, headers, sendsSessionId } = this.#wire;
    this.#connection = connection;
    connection.listener = this;
    const all = sendsSessionId && this.#call.sessionId ? [...headers, 'x-session-id', this.#call.sessionId] : headers;
    connection.client.dispatch({ method: 'POST', path, headers: all, body: this.#call.body }, this);
  }

  #pause(pauseMs: number): boolean {
    // The gaps of streams that could not be paused go too: keeping them would favour short replies.
    this.#reply.gapsMs = undefined;
    if (pauseMs === 0) return false;
    this.#reply.reading = 'batched';
    this.#pausedAtMs = this.#reply.nowMs;
    this.#resumeTimer = setTimeout(() => {
      this.#resumeTimer = undefined;
      this.#pausedAtMs ??= this.#reply.nowMs;
      this.#connection?.socket?.resume();
    }, pauseMs);
    return true;
  }

  /** TLS delivers a backlog a record at a time, in one turn of the loop, and the thread may stall between two. */
  #isBacklog(nowMs: number): boolean {
    if (this.#pausedAtMs !== undefined || nowMs - this.#backlogReadMs < SAME_BACKLOG_MS) return true;
    return this.#backlogTurn !== undefined && this.#backlogTurn === loopTurn();
  }

  #afterBacklog(): void {
    const reply = this.#reply;
    this.#pausedAtMs = undefined;
    this.#backlogReadMs = reply.nowMs;
    this.#backlogTurn = loopTurn();
    if (reply.finishMs === null && reply.streamedTokens < reply.maxTokens) return;
    reply.reading = 'batched-to-end';
    this.#wire.batcher?.giveUp();
  }

  #letGo(isReusable: boolean): void {
    const connection = this.#connection;
    if (!connection) return;
    this.#connection = undefined;
    this.#wire.open.delete(this);
    clearTimeout(this.#resumeTimer);
    if (isReusable && this.#resumeTimer === undefined) this.#wire.connections.release(connection);
    else this.#wire.connections.discard(connection);
  }

  #end(): void {
    if (this.#hasEnded) return;
    this.#hasEnded = true;
    const refusal = this.#refusal;
    if (refusal) this.#reply.failure = statusFailure(refusal.status, refusal.headers, decodeBytes(refusal.body));
    else if (!this.#reply.failure) this.#wire.batcher?.learnFrom(this.#reply);
    this.#reply.endMs = this.#wire.nowMs();
    this.#wire.soon(this.#call.onEnd);
  }
}
