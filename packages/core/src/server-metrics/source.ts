import { type Route, routeTo } from '../endpoints/route.js';
import { parseUrl, pathOf, type Target } from '../endpoints/target.js';
import { separateSecrets } from '../plan/secrets.js';

/** Where a server's metrics are read. Plain data, so that it can be handed to a thread; it holds secrets. */
export interface MetricsSource {
  route: Route;
  path: string;
  headers: Record<string, string>;
  secrets: string[];
  /** The option without its secrets. */
  saved: true | string;
}

/** `true` is the endpoint's own `/metrics`. The endpoint's key and headers go to its origin only. */
export function metricsSourceOf(option: true | string, target: Target): MetricsSource {
  const { route, headers, secrets } = target;
  if (option === true) return { route, path: pathOf(target, '/metrics'), headers, secrets, saved: true };
  const isPath = option.startsWith('/');
  const url = parseUrl(isPath ? route.origin + option : option, 'serverMetrics');
  if (url.pathname === '/' && !isPath) url.pathname = '/metrics';
  const hidden = separateSecrets({ ...target.saved, headers: {}, extraBody: {} }, url);
  const ownRoute = routeTo(url, target.saved);
  return {
    route: ownRoute,
    path: url.pathname + url.search,
    headers: url.origin === route.origin ? { ...headers, ...ownRoute.headers } : {},
    secrets: [...secrets, ...hidden.secrets, ...ownRoute.secrets],
    saved: isPath ? hidden.saved.baseUrl.slice(url.origin.length) || '/' : hidden.saved.baseUrl,
  };
}
