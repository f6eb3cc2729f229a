import type { IncomingHttpHeaders, ServerResponse } from 'node:http';
import { type Context, openExchange } from './exchange.js';
import { createFaultPicker, isRefusal } from './faults.js';
import { type Api, readGenerationRequest } from './generation-request.js';
import { HttpError } from './http.js';
import { refuse } from './refusals.js';
import { serveReply } from './reply.js';
import { ROUTES_WITHOUT_KEY, serveServiceRoute } from './service-routes.js';
import { emptyStats, type SimulatorStats } from './stats.js';

export interface ReceivedRequest {
  method: string;
  /** As sent: with any prefix, and without the query. */
  path: string;
  headers: IncomingHttpHeaders;
  /** Undefined unless the body is a JSON object. */
  body: Record<string, unknown> | undefined;
  sessionId: string | undefined;
  /** Whether this is one of turnpace's pre-run checks. */
  isCheck: boolean;
  /** `performance.now()` when the body had arrived. */
  arrivedMs: number;
  /** The client's port, which tells connections apart. */
  remotePort: number | undefined;
}

const GENERATION_ROUTES = new Map<string, Api>([
  ['POST /v1/chat/completions', 'chat'],
  ['POST /v1/completions', 'completions'],
  ['POST /generate', 'generate'],
]);

/** Makes the handler of whole requests, which throws an `HttpError` for those that it turns down. */
export function createRouter(
  context: Context,
  stats: SimulatorStats,
): (received: ReceivedRequest, response: ServerResponse) => void {
  const { settings, engine, timers } = context;
  const pickFaults = createFaultPicker(settings.faults, settings.seed);
  const checkStats = emptyStats();

  function requireKey({ headers }: ReceivedRequest): void {
    if (settings.apiKey && headers.authorization !== `Bearer ${settings.apiKey}`) {
      throw new HttpError(401, 'The API key is missing or wrong.');
    }
  }

  function generate(api: Api, received: ReceivedRequest, response: ServerResponse, tally: SimulatorStats): void {
    const { sessionId, isCheck, arrivedMs } = received;
    requireKey(received);
    const request = readGenerationRequest(api, received.body, settings);
    if (engine.isFull()) throw new HttpError(503, 'The request queue is full.');

    const id = String(stats.requests + stats.checks);
    const exchange = openExchange({ id, response, arrivedMs, stats: tally }, timers);
    const faults = pickFaults({ sessionId, isCheck, hasContentFilter: api !== 'generate' });
    const refusal = faults.find(isRefusal);
    for (const { kind } of refusal ? [refusal] : faults) stats.faults[kind] = (stats.faults[kind] ?? 0) + 1;
    if (refusal) exchange.after(refusal.delayMs ?? 0, () => refuse(exchange, refusal, settings));
    else serveReply(exchange, request, faults, context);
  }

  return (received, response) => {
    const { method, path, isCheck } = received;
    const route = path.startsWith(settings.pathPrefix) ? `${method} ${path.slice(settings.pathPrefix.length)}` : '';
    const api = GENERATION_ROUTES.get(route);
    if (!api) {
      if (!ROUTES_WITHOUT_KEY.has(route)) requireKey(received);
      serveServiceRoute(route, response, context);
      return;
    }
    const tally = isCheck ? checkStats : stats;
    stats[isCheck ? 'checks' : 'requests'] += 1;
    try {
      generate(api, received, response, tally);
    } catch (error) {
      tally.rejected += 1;
      throw error;
    }
  };
}
