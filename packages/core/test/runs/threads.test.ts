import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { targetOf } from '../../src/endpoints/target.js';
import { Distribution } from '../../src/metrics/distribution.js';
import { endpointSchema } from '../../src/plan/plan.js';
import { latenciesOf, readSummary, summarizeRun } from '../../src/public.js';
import { automaticThreads } from '../../src/threads/sizing.js';
import { tempDir } from '../support/resources.js';
import { socketRun } from '../support/socket-run.js';

const bodiesOf = ({ received }) => received.map(({ sessionId, body }) => sessionId + JSON.stringify(body)).sort();

test('three threads send the conversations of one, and their figures merge exactly', async () => {
  const plan = { seed: 5, workload: { isl: 80, osl: 4, numTurns: 3 }, load: { concurrency: 6, numSessions: 14 } };
  const [one, three] = [await socketRun(plan), await socketRun({ ...plan, workers: 3, batchedReads: false })];
  expect(three.summary.threads).toBe(3);
  expect(bodiesOf(three)).toEqual(bodiesOf(one));
  expect(three.summary.requests).toEqual({ ...one.summary.requests, succeeded: 42 });
  expect(three.summary.tokens).toEqual(one.summary.tokens);
  expect(three.summary.latencyMs.chunkGap.count).toBe(42 * 3);
  const ttft = new Distribution();
  for (const record of three.records) ttft.add(latenciesOf(record).ttft);
  expect(three.summary.latencyMs.ttft).toEqual(ttft.statistics());
});

test('three threads keep the slots of one', async () => {
  const plan = { seed: 5, load: { requestRate: 100, numSessions: 30, arrival: 'poisson' } };
  const slotsOf = ({ records }) => records.sort((a, b) => a.conversation - b.conversation).map(({ dueMs }) => dueMs);
  const [one, three] = [slotsOf(await socketRun(plan)), slotsOf(await socketRun({ ...plan, workers: 3 }))];
  expect(one).toHaveLength(30);
  expect(three).toEqual(one.map((dueMs) => expect.closeTo(dueMs - one[0] + three[0], 2)));
});

test("a thread's death ends the run as failed, with its requests unfinished", async () => {
  const workers = [];
  const onWorker = (worker) => workers.push(worker);
  process.on('worker', onWorker);
  onTestFinished(() => void process.off('worker', onWorker));
  // The first thread gets the even conversations, whose replies take minutes.
  const workload = [0, 1, 2, 3, 4].map((index) => ({ turns: [{ text: 'hello', maxTokens: index % 2 ? 2 : 500_000 }] }));
  const onProgress = ({ done, inFlight }) => done === 2 && inFlight === 3 && workers[0].terminate();
  const { summary, codes } = await socketRun({ workload, load: { concurrency: 5 }, workers: 2, onProgress });
  expect(summary.requests).toMatchObject({ succeeded: 2, unfinished: 3, sent: 5 });
  expect([summary.outcome, codes]).toEqual(['failed', expect.arrayContaining(['thread-died'])]);
});

test.each([1, 2])('the summary rebuilt from the files of %i thread(s) is the live one', async (workers) => {
  const outputDir = tempDir();
  const load = { concurrency: 4, numSessions: 12, warmUp: 'auto' };
  const plan = { outputDir, workers, load, workload: { isl: 80, osl: 9, numTurns: 3 }, slo: { ttft: 5 } };
  const faults = [{ kind: 'error-frame', every: 7 }];
  const { summary, records } = await socketRun(plan, { faults, tokensPerFrame: 3 });
  // Sums of the same fractions in another order differ in their last bits.
  const rounded = (value) =>
    JSON.parse(JSON.stringify(value, (_key, item) => (typeof item === 'number' ? Number(item.toPrecision(10)) : item)));
  expect(rounded(await summarizeRun(outputDir))).toEqual(rounded(summary));
  expect(await readSummary(outputDir)).toEqual(summary);
  const lines = readFileSync(join(outputDir, 'records.jsonl'), 'utf8').trim().split('\n');
  expect(lines.map((line) => JSON.parse(line))).toEqual(records);
});

test.each([
  ['https://llm.example', 0.3, 16, 1],
  ['https://llm.example', 1.2, 16, 3],
  ['https://llm.example', 40, 16, 15],
  ['http://127.0.0.1:1', 40, 16, 8],
  ['https://llm.example', 40, 1, 1],
])('for %s, a load of %f cores on a machine of %i gets %i thread(s)', (baseUrl, cores, available, threads) => {
  expect(automaticThreads(cores, targetOf(endpointSchema.parse({ baseUrl })), available)).toBe(threads);
});
