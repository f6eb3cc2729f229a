import type { ServerResponse } from 'node:http';
import { TLSSocket } from 'node:tls';
import type { Settings } from './options.js';

/** A request that the simulator turns down. */
export class HttpError extends Error {
  constructor(
    readonly status: number,
    message: string,
    readonly param: string | null = null,
    /** Laid over the usual fields of the error. */
    readonly fields: object = {},
  ) {
    super(message);
  }
}

export const JSON_TYPE = 'application/json';

export function sendText(response: ServerResponse, status: number, text: string, type = 'text/plain'): void {
  response.writeHead(status, { 'content-type': type, 'content-length': Buffer.byteLength(text) }).end(text);
}

export function sendJson(response: ServerResponse, status: number, value: unknown): void {
  sendText(response, status, JSON.stringify(value), JSON_TYPE);
}

export function errorFields(status: number, message: string, param: string | null = null): object {
  return { message, type: status >= 500 ? 'server_error' : 'invalid_request_error', param, code: status };
}

export function sendError(response: ServerResponse, shape: Settings['frameShape'], error: HttpError): void {
  const fields = { ...errorFields(error.status, error.message, error.param), ...error.fields };
  sendJson(response, error.status, shape === 'sglang' ? { object: 'error', ...fields } : { error: fields });
}

export function resetConnection({ socket }: ServerResponse): void {
  // Node can send a TCP reset only on a plain socket.
  if (socket instanceof TLSSocket) socket.destroy();
  else if (socket && !socket.destroyed) socket.resetAndDestroy();
}

export const FILLER = 'x'.repeat(65_536);

/** Writes until the client hangs up, and no faster than it reads. */
export function writeForever(response: ServerResponse, next: () => string): void {
  if (response.destroyed) return;
  response.write(next(), (error) => {
    if (!error) setImmediate(writeForever, response, next);
  });
}
