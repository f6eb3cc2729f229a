import { afterAll, beforeAll, expect, test } from 'vitest';
import { requiredVariable, startLlamaServer } from '../../../core/test/support/llama-server.js';
import { runCli } from '../support.js';

let server: Awaited<ReturnType<typeof startLlamaServer>>;
beforeAll(async () => {
  server = await startLlamaServer();
});
afterAll(() => server?.close());

const direct = (flags: string) =>
  runCli([
    'direct',
    '-u',
    server.url,
    '--tokenizer',
    requiredVariable('TURNPACE_TEST_TOKENIZER'),
    '--json',
    ...flags.split(' '),
  ]);

test.each([
  ['chat', 12],
  ['completions', 3],
])('four-turn chat on the %s API has the planned lengths and hit rate', { timeout: 600_000 }, async (api, sessions) => {
  const { code, stdout, stderr } = await direct(
    `--api ${api} --concurrency 1 --num-sessions ${sessions} --num-turns 4 --isl 2000 --osl 30 --hit-rate 0.75`,
  );
  expect([0, 3], stderr).toContain(code);
  const { requests, tokens, cache } = JSON.parse(stdout);
  expect(requests).toMatchObject({ succeeded: 4 * sessions, failed: 0, unfinished: 0 });
  expect(tokens).toMatchObject({ output: 120 * sessions, estimated: false });
  expect(Math.abs(tokens.meanInput - 2000)).toBeLessThanOrEqual(50);
  expect(Math.abs(cache.observedHitRate - 0.75)).toBeLessThanOrEqual(0.02);
});

test("a prompt beyond the server's context is refused before any load", async () => {
  const { code, stderr } = await direct('--concurrency 1 --num-sessions 1 --isl 9000');
  expect([code, stderr]).toEqual([2, expect.stringMatching(/needs 9100 tokens.*holds 8192/)]);
});
