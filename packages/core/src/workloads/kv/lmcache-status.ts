import { parseJson } from '../../basics.js';
import { discoverServer } from '../../endpoints/discovery.js';
import { networkFailure } from '../../endpoints/failures.js';
import { httpText } from '../../endpoints/http.js';
import { routeTo } from '../../endpoints/route.js';
import { parseUrl, type Target } from '../../endpoints/target.js';
import { PlanError, ServerError } from '../../errors.js';
import { scrubberFor } from '../../plan/secrets.js';

const STATUS_TIMEOUT_MS = 10_000;
const GB_BYTES = 2 ** 30;
const MAX_LISTED_MODELS = 10;

interface Instance {
  model_name?: unknown;
  world_size?: unknown;
  kv_cache_layout?: { cache_size_per_token?: unknown };
}

const instancesIn = (table: unknown): Instance[] =>
  typeof table === 'object' ? Object.values(table ?? {}).filter((entry) => typeof entry === 'object' && entry) : [];

/** Throws what the reply lacks. */
function tokensPerGbIn(body: string, model: string): number {
  const status = parseJson(body) as Record<string, unknown> | null | undefined;
  if (typeof status !== 'object' || status === null) throw new Error('the reply is not a JSON object');
  const instances = [status.cache_context_meta, status.cb_gpu_context_meta]
    .map(instancesIn)
    .find((all) => all.length > 0);
  if (!instances) throw new Error('cache_context_meta has no entries, so no engine has registered yet');
  const instance = instances.find(({ model_name }) => model_name === model);
  if (!instance) {
    const names = [...new Set(instances.map(({ model_name }) => String(model_name)))].sort();
    throw new Error(`no entry has the model ${model}. It has: ${names.slice(0, MAX_LISTED_MODELS).join(', ')}`);
  }
  if (!instance.kv_cache_layout) throw new Error(`the entry of ${model} has no kv_cache_layout`);
  const positive = (field: string, value: unknown): number => {
    if (typeof value === 'number' && value > 0) return value;
    throw new Error(value === undefined ? `the entry of ${model} has no ${field}` : `${field} is not a number above 0`);
  };
  const rankBytes = positive('cache_size_per_token', instance.kv_cache_layout.cache_size_per_token);
  const tokens = Math.floor(GB_BYTES / (rankBytes * positive('world_size', instance.world_size ?? 1)));
  if (tokens < 1 || tokens > GB_BYTES) throw new Error(`cache_size_per_token ${rankBytes} is not the size of a token`);
  return tokens;
}

/** Asks an LMCache server how many tokens of the served model fit in a GB. It is never sent the engine's key. */
export async function askTokensPerGb(lmcacheUrl: string, engine: Target, signal?: AbortSignal): Promise<number> {
  const url = parseUrl(lmcacheUrl, 'workload.lmcacheUrl');
  const model = engine.saved.model ?? (await discoverServer(engine, signal)).model;
  if (model === undefined)
    throw new PlanError('`workload.lmcacheUrl` needs `endpoint.model`, which the server does not give.');
  const route = routeTo(url, engine.saved);
  const path = `${url.pathname.replace(/(\/status)?\/*$/, '')}/status`;
  const unusable = (reason: string, cause: string): ServerError =>
    new ServerError(
      reason,
      `Cannot size the workload from ${url.origin}${path}: ${scrubberFor(route.secrets)(cause)}. ` +
        'Check `workload.lmcacheUrl`, or give `workload.tokensPerGbKvcache`.',
    );
  const { status, body } = await httpText(route, { path, timeoutMs: STATUS_TIMEOUT_MS, signal }).catch((error) => {
    signal?.throwIfAborted();
    const { reason, message } = networkFailure(error);
    throw unusable(reason, message);
  });
  if (status !== 200) throw unusable(`http-${status}`, `HTTP ${status}`);
  try {
    return tokensPerGbIn(body, model);
  } catch (error) {
    throw unusable('bad-status', (error as Error).message);
  }
}
