import { once } from 'node:events';
import { createServer, type IncomingMessage, type RequestListener, type Server } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import type { AddressInfo, Socket } from 'node:net';
import { isRecord, messageOf, PlanError, parseJson } from '../../core/src/basics.js';
import { createEngine } from './engine.js';
import { HttpError, sendError } from './http.js';
import { parseOptions, type Settings, type SimulatorOptions } from './options.js';
import { createReplyWriter } from './reply-words.js';
import { createRouter, type ReceivedRequest } from './router.js';
import { emptyStats, type SimulatorStats } from './stats.js';
import { createTimers } from './timers.js';

export interface Simulator {
  /** The base URL, with any path prefix and without `/v1`. */
  readonly url: string;
  readonly model: string;
  /** The counts so far; after `close`, the final ones. */
  stats(): Promise<SimulatorStats>;
  /** Drops every connection, and leaves no handle open. */
  close(): Promise<void>;
}

export type InThreadSimulatorOptions = SimulatorOptions & {
  /** Sees every request, on any route, before it is answered. If it throws, the client gets HTTP 500. */
  onRequest?: (request: ReceivedRequest) => void;
};

const MAX_BODY_BYTES = 128 * 2 ** 20;
/** Node's default of 511 would make a larger burst of connections wait a second. */
const LISTEN_BACKLOG = 16_384;

function parseJsonObject(chunks: Buffer[]): ReceivedRequest['body'] {
  const value = parseJson(Buffer.concat(chunks).toString());
  return isRecord(value) ? value : undefined;
}

function describeRequest(request: IncomingMessage, chunks: Buffer[]): ReceivedRequest {
  const sessionId = request.headers['x-session-id']?.toString();
  return {
    arrivedMs: performance.now(),
    method: request.method ?? '',
    path: request.url?.split('?', 1)[0] ?? '',
    headers: request.headers,
    body: parseJsonObject(chunks),
    sessionId,
    isCheck: sessionId?.startsWith('check-') ?? false,
    remotePort: request.socket.remotePort,
  };
}

async function listen({ tls, host, port }: Settings, listener: RequestListener): Promise<Server> {
  try {
    const server = tls ? createTlsServer(tls, listener) : createServer(listener);
    // Node's own idle timer announces itself in a header and then fires late. The imitated servers do neither.
    server.keepAliveTimeout = 0;
    await once(server.listen({ host, port, backlog: LISTEN_BACKLOG }), 'listening');
    return server;
  } catch (cause) {
    const what = tls ? 'HTTPS with the given tls key and cert' : 'HTTP';
    throw new PlanError(`The simulator cannot serve ${what} on ${host} port ${port}: ${messageOf(cause)}`, {
      cause,
    });
  }
}

/** Starts a simulated LLM server on loopback, in this thread. */
export async function startSimulator({ onRequest, ...options }: InThreadSimulatorOptions = {}): Promise<Simulator> {
  const settings = parseOptions(options);
  const stats = emptyStats();
  const timers = createTimers();
  const engine = createEngine(settings, timers);
  const route = createRouter({ settings, timers, engine, replyWords: createReplyWriter(settings.replyText) }, stats);

  const server = await listen(settings, (request, response) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    request.socket.setTimeout(0);
    response.on('finish', () => request.socket.setTimeout(settings.keepAliveMs));
    request.on('data', (chunk: Buffer) => {
      bytes += chunk.length;
      if (bytes <= MAX_BODY_BYTES) chunks.push(chunk);
    });
    request.on('end', () => {
      try {
        if (bytes > MAX_BODY_BYTES) throw new HttpError(413, `The request body is over ${MAX_BODY_BYTES} bytes.`);
        const received = describeRequest(request, chunks.splice(0));
        onRequest?.(received);
        route(received, response);
      } catch (error) {
        sendError(response, settings.frameShape, error instanceof HttpError ? error : new HttpError(500, `${error}`));
      }
    });
  });

  // Tracked here because `closeAllConnections` misses a socket that is still in its TLS handshake.
  const sockets = new Set<Socket>();
  server.on('connection', (socket: Socket) => {
    stats.connections += 1;
    sockets.add(socket);
    socket.on('close', () => sockets.delete(socket));
  });

  let finalStats: SimulatorStats | undefined;
  let closing: Promise<unknown> | undefined;
  const host = settings.host === '::1' ? '[::1]' : settings.host;
  const { port } = server.address() as AddressInfo;
  return {
    url: `${settings.tls ? 'https' : 'http'}://${host}:${port}${settings.pathPrefix}`,
    model: settings.model,
    stats: async () => structuredClone(finalStats ?? stats),
    async close() {
      // Taken first, so that the connections dropped below do not count as clients hanging up.
      finalStats ??= structuredClone(stats);
      closing ??= once(server.close(), 'close');
      timers.close();
      for (const socket of sockets) socket.destroy();
      await closing;
    },
  };
}
