import { Socket } from 'node:net';
import type { Client as UndiciClient } from 'undici';
import { connectorOf, type Route, socketOpener } from './route.js';
import { Client, connectNow } from './undici.js';

// vLLM, SGLang, TensorRT-LLM and llama.cpp close idle sockets at 5 s, and reuse at that instant is reset.
const IDLE_SOCKET_MS = 4000;
const OPENING_BATCH = 128;

/** Takes each read from its socket, and passes on what undici has to see. */
export interface ReadListener {
  /** The buffer is reused by the next read. Returns false to stop reading until `socket.resume()`. */
  onRead(buffer: Buffer, length: number, socket: OwnedSocket): boolean;
}

/** One undici client, which has one socket at a time and runs one request on it. */
export interface Connection {
  client: UndiciClient;
  socket: Socket | undefined;
  /** The socket has been idle for a while, so the server may be closing it as we write. */
  hasIdled: boolean;
  /** When the socket's latest reply arrived, if it had status 200. */
  repliedAtMs: number | undefined;
  listener: ReadListener | undefined;
}

export interface OwnedSocket extends Socket {
  owner?: Connection;
  unread?: Buffer | null;
}

/** Has undici parse these bytes now. */
export function passToUndici(socket: OwnedSocket, bytes: Buffer): void {
  socket.unread = bytes;
  socket.emit('readable');
  socket.unread = null;
}

// Node itself calls read(0), to start reading and to raise 'end'.
function read(this: OwnedSocket, size?: number): Buffer | null {
  if (size === 0) return Socket.prototype.read.call(this, 0);
  const bytes = this.unread ?? null;
  this.unread = null;
  return bytes;
}

/**
 * Kept-alive connections, on a free list (undici's own pool scans its clients for each request).
 *
 * Sockets read into one shared buffer and hand the bytes to undici in the same call. That saves an allocation
 * and a turn of the stream machinery for every token, and lets a read be stamped before anything is parsed.
 */
export class Connections {
  readonly #origin: string;
  readonly #closing = new AbortController();
  readonly #openSocket: () => Promise<Socket>;
  readonly #all = new Set<Connection>();
  readonly #free: Connection[] = [];

  constructor(route: Route) {
    const buffer = Buffer.allocUnsafeSlow(256 * 1024);
    function onRead(this: OwnedSocket, length: number): boolean {
      const listener = this.owner?.listener;
      if (listener) return listener.onRead(buffer, length, this);
      passToUndici(this, Buffer.from(buffer.subarray(0, length)));
      return true;
    }
    this.#origin = route.origin;
    this.#openSocket = socketOpener(route, this.#closing.signal, { buffer, callback: onRead });
  }

  /** Opens sockets before the clock starts. One that cannot be opened fails a request later, where it is counted. */
  async openAhead(count: number): Promise<void> {
    const openOne = (): Promise<boolean> =>
      new Promise((resolve) => {
        const connection = this.create();
        connection.client.once('connectionError', () => resolve(false));
        connectNow(connection.client, () => {
          this.release(connection);
          resolve(true);
        });
      });
    for (let opened = 0; opened < count; opened += OPENING_BATCH) {
      const batch = await Promise.all(Array.from({ length: Math.min(OPENING_BATCH, count - opened) }, openOne));
      if (batch.includes(false)) break;
    }
  }

  take(): Connection {
    return this.#free.pop() ?? this.create();
  }

  create(): Connection {
    const connect = connectorOf(async () => {
      const socket: OwnedSocket = await this.#openSocket();
      socket.read = read;
      socket.unread = null;
      socket.owner = connection;
      connection.socket = socket;
      connection.hasIdled = false;
      connection.repliedAtMs = undefined;
      return socket;
    });
    const timeouts = { keepAliveTimeout: IDLE_SOCKET_MS, keepAliveMaxTimeout: IDLE_SOCKET_MS };
    // The environment can choose undici's other parser. `Exchange` relies on how the default one slices a read.
    const client = new Client(this.#origin, {
      connect,
      useMilo: false,
      headersTimeout: 0,
      bodyTimeout: 0,
      ...timeouts,
    });
    const connection: Connection = {
      client,
      socket: undefined,
      hasIdled: false,
      repliedAtMs: undefined,
      listener: undefined,
    };
    this.#all.add(connection);
    return connection;
  }

  release(connection: Connection): void {
    connection.listener = undefined;
    connection.hasIdled = true;
    this.#free.push(connection);
  }

  discard(connection: Connection): void {
    connection.listener = undefined;
    if (this.#all.delete(connection)) connection.client.destroy(null, () => {});
  }

  async close(): Promise<void> {
    this.#closing.abort();
    await Promise.all([...this.#all].map(({ client }) => client.destroy()));
  }
}
