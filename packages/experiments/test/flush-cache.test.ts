import { createServer } from 'node:http';
import { expect, test } from 'vitest';
import { endpointSchema, targetOf } from '../../core/src/index.js';
import { listening } from '../../core/test/support/resources.js';
import { flushCache } from '../src/flush-cache.js';

/** Answers with the given replies in order, and with the last one from then on. */
async function serve(...replies: [status: number, body: string, type?: string][]) {
  const seen: string[] = [];
  const server = createServer((request, response) => {
    const [status, body, type = 'text/plain'] = replies[Math.min(seen.length, replies.length - 1)] ?? [500, ''];
    seen.push(`${request.method} ${request.url}`);
    response.writeHead(status, { 'content-type': type }).end(body);
  });
  const baseUrl = `${(await listening(server)).url}/v1`;
  return { seen, target: targetOf(endpointSchema.parse({ baseUrl, apiKey: 'sk-flush-secret' })) };
}

test('asks SGLang again while its requests drain', async () => {
  const { seen, target } = await serve([400, 'busy'], [200, 'Cache flushed.']);
  expect(await flushCache(target)).toBe('/flush_cache');
  expect(seen).toEqual(['GET /flush_cache?timeout=30.0', 'GET /flush_cache?timeout=30.0']);
});

test("goes on to vLLM's route, whose 200 may be a refusal", async () => {
  const { seen, target } = await serve([404, ''], [200, '{"success":false}'], [200, '{"success":true}']);
  expect(await flushCache(target)).toBe('/reset_prefix_cache');
  expect(seen.slice(1)).toEqual(['POST /reset_prefix_cache', 'POST /reset_prefix_cache']);
});

test('a web page is not a flush', async () => {
  const { target } = await serve([200, '<html>', 'text/html'], [404, '']);
  await expect(flushCache(target)).rejects.toMatchObject({ reason: 'flush-unsupported' });
});

test("llama.cpp's two 404s are explained", async () => {
  const { target } = await serve([404, '{"error":{"type":"not_found_error","code":404}}', 'application/json']);
  await expect(flushCache(target)).rejects.toThrow(/llama.cpp has none.*without `flushCache`/);
});

test('gives up on a server that stays busy', async () => {
  const { target } = await serve([400, 'busy']);
  await expect(flushCache(target, { drainSeconds: 0.2 })).rejects.toThrow(/HTTP 400: busy/);
});

test('a refused key is neither retried nor repeated', async () => {
  const { seen, target } = await serve([401, 'bad key sk-flush-secret']);
  await expect(flushCache(target)).rejects.toThrow(/bad key REDACTED.*key is right/);
  expect(seen).toHaveLength(1);
});
