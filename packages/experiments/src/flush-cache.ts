import { setTimeout as sleep } from 'node:timers/promises';
import {
  callServer,
  type HttpResponse,
  parseJson,
  ServerError,
  scrubberFor,
  statusFailure,
  type Target,
} from '../../core/src/index.js';

export interface FlushOptions {
  /** How long the server may take to finish its requests. Default 30. */
  drainSeconds?: number | undefined;
  signal?: AbortSignal | undefined;
}

const RETRY_MS = 100;
const ANSWER_MS = 5000;
const isMissing = ({ status }: HttpResponse<string>): boolean => [404, 405, 501].includes(status);

/**
 * Empties the server's prefix cache through SGLang's route or vLLM's, and resolves with the one that did it.
 * Both refuse while requests run, so it asks again until the server has drained.
 */
export async function flushCache(target: Target, { drainSeconds = 30, signal }: FlushOptions = {}): Promise<string> {
  const deadlineMs = performance.now() + drainSeconds * 1000;
  const timeoutMs = drainSeconds * 1000 + ANSWER_MS;
  // llama.cpp's /slots/N?action=erase is no flush: prompts that it has moved to host memory are still served.
  const routes = [
    { method: 'GET', path: '/flush_cache', query: `?timeout=${drainSeconds.toFixed(1)}` },
    { method: 'POST', path: '/reset_prefix_cache', query: '' },
  ];
  for (const { method, path, query } of routes) {
    for (;;) {
      const response = await callServer(target, path + query, { method, timeoutMs, signal });
      const { status, headers, body } = response;
      // A web interface may answer any GET with its page.
      if (isMissing(response) || (status === 200 && /html/.test(String(headers['content-type'])))) break;
      const isBusy = status === 400 || (parseJson(body) as { success?: unknown } | undefined)?.success === false;
      if (status === 200 && !isBusy) return path;
      if (!isBusy || performance.now() >= deadlineMs) {
        const answer = scrubberFor(target.secrets)(statusFailure(status, headers, body).message);
        const advice = [401, 403].includes(status) ? target.keyAdvice : 'Check that nothing else is sending it load.';
        throw new ServerError('flush-failed', `The server did not empty its cache (${path}: ${answer}). ${advice}`);
      }
      await sleep(RETRY_MS, undefined, { signal });
    }
  }
  throw new ServerError(
    'flush-unsupported',
    'The server has no route that empties its cache. SGLang has /flush_cache; ' +
      'vLLM has /reset_prefix_cache when started with VLLM_SERVER_DEV_MODE=1. llama.cpp has none. ' +
      'A sweep or search can do without `flushCache`: each of its runs then sends text of its own.',
  );
}
