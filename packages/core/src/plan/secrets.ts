import { PlanError } from '../errors.js';
import type { EndpointPlan } from './plan.js';

const REDACTED = 'REDACTED';
const MAX_MESSAGE_CHARACTERS = 500;
const SECRET_NAME = /auth|key|token|secret|cookie|passw|credential|^sig$|signature|jwt|bearer/i;
// Narrower than for headers: body fields such as `max_tokens` are not secrets.
const SECRET_FIELD = /(api|access|auth|secret|private)[-_]?(key|token)|^(key|token|secret)$|passw|authoriz|credential/i;
const LOOKS_LIKE_A_KEY = /[\w+/=.-]{20}/;

const isSecret = (name: string, value: string): boolean => SECRET_NAME.test(name) || LOOKS_LIKE_A_KEY.test(value);

/** Text that is safe on one line of a terminal: control and direction characters become spaces. */
export const printable = (text: string): string =>
  text.replace(/[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]+/gu, ' ');

/** A function that makes a server's words safe to print and save: no secret, no control character, bounded length. */
export function scrubberFor(secrets: readonly string[]): (text: string) => string {
  const spellings = secrets
    .filter(Boolean)
    .flatMap((secret) => {
      const inJson = JSON.stringify(secret).slice(1, -1);
      return [secret, encodeURIComponent(secret), inJson, inJson.replaceAll('/', '\\/')];
    })
    .sort((a, b) => b.length - a.length)
    .map((spelling) => {
      const literal = spelling.replace(/\W/g, '\\$&');
      // A placeholder key such as "x" must not eat the letters of every word.
      return spelling.length < 6 ? `(?<![a-z\\d])${literal}(?![a-z\\d])` : literal;
    });
  const pattern = spellings.length > 0 ? new RegExp(spellings.join('|'), 'gi') : undefined;
  // Cut last, or the start of a secret could survive at the cut.
  return (text) =>
    printable(pattern ? text.replace(pattern, REDACTED) : text)
      .trim()
      .slice(0, MAX_MESSAGE_CHARACTERS);
}

/** Splits an endpoint into what may be saved and the secrets that may not. */
export function separateSecrets(endpoint: EndpointPlan, url: URL): { saved: EndpointPlan; secrets: string[] } {
  const secrets: string[] = [];
  const hide = (value: string): string => {
    if (value === REDACTED) {
      throw new PlanError(`The endpoint holds a ${REDACTED} value from a saved plan. Give the real value again.`);
    }
    // A server may echo only the credential of "Bearer abc", or one cookie of several.
    secrets.push(value, ...value.split(/[ ;=]/).filter((piece) => piece.length >= 8));
    return REDACTED;
  };
  const savedUrl = new URL(url);
  savedUrl.username = savedUrl.password = '';
  for (const [name, value] of url.searchParams) if (isSecret(name, value)) savedUrl.searchParams.set(name, hide(value));
  const headers = Object.entries(endpoint.headers).map(([name, value]) => [
    name,
    isSecret(name, value) ? hide(value) : value,
  ]);
  const extraBody = JSON.stringify(endpoint.extraBody, (name, value: unknown) =>
    typeof value === 'string' && SECRET_FIELD.test(name) ? hide(value) : value,
  );
  const { apiKey: _apiKey, ...rest } = endpoint;
  const baseUrl = savedUrl.href.replace(/\/$/, '');
  return {
    saved: { ...rest, baseUrl, headers: Object.fromEntries(headers), extraBody: JSON.parse(extraBody) },
    secrets,
  };
}
