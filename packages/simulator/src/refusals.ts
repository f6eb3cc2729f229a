import type { Exchange } from './exchange.js';
import type { Refusal } from './faults.js';
import { FAILURE_MESSAGE } from './frames.js';
import { FILLER, HttpError, JSON_TYPE, resetConnection, sendError, sendJson, sendText, writeForever } from './http.js';
import type { Settings } from './options.js';

const HTML_PAGE = '<!doctype html><html><head><title>Sign in</title></head><body><h1>Sign in</h1></body></html>';
/** Sets the window title, rings the bell and turns the text red, if a client prints it raw. */
const TERMINAL_CONTROLS = '\u001b]0;simulator\u0007\u001b[31m\u009b1m\r';

/** Answers with a fault in place of a reply. */
export function refuse({ response, settle }: Exchange, fault: Refusal, settings: Settings): void {
  if (fault.kind === 'never-answer') return;
  if (fault.retryAfterSeconds !== undefined) response.setHeader('retry-after', fault.retryAfterSeconds);
  if (fault.kind === 'endless-body') {
    response.writeHead(fault.status ?? 200, { 'content-type': JSON_TYPE }).write('{"message":"');
    writeForever(response, () => FILLER);
    return;
  }

  settle();
  switch (fault.kind) {
    case 'http-status':
      sendError(response, settings.frameShape, new HttpError(fault.status ?? 500, FAILURE_MESSAGE));
      break;
    case 'redirect':
      response.setHeader('location', fault.location ?? `${settings.pathPrefix}/redirected`);
      sendText(response, fault.status ?? 307, 'Moved');
      break;
    case 'json-body':
      sendJson(response, fault.status ?? 200, { message: FAILURE_MESSAGE });
      break;
    case 'html-body':
      sendText(response, fault.status ?? 200, HTML_PAGE, 'text/html');
      break;
    case 'echo-headers': {
      // Authorization leads, so that a client which shortens messages still meets the key.
      const headers = { authorization: response.req.headers.authorization, ...response.req.headers };
      const message = `${TERMINAL_CONTROLS}Bad request with headers ${JSON.stringify(headers)}\u001b[0m`;
      sendError(response, settings.frameShape, new HttpError(fault.status ?? 400, message));
      break;
    }
    case 'reset-before-response':
      resetConnection(response);
      break;
  }
}
