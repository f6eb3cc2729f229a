import { isIPv4 } from 'node:net';
import { parseJson } from '../basics.js';
import { messageOf } from '../errors.js';

export interface Failure {
  reason: string;
  message: string;
  /** How long the server asked us to stay away. */
  retryAfterMs?: number;
}

export type Headers = Record<string, string | string[] | undefined>;

const REASON_BY_CODE: [RegExp, string, string][] = [
  [/^E[MN]FILE$/, 'client-out-of-files', 'this client ran out of file descriptors; raise `ulimit -n`'],
  [/^EADDR(NOTAVAIL|INUSE)$/, 'client-out-of-ports', 'this client ran out of local ports'],
  [/^ECONNREFUSED$/, 'connection-refused', 'nothing accepted the connection'],
  [/^(ENOTFOUND|EAI_)/, 'dns', 'the host name was not found'],
  [/^E(HOST|NET)(UNREACH|DOWN)$/, 'unreachable', 'there is no route to the host'],
  [/^UND_ERR_CONNECT_TIMEOUT$/, 'connect-timeout', 'the connection was not accepted in time'],
  [/^ETIMEDOUT$/, 'timeout', 'timed out'],
  [/^(ECONNRESET|EPIPE|ECONNABORTED)$/, 'connection-reset', 'the connection was reset'],
  [/^UND_ERR_(SOCKET|RES_CONTENT_LENGTH)/, 'connection-closed', 'the connection closed before the reply ended'],
  [/CERT|^ERR_(SSL|TLS)|SIGNATURE|^EPROTO$/, 'tls', 'TLS failed'],
  [/^PROXY_REFUSED$/, 'proxy-refused', 'the proxy refused'],
  [/^(HPE_|HTTPParserError|UND_ERR_HEADERS)/, 'bad-http', 'the answer is not valid HTTP/1.1'],
];

export function networkFailure(error: unknown): Failure {
  // A name with several addresses fails with one error for each. That of IPv6 often says only that the host has none.
  // If any timed out, undici wraps them all in a time-out.
  const several = [error, (error as Error | undefined)?.cause].find((each) => each instanceof AggregateError);
  const causes = several?.errors ?? [error];
  const cause = causes.find((each) => isIPv4(each?.address ?? '')) ?? causes[0];
  // Under `Connection: close`, undici reports a body that breaks off as a parser error.
  const code = /Invalid EOF state/.test(messageOf(cause)) ? 'UND_ERR_SOCKET' : String(cause?.code ?? cause?.name);
  const [, reason = 'network', meaning = 'network error'] = REASON_BY_CODE.find(([codes]) => codes.test(code)) ?? [];
  return { reason, message: `${meaning} (${messageOf(cause).trim()})` };
}

/** The message in an error value, in any of the shapes that servers use. */
export function errorMessageIn(value: unknown): string {
  try {
    return nestedMessage(value);
  } catch {
    return 'an error that is nested too deeply to read';
  }
}

function nestedMessage(value: unknown): string {
  if (typeof value === 'string') return value;
  const { error, message, detail, param } = (value ?? {}) as Record<string, unknown>;
  // Beside a message, `error` is often only the name of the status.
  const parts = [error, message, detail].filter((part) => part && part !== true).map(nestedMessage);
  const text = [...new Set(parts)].join(': ') || JSON.stringify(value);
  return typeof param === 'string' && !text.includes(param) ? `${text} (${param})` : text;
}

function retryAfterMsIn(headers: Headers): number | undefined {
  const retryAfter = String(headers['retry-after']);
  const candidatesMs = [
    Number(headers['retry-after-ms']),
    Number(retryAfter) * 1000,
    Date.parse(retryAfter) - Date.now(),
  ];
  return candidatesMs.find((waitMs) => waitMs >= 0 && Number.isFinite(waitMs));
}

export function statusFailure(status: number, headers: Headers, body: string): Failure {
  if (status >= 300 && status < 400) {
    return { reason: 'redirect', message: `HTTP ${status} redirect to ${headers.location}, which is not followed` };
  }
  const retryAfterMs = retryAfterMsIn(headers);
  const wait = retryAfterMs === undefined ? '' : ` (Retry-After ${retryAfterMs / 1000} s)`;
  const message = `HTTP ${status}${wait}: ${errorMessageIn(parseJson(body) ?? body) || 'no message'}`;
  return { reason: `http-${status}`, message, retryAfterMs };
}
