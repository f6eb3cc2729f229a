import { parseJson } from '../basics.js';
import { PlanError, ServerError } from '../errors.js';
import { scrubberFor } from '../plan/secrets.js';
import { type Failure, networkFailure, statusFailure } from './failures.js';
import { countIn } from './frame-reader.js';
import type { GenerateMode } from './generate-frames.js';
import { type HttpRequest, type HttpResponse, httpText } from './http.js';
import { pathOf, type Target } from './target.js';

export interface ServerFacts {
  model: string | undefined;
  listedModels: string[];
  contextTokens: number | null;
  generateMode?: GenerateMode;
  /** llama.cpp closes the connection after each stream, though it announces keep-alive. */
  closesAfterStream: boolean;
}

interface ModelEntry {
  id: string;
  owned_by?: unknown;
  max_model_len?: unknown;
  meta?: { n_ctx?: unknown };
}

const MAX_DISCOVERY_MS = 30_000;

function adviceFor({ reason, message }: Failure, target: Target): string {
  if (reason === 'http-401' || reason === 'http-403') return target.keyAdvice;
  if (reason === 'http-407' || reason === 'proxy-refused') return 'Check HTTP_PROXY and HTTPS_PROXY, or set NO_PROXY.';
  if (reason.startsWith('client-')) return 'Close other connections, or raise the limit.';
  if (reason === 'redirect') return 'Give the final address as `endpoint.baseUrl`.';
  if (reason === 'not-streamed') return 'Let the server and any gateway stream, or turn `endpoint.stream` off.';
  if (reason === 'timeout') {
    // llama.cpp, for one, meets a TLS handshake with silence.
    const scheme = target.saved.baseUrl.startsWith('https:') ? ' and speaks HTTPS' : '';
    return `Check that the server is ready${scheme}, or raise \`endpoint.timeoutSeconds\`.`;
  }
  if (/^http-(429|5)/.test(reason)) return "Wait until the server is ready and idle, and see the server's log.";
  if (reason === 'tls' && /version number|packet length/.test(message)) return 'Try http:// in `endpoint.baseUrl`.';
  if (reason === 'tls') return 'Trust its authority with `endpoint.caFile`, or skip checks with `endpoint.insecure`.';
  if (/^(connect|dns|unreachable|bad-http|proxy)/.test(reason)) {
    return 'Check that the server is running, and that `endpoint.baseUrl` has its scheme, host and port.';
  }
  return 'Check `endpoint.baseUrl`, `endpoint.api` and `endpoint.model`.';
}

export function unusableServer(failure: Failure, target: Target): ServerError {
  const proxy = target.route.proxy ? ` through the proxy ${target.route.proxy.origin}` : '';
  const cause = scrubberFor(target.secrets)(failure.message);
  const message = `Cannot use ${target.saved.baseUrl}${proxy}: ${cause} [${failure.reason}]\n${adviceFor(failure, target)}`;
  return new ServerError(failure.reason, message);
}

/** Calls one of the server's own routes, such as `/v1/models` or `/flush_cache`, with the endpoint's credentials. */
export async function callServer(
  target: Target,
  route: string,
  options: Partial<Omit<HttpRequest, 'path'>> = {},
): Promise<HttpResponse<string>> {
  const timeoutMs = Math.min(MAX_DISCOVERY_MS, target.saved.timeoutSeconds * 1000);
  try {
    return await httpText(target.route, {
      timeoutMs,
      headers: target.headers,
      ...options,
      path: pathOf(target, route),
    });
  } catch (error) {
    options.signal?.throwIfAborted();
    throw unusableServer(networkFailure(error), target);
  }
}

export function describeModels(models: string[], target: Target): string {
  const more = models.length > 10 ? `, and ${models.length - 10} more` : '';
  return scrubberFor(target.secrets)(models.slice(0, 10).join(', ')) + more;
}

async function generateFacts(target: Target, signal?: AbortSignal): Promise<Partial<ServerFacts>> {
  const { body } = await callServer(target, '/server_info', { signal });
  const info = parseJson(body) as { incremental_streaming_output?: unknown } | undefined;
  const isIncremental = info?.incremental_streaming_output;
  return typeof isIncremental === 'boolean' ? { generateMode: isIncremental ? 'incremental' : 'cumulative' } : {};
}

/** Asks the server what it serves. The list is optional when the plan names a model or needs none. */
export async function discoverServer(target: Target, signal?: AbortSignal): Promise<ServerFacts> {
  const { api, model: wanted } = target.saved;
  const { status, headers, body } = await callServer(target, '/v1/models', { signal });
  const data = (parseJson(body) as { data?: unknown } | undefined)?.data;
  const entries: ModelEntry[] = Array.isArray(data) ? data.filter((entry) => typeof entry?.id === 'string') : [];
  const listedModels = entries.map(({ id }) => id);
  const entry = entries.find(({ id }) => id === wanted) ?? (entries.length === 1 ? entries[0] : undefined);
  const model = wanted ?? entry?.id;
  if (model === undefined && api !== 'generate') {
    if (status !== 200 && status !== 404) throw unusableServer(statusFailure(status, headers, body), target);
    if (entries.length > 1) {
      throw new PlanError(
        `The server has several models. Choose \`endpoint.model\` from: ${describeModels(listedModels, target)}`,
      );
    }
    throw new ServerError(
      status === 200 ? 'no-model' : 'http-404',
      `${target.saved.baseUrl} lists no model at /v1/models (HTTP ${status}). Check \`endpoint.baseUrl\`, or give \`endpoint.model\`.`,
    );
  }
  const contextTokens = countIn(entry?.max_model_len ?? entry?.meta?.n_ctx) || null;
  const closesAfterStream = entry?.owned_by === 'llamacpp';
  return {
    model,
    listedModels,
    contextTokens,
    closesAfterStream,
    ...(api === 'generate' && (await generateFacts(target, signal))),
  };
}
