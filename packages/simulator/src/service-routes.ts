import type { ServerResponse } from 'node:http';
import { draftsPerStep } from './engine.js';
import type { Context } from './exchange.js';
import { HttpError, sendJson, sendText } from './http.js';
import { renderMetrics } from './metrics.js';

export const ROUTES_WITHOUT_KEY: ReadonlySet<string> = new Set(['GET /health', 'GET /health_generate', 'GET /metrics']);

function serverInfo({ settings, engine }: Context): object {
  const { acceptedDrafts, decodeSteps } = engine.totals;
  const hasSpeculated = draftsPerStep(settings) > 0 && decodeSteps > 0;
  return {
    version: 'turnpace-simulator',
    model_path: settings.model,
    context_length: settings.maxContextTokens,
    max_running_requests: settings.maxBatch,
    page_size: settings.blockTokens,
    incremental_streaming_output: settings.incremental,
    internal_states: [hasSpeculated ? { avg_spec_accept_length: 1 + acceptedDrafts / decodeSteps } : {}],
  };
}

/** Empties the cache, unless requests are using it. */
function flushCache({ engine }: Context): boolean {
  if (engine.running.size > 0) return false;
  engine.cache.clear();
  return true;
}

/** Answers every route that generates nothing. `route` is a method and a path, such as `GET /health`. */
export function serveServiceRoute(route: string, response: ServerResponse, context: Context): void {
  const { model, frameShape, maxContextTokens } = context.settings;
  const contextField =
    frameShape === 'llamacpp' ? { meta: { n_ctx: maxContextTokens } } : { max_model_len: maxContextTokens };
  switch (route) {
    case 'GET /health':
    case 'GET /health_generate':
      sendJson(response, 200, { status: 'ok' });
      break;
    case 'GET /v1/models':
      sendJson(response, 200, {
        object: 'list',
        data: [{ id: model, object: 'model', owned_by: frameShape, ...contextField }],
      });
      break;
    case 'GET /server_info':
    case 'GET /get_server_info':
      sendJson(response, 200, serverInfo(context));
      break;
    case 'GET /model_info':
    case 'GET /get_model_info':
      sendJson(response, 200, { model_path: model, served_model_name: model, is_generation: true });
      break;
    case 'GET /flush_cache':
    case 'POST /flush_cache':
      if (flushCache(context)) sendText(response, 200, 'Cache flushed.\n');
      else sendText(response, 400, 'The cache was not flushed, because requests are running.\n');
      break;
    case 'POST /reset_prefix_cache':
      sendJson(response, 200, { success: flushCache(context) });
      break;
    case 'GET /metrics':
      sendText(response, 200, renderMetrics(context), 'text/plain; version=0.0.4');
      break;
    default:
      throw new HttpError(404, `Not found: ${response.req.method} ${response.req.url}`);
  }
}
