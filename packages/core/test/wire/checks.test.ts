import { createServer } from 'node:http';
import { json } from 'node:stream/consumers';
import { expect, test } from 'vitest';
import { dryRun } from '../../src/public.js';
import { listening } from '../support/resources.js';
import { DONE, delta, event, finish, runOn } from './support.js';

/** Counts a token for each word, 5 for each message and 4 to open the reply. */
function templated(systemTokens: (hasOwn: boolean) => number | 'refused') {
  return listening(
    createServer(async (request, response) => {
      if (request.method === 'GET') return void response.end('{"data":[{"id":"model"}]}');
      const { messages } = await json(request);
      const stock = systemTokens(messages[0].role === 'system');
      if (stock === 'refused') return void response.writeHead(400).end('System role not supported');
      const tokens = messages.reduce((sum, { content }) => sum + 5 + content.split(' ').length, 4 + stock);
      const usage = { prompt_tokens: tokens, completion_tokens: 1 };
      response.end(delta({ content: 'a' }) + finish() + event({ usage }) + DONE);
    }),
  );
}

test.each([
  ['a stock system prompt is counted', (hasOwn) => (hasOwn ? 0 : 21), 0, 30],
  ["the conversation's own replaces it", (hasOwn) => (hasOwn ? 0 : 21), 0.5, 14],
  ['a preamble that always stays is counted', () => 21, 0.5, 35],
  ['a template may refuse system messages', (hasOwn) => (hasOwn ? 'refused' : 21), 0, 30],
])('%s', async (_name, systemTokens, hitRate, templateTokens) => {
  const { url } = await templated(systemTokens);
  const { records, codes } = await runOn(url, { workload: { isl: 100, osl: 1, hitRate } });
  expect(records[0].templateTokens).toBe(templateTokens);
  expect(codes).not.toContain('input-length');
});

test.each(['max_tokens', 'n_predict', 'n', 'n_cmpl'])('an extra body cannot set %s', async (field) => {
  const run = dryRun({ endpoint: { extraBody: { [field]: 2 } } });
  await expect(run).rejects.toThrow(`cannot set ${field}:`);
});
