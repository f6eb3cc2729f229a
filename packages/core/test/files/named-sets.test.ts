import { mkdtempSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { afterAll, beforeEach, expect, test, vi } from 'vitest';
import { loadSamples } from '../../src/workloads/dataset/source.js';
import { folder, jsonl, parquet, save } from './support.js';

const MATHS = '\nPlease reason step by step, and put your final answer within \\boxed{}.';
const GSM8K = '/openai/grade-school-math/master/grade_school_math/data/test.jsonl';
const MT_BENCH = '/lm-sys/FastChat/main/fastchat/llm_judge/data/mt_bench/question.jsonl';
const onHub = (repo, path) => `/datasets/${repo}/resolve/main/${path}`;

let files = {};
let requests = 0;
const server = createServer((request, response) => {
  requests++;
  if (!(request.url in files)) return response.writeHead(404, { 'x-error-code': 'EntryNotFound' }).end();
  const body = Buffer.from(files[request.url]);
  if (request.headers.range !== 'bytes=0-0') return response.end(body);
  response.writeHead(206, { 'content-range': `bytes 0-0/${body.length}`, etag: '"1"' }).end(body.subarray(0, 1));
});
await new Promise((resolve) => server.listen(0, '127.0.0.1', resolve));
afterAll(() => {
  vi.unstubAllEnvs();
  server.close();
  server.closeAllConnections();
});

beforeEach(() => {
  const url = `http://127.0.0.1:${server.address().port}`;
  vi.stubEnv('HF_ENDPOINT', url);
  vi.stubEnv('HF_TOKEN', undefined);
  vi.stubEnv('TURNPACE_GITHUB_ENDPOINT', url);
  vi.stubEnv('XDG_CACHE_HOME', mkdtempSync(join(folder, 'cache-')));
  files = {};
});

test.each([
  ['gsm8k', GSM8K, jsonl([{ question: 'a', answer: 'x' }]), [`a${MATHS}`]],
  ['MATH-500', onHub('HuggingFaceH4/MATH-500', 'test.jsonl'), jsonl([{ problem: 'a' }]), [`a${MATHS}`]],
  [
    'humaneval',
    onHub('openai/openai_humaneval', 'openai_humaneval/test-00000-of-00001.parquet'),
    parquet([{ task_id: '0', prompt: '\ndef a():\n' }]),
    ['\ndef a():\n'],
  ],
  [
    'mbpp',
    onHub('google-research-datasets/mbpp', 'sanitized/test-00000-of-00001.parquet'),
    parquet([{ prompt: 'a', code: 'x' }]),
    ['a'],
  ],
  ['mt-bench', MT_BENCH, jsonl([{ turns: ['a', 'b', 'c'] }]), ['a', 'b']],
])('%s is downloaded once', async (name, path, content, turns) => {
  files[path] = content;
  const loaded = await loadSamples(name);
  expect(loaded.samples).toEqual([turns]);
  requests = 0;
  expect(await loadSamples(name)).toEqual(loaded);
  expect(requests).toBe(0);
});

test('a failed download says what to do', async () => {
  await expect(loadSamples('gsm8k')).rejects.toThrow(/HTTP 404\nGive the path of a local copy/);
  await expect(loadSamples('mbpp')).rejects.toThrow(/no such file\n.*HF_ENDPOINT/);
});

test('a bad download does not stay in the cache', async () => {
  files[MT_BENCH] = jsonl([{ turns: ['a'] }]);
  await expect(loadSamples('mt-bench')).rejects.toThrow('line 1: a row of mt-bench needs 2 turn(s)');
  files[MT_BENCH] = jsonl([{ prompt: ['a', 'b'] }]);
  expect((await loadSamples('mt-bench')).samples).toEqual([['a', 'b']]);
});

test('the digest follows the samples, not the format', async () => {
  const digestOf = async (name, content) => (await loadSamples(save(name, content))).digest;
  expect(await digestOf('a.csv', 'prompt\na\nb\n')).toBe(await digestOf('a.json', '["a","b"]'));
  expect(await digestOf('a.json', '["a","b"]')).not.toBe(await digestOf('a.json', '[["a","b"]]'));
});
