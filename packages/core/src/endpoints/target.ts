import { PlanError } from '../errors.js';
import type { EndpointPlan } from '../plan/plan.js';
import { separateSecrets } from '../plan/secrets.js';
import { isLoopback, type Route, routeTo } from './route.js';

/** Where and how requests go. Plain data, so that it can be handed to a thread; it holds secrets. */
export interface Target {
  route: Route;
  /** The server's root path, without `/v1`, and the query string that every request carries. */
  pathPrefix: string;
  query: string;
  /** The path below which the OpenAI routes lie. */
  openAiPrefix: string;
  headers: Record<string, string>;
  extraBody: EndpointPlan['extraBody'];
  secrets: string[];
  /** What to tell the user if the server wants a key. */
  keyAdvice: string;
  /** The endpoint without its secrets. */
  saved: EndpointPlan;
}

const FRAMING_HEADERS = [
  'content-length',
  'transfer-encoding',
  'connection',
  'keep-alive',
  'upgrade',
  'expect',
  'accept-encoding',
];
// llama.cpp has names of its own, which beat the usual ones: n_predict for max_tokens, and n_cmpl for n.
const OWN_FIELDS = [
  'messages',
  'prompt',
  'text',
  'stream',
  'max_tokens',
  'max_completion_tokens',
  'max_new_tokens',
  'n_predict',
];
const REPLY_COUNT_FIELDS = ['n', 'n_cmpl'];

/** Reads a URL as people type it. The error leaves the text out, since it may hold a password. */
export function parseUrl(text: string, option: string): URL {
  const withScheme = text.includes('://') ? text.trim() : `http://${text.trim()}`;
  const url = URL.parse(withScheme);
  if (url?.protocol === 'http:' || url?.protocol === 'https:') return url;
  throw new PlanError(`\`${option}\` must be an http or https URL, such as http://127.0.0.1:8000.`);
}

function keyFor({ apiKey, apiKeyEnv }: EndpointPlan, url: URL): { key?: string; advice: string } {
  const refused = 'Check that the key is right and may use this model.';
  if (apiKey) return { key: apiKey, advice: refused };
  const variable = apiKeyEnv ?? 'OPENAI_API_KEY';
  const key = process.env[variable]?.trim();
  if (apiKeyEnv && !key) throw new PlanError('The variable that `endpoint.apiKeyEnv` names is not set.');
  const ask = 'Give a key with `endpoint.apiKey` or `endpoint.apiKeyEnv`.';
  if (!key) return { advice: ask };
  if (!apiKeyEnv && url.protocol === 'http:' && !isLoopback(url)) {
    return { advice: `OPENAI_API_KEY is used only for HTTPS and loopback, so it was not sent. ${ask}` };
  }
  if (/[^\x20-\x7e]/.test(key)) throw new PlanError(`${variable} holds characters that cannot go in a header.`);
  return { key, advice: `The key came from ${variable}. ${refused}` };
}

function refuseClashes({ headers, extraBody }: EndpointPlan): void {
  const header = Object.keys(headers).find((name) => FRAMING_HEADERS.includes(name.toLowerCase()));
  if (header) throw new PlanError(`\`endpoint.headers\` cannot set ${header}: the HTTP client manages it.`);
  const fields = { ...extraBody, ...(extraBody.sampling_params as object | undefined) };
  const field = OWN_FIELDS.find((name) => name in fields);
  if (field) throw new PlanError(`\`endpoint.extraBody\` cannot set ${field}: the plan decides it.`);
  const replies = REPLY_COUNT_FIELDS.find((name) => (fields[name] ?? 1) !== 1);
  if (replies) throw new PlanError(`\`endpoint.extraBody\` cannot set ${replies}: a turn has one reply.`);
}

export function targetOf(endpoint: EndpointPlan): Target {
  refuseClashes(endpoint);
  const url = parseUrl(endpoint.baseUrl, 'endpoint.baseUrl');
  const { saved, secrets } = separateSecrets(endpoint, url);
  const { key, advice } = keyFor(endpoint, url);
  const route = routeTo(url, endpoint);
  const headers: Record<string, string> = { 'content-type': 'application/json', ...route.headers };
  if (key && (endpoint.apiKey || endpoint.apiKeyEnv || !headers.authorization)) headers.authorization = `Bearer ${key}`;
  for (const [name, value] of Object.entries(endpoint.headers)) headers[name.toLowerCase()] = value;

  const path = url.pathname.replace(/\/+$/, '');
  const openAiRoute = /(\/chat)?\/completions$/;
  const pathPrefix = path.replace(openAiRoute, '').replace(/\/(v1|generate)$/, '');
  // A full route, or a root with a version of its own such as /v1beta/openai, is taken as written.
  const isExplicit = openAiRoute.test(path) || /\/v\d+\w*(\/openai)?$/.test(path);
  return {
    route,
    pathPrefix,
    query: url.search,
    openAiPrefix: isExplicit ? path.replace(openAiRoute, '') : `${pathPrefix}/v1`,
    headers,
    extraBody: endpoint.extraBody,
    secrets: [...secrets, ...route.secrets, key ?? ''],
    keyAdvice: advice,
    saved,
  };
}

/** The path of a route, given from the server's root: `/v1/models`, `/generate`. */
export function pathOf({ pathPrefix, openAiPrefix, query }: Target, route: string): string {
  const path = route.startsWith('/v1/') ? openAiPrefix + route.slice('/v1'.length) : pathPrefix + route;
  return path + (route.includes('?') ? query.replace('?', '&') : query);
}
