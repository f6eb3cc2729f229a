import { expect, test } from 'vitest';
import { APIS, start, words } from './client.js';

async function converse({ ask }, api) {
  const turns = [];
  const usages = [];
  for (const stem of ['a', 'b', 'c']) {
    turns.push(words(100, stem));
    const { text, usage } = await ask(api, { turns, tokens: 50 });
    turns.push(text);
    usages.push([usage.input, usage.cached]);
  }
  return usages.join(' ');
}

const cachedOf = async ({ ask }, text, extra) => (await ask('chat', { turns: [text], tokens: 1, extra })).usage.cached;

test.each(APIS)('%s caches prompts and replies in whole blocks', async (api) => {
  const simulator = await start();
  expect(await converse(simulator, api)).toBe('100,0 250,144 400,288');
  expect(await simulator.stats()).toMatchObject({ inputTokens: 750, cachedTokens: 432, outputTokens: 150 });
});

test('template tokens keep the history a prefix', async () => {
  expect(await converse(await start({ templateTokensPerMessage: 10 }), 'chat')).toBe('110,0 280,160 450,320');
});

test('a hit needs the same words from the start, whatever the whitespace', async () => {
  const simulator = await start();
  const text = words(64, 'a');
  await cachedOf(simulator, text);
  expect(await cachedOf(simulator, `\n${text.replaceAll(' ', ' \t')} more`)).toBe(64);
  expect(await cachedOf(simulator, text)).toBe(48);
  expect(await cachedOf(simulator, text.replace('a40', 'b40'))).toBe(32);
  expect(await cachedOf(simulator, text.replace('a0', 'b0'))).toBe(0);
  expect(await cachedOf(simulator, text, { cache_salt: 'other' })).toBe(0);
});

test('eviction takes the deepest blocks of the least recently used sequence', async () => {
  const simulator = await start({ cacheTokens: 160 });
  for (const stem of ['a', 'b', 'a', 'c']) await cachedOf(simulator, words(65, stem));
  expect(await cachedOf(simulator, words(65, 'a'))).toBe(64);
  expect(await cachedOf(simulator, words(65, 'b'))).toBe(32);
});

test.each([0, 160])('a prompt larger than a cache of %i tokens keeps what fits', async (cacheTokens) => {
  const simulator = await start({ cacheTokens });
  const text = words(100_000, 'a');
  expect([await cachedOf(simulator, text), await cachedOf(simulator, text)]).toEqual([0, cacheTokens]);
});

test.each(['/flush_cache', '/reset_prefix_cache'])('%s empties the cache', async (path) => {
  const simulator = await start();
  await cachedOf(simulator, words(40, 'a'));
  expect((await simulator.call(path, { method: 'POST' })).statusCode).toBe(200);
  expect(await cachedOf(simulator, words(40, 'a'))).toBe(0);
});

test.each([
  ['vllm', 'vllm:prefix_cache_hits_total{model_name="m"} 432\n'],
  ['sglang', 'sglang:cached_tokens_total{model_name="m"} 432\n'],
  ['llamacpp', 'llamacpp:prompt_tokens_cached_total 432\n'],
])('/metrics counts hits as %s does', async (frameShape, line) => {
  const simulator = await start({ frameShape, model: 'm' });
  await converse(simulator, 'chat');
  expect(await simulator.get('/metrics')).toContain(line);
});
