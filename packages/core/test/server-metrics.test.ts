import { readdirSync, readFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test } from 'vitest';
import { runBenchmark } from '../../../dist/core/src/public.js';
import { runCli } from '../../cli/test/support.js';
import { startSimulator } from '../../simulator/src/index.js';
import { readingsIn } from '../src/server-metrics/prometheus.js';
import { SampleTotals } from '../src/server-metrics/sample.js';
import { listening, tempDir } from './support/resources.js';

describe('Prometheus text', () => {
  test('adds counts over engines, averages shares, and reads older names', () => {
    const text = [
      '# HELP vllm:num_requests_waiting 99',
      'vllm:num_requests_waiting{engine="0",model_name="a} 7 \\"b"} 2.0',
      'vllm:num_requests_waiting{engine="1",model_name="m"} 3.0 1700000000000',
      'vllm:num_requests_waiting_by_reason{reason="capacity"} 5.0',
      'vllm:gpu_cache_usage_perc{engine="0"} 0.25',
      'vllm:gpu_cache_usage_perc{engine="1"} 0.75',
      'vllm:num_preemptions_total NaN',
    ].join('\r\n');
    expect(readingsIn(text)).toEqual({ queued: 5, kvUse: 0.5 });
  });

  test("counts a replica's ranks once", () => {
    const lines = [0, 1, 2, 3].map((rank) => `sglang_num_queue_reqs{dp_rank="${rank >> 1}",tp_rank="${rank}"} 4`);
    expect(readingsIn(lines.join('\n'))).toEqual({ queued: 8 });
  });

  test("adds llama.cpp's cached tokens to those it computed", () => {
    const text = 'llamacpp:prompt_tokens_total 1.5e+06\nllamacpp:prompt_tokens_cached_total 500000';
    expect(readingsIn(text)).toEqual({ promptTokens: 2e6, cachedTokens: 5e5 });
  });
});

test('counters count from the first sample, across failed scrapes and a restart', () => {
  const totals = new SampleTotals();
  for (const sample of [{ preemptions: 100 }, { error: 'HTTP 500' }, { preemptions: 103 }, { preemptions: 2 }]) {
    totals.add({ unixMs: 0, ...sample });
  }
  expect(totals.take()).toMatchObject({ samples: 3, failedScrapes: 1, preemptions: 5, prefixHitRate: null });
});

async function run(simulatorOptions, options = {}) {
  const simulator = await startSimulator({ ttftMs: 2, itlMs: 1, ...simulatorOptions });
  onTestFinished(() => simulator.close());
  const outputDir = tempDir();
  const summary = await runBenchmark({
    endpoint: { baseUrl: simulator.url, apiKey: 'the-endpoint-key', headers: { 'x-tenant': 'blue' } },
    workload: { isl: 400, osl: 8, numTurns: 3 },
    load: { concurrency: 2, numSessions: 4, warmUp: 0 },
    serverMetrics: true,
    outputDir,
    ...options,
  });
  return { summary, outputDir };
}

async function metricsServer(answer) {
  const requests = [];
  const server = createServer((request, response) => {
    requests.push(request);
    answer(response);
  });
  const { port } = await listening(server);
  return { host: `127.0.0.1:${port}`, requests };
}

test.each(['vllm', 'sglang', 'llamacpp'])("%s's counters agree with its replies", async (frameShape) => {
  const { summary, outputDir } = await run({ frameShape, apiKey: 'the-endpoint-key' });
  expect(summary.cache.observedHitRate).toBeGreaterThan(0.2);
  expect(summary.serverMetrics.prefixHitRate).toBeCloseTo(summary.cache.observedHitRate, 6);
  const lines = readFileSync(join(outputDir, 'server-metrics.jsonl'), 'utf8').trim().split('\n');
  expect(lines).toHaveLength(summary.serverMetrics.samples);
});

test("another origin gets only its own URL's credentials, and none is saved", async () => {
  const { host, requests } = await metricsServer((response) => response.end('vllm:num_requests_waiting 7\n'));
  const { summary, outputDir } = await run({}, { serverMetrics: `http://prom:scrape-word@${host}?token=query-word` });
  expect(summary.serverMetrics.peakQueued).toBe(7);
  expect(requests[0].url).toBe('/metrics?token=query-word');
  expect(requests[0].headers.authorization).toBe(`Basic ${btoa('prom:scrape-word')}`);
  expect(JSON.stringify(requests.map(({ headers }) => headers))).not.toMatch(/the-endpoint-key|blue/);
  for (const name of readdirSync(outputDir)) {
    expect(readFileSync(join(outputDir, name), 'utf8')).not.toMatch(/scrape-word|query-word|the-endpoint-key/);
  }
});

test.each([
  ['HTTP 501', (response) => response.writeHead(501).end()],
  ['no vLLM, SGLang or llama.cpp metric', (response) => response.end('<html>')],
  ['could not be read', () => {}],
])('a failed scrape is only a finding: %s', async (cause, answer) => {
  const { summary } = await run({}, { serverMetrics: (await metricsServer(answer)).host });
  expect(summary.requests.succeeded).toBe(12);
  expect(['passed', 'invalid']).toContain(summary.outcome);
  expect(summary.verdict.findings).toContainEqual({ code: 'server-metrics', message: expect.stringContaining(cause) });
});

test('the flag needs no value', async () => {
  const args = 'direct --simulate --server-metrics --concurrency 1 --num-sessions 1 --osl 2 --warm-up 0 --json';
  const summary = JSON.parse((await runCli(args.split(' '))).stdout);
  expect(summary.plan.serverMetrics).toBe(true);
  expect(summary.serverMetrics.samples).toBeGreaterThan(0);
});
