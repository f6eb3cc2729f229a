import { PlanError } from '../errors.js';
import type { EndpointPlan } from './plan.js';

export const REDACTED = 'REDACTED';
const MAX_MESSAGE_CHARACTERS = 500;
/** Searching all of a 16 MiB frame would stall the load. */
const MAX_SEARCHED_CHARACTERS = 32_768;
/** This much of a secret is taken for the secret. */
const TELLING_CHARACTERS = 12;
const SECRET_NAME = /auth|key|token|secret|cookie|passw|credential|^sig$|signature|jwt|bearer/i;
// Narrower than for headers: body fields such as `max_tokens` are not secrets.
const SECRET_FIELD = /(api|access|auth|secret|private)[-_]?(key|token)|^(key|token|secret)$|passw|authoriz|credential/i;
const LOOKS_LIKE_A_KEY = /[\w+/=.-]{20}/;

const isSecret = (name: string, value: string): boolean => SECRET_NAME.test(name) || LOOKS_LIKE_A_KEY.test(value);

/** Text that is safe on one line of a terminal: control and direction characters become spaces. */
export const printable = (text: string): string =>
  text.replace(/[\p{Cc}\u2028\u2029\u202a-\u202e\u2066-\u2069]+/gu, ' ');

/** Matches a character as it is, and as JSON, a URL or HTML may escape it. */
function spellingsOf(character: string): string {
  if (/[a-z\d]/i.test(character)) return character;
  const units = character.split('').map((unit) => unit.charCodeAt(0).toString(16).padStart(4, '0'));
  const spellings = [
    `\\\\{0,3}${units.map((unit) => `\\u${unit}`).join('')}`,
    units.map((unit) => `\\\\{1,2}u${unit}`).join(''),
    Buffer.from(character).toString('hex').replace(/../g, '%$&'),
    '&#?\\w{2,7};',
  ];
  return `(?:${spellings.join('|')}${character === ' ' ? '|\\+' : ''})`;
}

function patternOf(secret: string): string {
  const characters = [...secret].map(spellingsOf);
  const whole = characters.join('');
  // A placeholder key such as "x" must not eat the letters of every word.
  if (characters.length < 6) return `(?<![a-z\\d])${whole}(?![a-z\\d])`;
  if (characters.length <= TELLING_CHARACTERS) return whole;
  // Servers shorten what they quote.
  const [start, end] = [characters.slice(0, TELLING_CHARACTERS), characters.slice(-TELLING_CHARACTERS)];
  return `${whole}|${start.join('')}[\\w+/=-]*|${end.join('')}`;
}

/** A function that takes the secrets out of a text, also where they are escaped or cut short. */
function redactorFor(secrets: readonly string[]): (text: string) => string {
  const longestFirst = [...new Set(secrets)].filter(Boolean).sort((a, b) => b.length - a.length);
  if (longestFirst.length === 0) return (text) => text;
  const pattern = new RegExp(longestFirst.map(patternOf).join('|'), 'gi');
  return (text) => text.replace(pattern, REDACTED);
}

/** A function that makes a server's words safe to print and save: no secret, no control character, bounded length. */
export function scrubberFor(secrets: readonly string[]): (text: string) => string {
  const redact = redactorFor(secrets);
  return (text) =>
    printable(redact(text.slice(0, MAX_SEARCHED_CHARACTERS)))
      .trim()
      .slice(0, MAX_MESSAGE_CHARACTERS);
}

/** A value as JSON, with `hide` applied to the fields whose names say that they are secret. */
export const withoutSecretFields = (body: unknown, hide: (secret: string) => string = () => REDACTED): string =>
  JSON.stringify(body, (name, value: unknown) =>
    typeof value === 'string' && SECRET_FIELD.test(name) ? hide(value) : value,
  );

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
  const extraBody = withoutSecretFields(endpoint.extraBody, hide);
  const { apiKey: _apiKey, ...rest } = endpoint;
  const baseUrl = savedUrl.href.replace(/\/$/, '');
  return {
    saved: { ...rest, baseUrl, headers: Object.fromEntries(headers), extraBody: JSON.parse(extraBody) },
    secrets,
  };
}
