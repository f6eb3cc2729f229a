import { expect, test, vi } from 'vitest';
import { targetOf } from '../../src/endpoints/target.js';
import { parsePlan } from '../../src/plan/plan.js';
import { scrubberFor } from '../../src/plan/secrets.js';

const KEY = 'sk-Zq3+Lm9/Xw7"Tb2&Rr5 Kp8=';

test.each([
  ['as it is', KEY],
  ['in JSON', JSON.stringify(KEY).slice(1, -1)],
  ['in JSON twice', JSON.stringify(JSON.stringify(KEY)).slice(3, -3)],
  ['with slashes escaped', KEY.replace('/', '\\/')],
  ['with \\u escapes', KEY.replace('+', '\\u002B').replace('&', '\\u0026')],
  ['in a URL', encodeURIComponent(KEY)],
  ['in a form', new URLSearchParams({ k: KEY }).toString().slice(2)],
  ['in HTML', KEY.replace('&', '&amp;').replace('"', '&quot;').replace('/', '&#x2F;')],
  ['in lower case', KEY.toLowerCase()],
  ['cut short', KEY.slice(0, 14)],
  ['by its end', KEY.slice(-12)],
])('a secret is taken out %s', (_name, echo) => {
  expect(scrubberFor([KEY])(`bad key <${echo}>.`)).toBe('bad key <REDACTED>.');
});

test('a long token is taken out, also where the message is cut', () => {
  const token = 'eyJh.b-G_9'.repeat(800);
  expect(scrubberFor([token])(`${'. '.repeat(245)}${token}`)).toMatch(/ REDACTED$/);
});

test('a placeholder key leaves words alone, and control characters go', () => {
  expect(scrubberFor(['x'])('max\x1b[2J\x9b x \u202eexit\n')).toBe('max [2J  REDACTED  exit');
});

const targetFor = (endpoint: object) => targetOf(parsePlan({ endpoint }).endpoint);

test.each([
  ['http://127.0.0.1:1', true],
  ['http://[::1]:1', true],
  ['https://llm.test', true],
  ['http://llm.test', false],
  ['http://localhost.llm.test', false],
])('OPENAI_API_KEY goes to %s: %s', (baseUrl, isSent) => {
  vi.stubEnv('OPENAI_API_KEY', 'sk-ambient');
  const { headers, keyAdvice } = targetFor({ baseUrl });
  vi.unstubAllEnvs();
  expect(headers.authorization).toBe(isSent ? 'Bearer sk-ambient' : undefined);
  expect(keyAdvice).toMatch(isSent ? /came from OPENAI_API_KEY/ : /it was not sent/);
});

test('a saved plan cannot send its placeholders', () => {
  const { saved } = targetFor({ headers: { 'x-api-key': 'abc' } });
  expect(() => targetFor(saved)).toThrow(/Give the real value again/);
});
