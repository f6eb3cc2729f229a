import { expect, onTestFinished, test } from 'vitest';
import { startSimulator } from '../../../simulator/src/index.js';
import { runBenchmark } from '../../src/index.js';
import { jsonl, save } from './support.js';

async function run(options, settings = {}) {
  const received = [];
  const onRequest = ({ body, isCheck }) => body?.messages && !isCheck && received.push(body);
  const simulator = await startSimulator({ ttftMs: 0, itlMs: 0, blockTokens: 1, onRequest, ...settings });
  onTestFinished(() => simulator.close());
  const records = [];
  const endpoint = { baseUrl: simulator.url, ...options.endpoint };
  const summary = await runBenchmark({ ...options, endpoint, onRecord: (record) => records.push(record) });
  const finding = (code) => summary.verdict.findings.find((one) => one.code === code)?.message;
  return { summary, received, records, finding };
}

const words = (label, length) => Array.from({ length }, (_, at) => `${label}w${at}`).join(' ');
const prompts = (length) => save('prompts.json', JSON.stringify(Array.from({ length }, (_, at) => words(at, 50))));
const oneByOne = { concurrency: 1, warmUp: 0 };

test("one pass sends the file's user turns, with the server's own replies between them", async () => {
  const messages = ['Hi "there"', 'one two three', 'Encore ça', 'four'].map((content, at) => ({
    role: at % 2 ? 'assistant' : 'user',
    content,
  }));
  const workload = { dataset: save('chat.jsonl', jsonl([{ messages }])) };
  const { received, finding } = await run({ workload, load: oneByOne }, { replyText: 'live' });
  expect(received.map(({ max_tokens }) => max_tokens)).toEqual([3, 1]);
  expect(received[1].messages.map(({ content }) => content.trim())).toEqual([
    'Hi "there"',
    'live live live',
    'Encore ça',
  ]);
  expect(finding('repeats')).toBeUndefined();
});

test('1,000 requests from 100 rows are reported as 90% repeats, and expected in the cache', async () => {
  const workload = { dataset: prompts(100), osl: 1 };
  const { summary, finding } = await run({ workload, load: { concurrency: 4, numSessions: 1000 } });
  expect(summary.requests.succeeded).toBe(1000);
  expect(finding('repeats')).toContain('90% of the conversations were repeats (900 of 1000)');
  expect(summary.workload.description).toContain('(90% repeats)');
  expect(summary.cache.expectedHitRate).toBeCloseTo(0.9, 2);
  expect(summary.cache.observedHitRate).toBeCloseTo(0.9 * 0.98, 2);
});

test('a run that lasts for a duration counts its repeats as they happen', async () => {
  const load = { requestRate: 20, durationSeconds: 0.5, warmUp: 0 };
  const { records, finding } = await run({ workload: { dataset: prompts(4), osl: 1 }, load });
  const repeats = records.filter(({ conversation }) => conversation >= 4).length;
  expect(finding('repeats')?.match(/\((\d+) of/)[1] ?? '0').toBe(`${repeats}`);
  expect(records.map(({ repeat = false }) => repeat)).toEqual(records.map(({ conversation }) => conversation >= 4));
});

test('a unique prefix keeps repeats out of the cache', async () => {
  const workload = { dataset: prompts(2), osl: 1, uniquePrefix: true };
  const { summary, finding } = await run({ workload, seed: 1, load: { ...oneByOne, numSessions: 10 } });
  expect(summary.cache.expectedHitRate).toBe(0);
  expect(summary.cache.observedHitRate).toBeLessThan(0.02);
  expect(finding('repeats')).toContain('the cache could not serve them');
});

test('later turns of a repeat are expected in the cache only if replies repeat too', async () => {
  const workload = { dataset: save('turns.jsonl', jsonl([{ turns: [words('a', 10), words('b', 10)] }])), osl: 5 };
  const expectedAt = async (temperature) => {
    const { records } = await run({ workload, endpoint: { temperature }, load: { ...oneByOne, numSessions: 2 } });
    return records.map(({ expectedCachedTokens }) => expectedCachedTokens);
  };
  expect(await expectedAt(0)).toEqual([0, 15, 10, 25]);
  expect(await expectedAt(1)).toEqual([0, 15, 10, 15]);
});

test('where the server gives no counts, those made before the clock stand in', async () => {
  const workload = { dataset: save('a.jsonl', jsonl([{ system: 'one two', turns: ['three', 'four five'] }])), osl: 4 };
  const { records } = await run({ workload, load: oneByOne }, { usage: false });
  expect(records.map(({ inputTokens }) => inputTokens)).toEqual([3, 9]);
});

test("a trace is sent at its own times and lengths, and its reuse reaches the server's cache", async () => {
  const rows = [
    { timestamp: 1200, input_length: 1600, output_length: 4, hash_ids: [1, 2, 4, 5] },
    { timestamp: 1000, input_length: 1100, output_length: 3, hash_ids: [1, 2, 3] },
  ];
  const workload = { trace: save('trace.jsonl', jsonl(rows)), speed: 4 };
  // Unrelated texts may open with the same word by chance, which a cache of single tokens would count.
  const { summary, records } = await run({ workload, load: { maxInFlight: 1 } }, { blockTokens: 16 });
  expect(records.map(({ inputTokens, outputTokens }) => [inputTokens, outputTokens])).toEqual([
    [1100, 3],
    [1600, 4],
  ]);
  expect(records[1].dueMs - records[0].dueMs).toBeCloseTo(50, 2);
  expect(summary.cache).toEqual({ expectedHitRate: 1024 / 2700, observedHitRate: 1024 / 2700 });
});

test('an abort while the file is read resolves as interrupted', async () => {
  const options = { workload: { dataset: prompts(2) }, load: oneByOne, signal: AbortSignal.abort() };
  const { summary, received } = await run(options);
  expect([summary.outcome, received]).toEqual(['interrupted', []]);
});
