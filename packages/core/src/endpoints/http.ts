import type { Readable } from 'node:stream';
import type { Dispatcher } from 'undici';
import { connectorOf, type Route, socketOpener } from './route.js';
import { Client, request } from './undici.js';

export interface HttpRequest {
  method?: Dispatcher.HttpMethod;
  path: string;
  headers?: Record<string, string>;
  body?: string;
  /** For the whole exchange, body included. */
  timeoutMs: number;
  signal?: AbortSignal;
}

export interface HttpResponse<Body> {
  status: number;
  headers: Dispatcher.ResponseData['headers'];
  body: Body;
}

const MAX_TEXT_BYTES = 64 * 2 ** 20;

/**
 * One request off the measuring path, on a connection of its own that closes once `read` has finished.
 * It never retries or follows a redirect.
 */
export async function httpStream<Result>(
  route: Route,
  { method = 'GET', path, headers, body, timeoutMs, signal }: HttpRequest,
  read: (response: HttpResponse<Readable>) => Promise<Result>,
): Promise<Result> {
  signal?.throwIfAborted();
  const over = new AbortController();
  const connect = connectorOf(socketOpener(route, over.signal));
  const client = new Client(route.origin, { connect, headersTimeout: 0, bodyTimeout: 0 });
  const timeout = Object.assign(new Error(`no answer within ${timeoutMs / 1000} s`), { code: 'ETIMEDOUT' });
  const timer = setTimeout(() => client.destroy(timeout), timeoutMs);
  signal?.addEventListener('abort', () => client.destroy(signal.reason), { signal: over.signal });
  try {
    const options = { method, path: route.pathStart + path, headers: { ...route.headers, ...headers }, body };
    const response = await request.call(client, options);
    response.body.on('error', () => {});
    return await read({ status: response.statusCode, headers: response.headers, body: response.body });
  } finally {
    clearTimeout(timer);
    over.abort();
    await client.destroy();
  }
}

/** As `httpStream`, with the body as text of at most 64 MiB. */
export function httpText(route: Route, options: HttpRequest): Promise<HttpResponse<string>> {
  return httpStream(route, options, async (response) => {
    const chunks: Buffer[] = [];
    let bytes = 0;
    for await (const chunk of response.body) {
      bytes += chunk.length;
      if (bytes > MAX_TEXT_BYTES) throw new Error('the reply is over the limit of 64 MiB');
      chunks.push(chunk);
    }
    return { ...response, body: Buffer.concat(chunks).toString() };
  });
}
