import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { randomFor } from '../../src/random.js';
import { IdealCache } from '../../src/workloads/ideal-cache.js';
import { dateReader } from '../../src/workloads/trace/dates.js';
import { SortedTrace } from '../../src/workloads/trace/sorted-trace.js';
import { all, jsonl, open, parquet, save } from './support.js';

const mooncake = (...rows) =>
  save(
    'trace.jsonl',
    jsonl(rows.map(([timestamp, input_length, hash_ids]) => ({ timestamp, input_length, output_length: 5, hash_ids }))),
  );
const azure = (...times) =>
  save('trace.csv', `TIMESTAMP,ContextTokens,GeneratedTokens\n${times.map((time) => `${time},10,2\n`).join('')}`);
const dueTimes = async (workload) => (await all(workload)).map(({ turns }) => turns[0].dueMs);

test('equal ids are equal text, and count as cached only behind an equal start', async () => {
  const workload = await open({ trace: mooncake([0, 1100, [5, 6, 9]], [0, 1030, [5, 6, 7]], [3, 600, [8, 6]]) });
  const sent = await all(workload);
  const [first, second] = sent.map(({ turns }) => turns[0].text);
  expect(first.map(({ tokens }) => tokens)).toEqual([512, 512, 76]);
  expect(second.map(({ key }, at) => key === first[at].key)).toEqual([true, true, false]);
  expect(sent.map(({ cachedTokens }) => cachedTokens)).toEqual([0, 1024, 0]);
  expect(workload.facts).toMatchObject({ inputTokens: 2730, outputTokens: 15, expectedHitRate: 1024 / 2730 });
  expect(await all(workload, { index: 1, count: 2 })).toEqual([sent[1]]);
});

test('the block size comes from the id counts, or from the option', async () => {
  const cached = async (options) => (await all(open(options)))[1].cachedTokens;
  expect(await cached({ trace: mooncake([0, 60, ['f0']], [1, 200, ['f0', 2 ** 63, -1, 3]]) })).toBe(64);
  expect(await cached({ trace: mooncake([0, 150, [1]], [1, 250, [1, 2]]), blockTokens: 100 })).toBe(100);
  await expect(open({ trace: mooncake([0, 1100, [1, 2, 3]], [1, 1100, [1]]) })).rejects.toThrow(
    'line 2: 1 hash_ids do not fit an input of 1100 tokens in blocks of 512 tokens, as on line 1',
  );
});

test('rows are sorted, then cut to the window and scaled', async () => {
  const trace = mooncake([9000, 1], [5000, 1], [8000, 1], [6000, 1], [6500, 1]);
  expect(await dueTimes(open({ trace }))).toEqual([0, 1000, 1500, 3000, 4000]);
  expect(await dueTimes(open({ trace, fromSeconds: 1, toSeconds: 4, speed: 2 }))).toEqual([0, 250, 1000]);
  expect(await dueTimes(open({ trace }, { durationSeconds: 1.5 }))).toEqual([0, 1000]);
  expect(await dueTimes(open({ trace }, { numSessions: 1 }))).toEqual([0]);
  expect((await open({ trace }, { numSessions: 6 })).findings[0].code).toBe('trace-ended');
  await expect(open({ trace, fromSeconds: 5 })).rejects.toThrow('Its last is at 4 s');
  await expect(open({ trace, fromSeconds: 2, toSeconds: 1 })).rejects.toThrow('must be later');
  await expect(open({ trace, speed: 2 }, { concurrency: 1 })).rejects.toThrow('`workload.speed` scales');
});

test('Azure rows share no text, and keep fractions of a millisecond', async () => {
  const sent = await all(open({ trace: azure('2023-11-16 23:59:59.9995000', '2023-11-17 00:00:00.000250+00:00') }));
  expect(sent.map(({ turns }) => turns[0].dueMs)).toEqual([0, 0.75]);
  expect(sent[0].turns[0].text[0].key).not.toBe(sent[1].turns[0].text[0].key);
});

test('BurstGPT counts seconds, and its failed rows are reported', async () => {
  const header = 'Timestamp,Session ID,Elapsed time,Model,Request tokens,Response tokens';
  const trace = save('burst.csv', `${header}\n5,,1,m,9,9\n6,,1,m,9,0\n7,,1,m,9,9\n8,,1,m,99,9\n`);
  const workload = await open({ trace, maxContextTokens: 18 });
  expect(await dueTimes(workload)).toEqual([0, 2000]);
  expect(workload.findings[0].message).toMatch(/1 row\(s\) with no input or no output tokens; 1 row\(s\) longer/);
});

test('Parquet timestamps and 64-bit integers are read', async () => {
  const rows = [1000, 3500].map((ms) => ({ TIMESTAMP: new Date(ms), ContextTokens: 5n, GeneratedTokens: 1n }));
  expect(await dueTimes(open({ trace: save('trace.parquet', parquet(rows)) }))).toEqual([0, 2500]);
});

test('a number of unknown unit needs the option', async () => {
  await expect(open({ trace: azure(1, 3) })).rejects.toThrow('line 2: the timestamp is a number of no known unit');
  expect(await dueTimes(open({ trace: azure(1, 3), timeUnit: 's' }))).toEqual([0, 2000]);
});

test.each([
  '2024-01-31T18:15:46.5Z',
  '2024/01/31 18:15:46,5',
  '31.01.2024 18:15:46.500',
  '31/01/24 18:15:46.5',
  '1/31/2024 6:15:46.5 PM',
  '31 Jan 2024 18:15:46.5',
  'January 31, 2024 18:15:46.5 UTC',
  '2024-01-31 14:45:46.5-03:30',
])('%s is one moment', (text) => {
  expect(dateReader()(text)).toBe(Date.UTC(2024, 0, 31, 18, 15, 46, 500) * 1000);
});

test('a time that cannot be known is refused', async () => {
  const refuses = (times, message) => expect(open({ trace: azure(...times), timeUnit: 's' })).rejects.toThrow(message);
  await refuses(['01/02/2024 23:59', '02/02/2024 00:01'], 'line 3: "01/02/2024" may have the day or the month first');
  await refuses(['12/02/2024 23:59', '13/02/2024 00:01'], 'may have the day or the month first');
  await refuses(['950', '1.180'], 'line 3: the timestamp "1.180" may have thousands or decimals');
  expect(await dueTimes(open({ trace: azure('0', '1.180', '1.080'), timeUnit: 's' }))).toEqual([0, 1080, 1180]);
  await refuses(['15:46.7'], 'the timestamp is "15:46.7"');
  await refuses(['2023-02-30 10:00'], 'the timestamp is "2023-02-30 10:00"');
  await refuses(['2023-02-03 10:00', 5], 'mix dates with plain numbers');
  expect(await dueTimes(open({ trace: azure('02/12/2024 23:59', '02/13/2024 00:01') }))).toEqual([0, 120_000]);
});

test('the packed rows come back as a stable sort would give them', async () => {
  await fc.assert(
    fc.property(fc.nat(), fc.integer({ min: 1, max: 40_000 }), fc.constantFrom(50, 2 ** 50), (seed, length, span) => {
      const random = randomFor(seed);
      const below = (limit) => Math.floor(random.double() * limit);
      const rows = Array.from({ length }, (_, at) => ({
        timeMicros: below(span) - 20,
        inputTokens: at,
        outputTokens: below(1e7),
        blockIds: Array.from({ length: below(5) }, () => below(random() < 0.8 ? 3 : 2 ** 48)),
      }));
      const trace = new SortedTrace();
      for (const row of rows) trace.add(row);
      const [from, to] = [below(span / 4) - 20, span - below(span / 2)];
      const inWindow = rows.filter(({ timeMicros }) => timeMicros >= from && timeMicros < to);
      const expected = JSON.stringify(inWindow.sort((a, b) => a.timeMicros - b.timeMicros));
      expect(JSON.stringify([...trace.window(from, to)()]) === expected).toBe(true);
    }),
    { seed: 1, numRuns: 12, endOnFailure: true },
  );
});

test('the ideal cache keeps what is in use and forgets the rest', () => {
  const cache = new IdealCache();
  const spread = (number) => Math.imul(number, 0x9e3779b1);
  const answers = [cache.touch(spread(1)), cache.touch(spread(2))];
  for (let next = 3; next < 1_500_000; next++) {
    cache.touch(spread(next));
    if (next % 500_000 === 0) answers.push(cache.touch(spread(1)));
  }
  expect([...answers, cache.touch(spread(2))]).toEqual([false, false, true, true, false]);
});

test('a row with more ids than a run holds keeps them all', () => {
  const row = (timeMicros, length) => ({
    ...{ timeMicros, inputTokens: 1, outputTokens: 1 },
    blockIds: Array.from({ length }, (_, at) => 2 * at),
  });
  const rows = [row(3, 2), row(2, 300_000), row(1, 2)];
  const trace = new SortedTrace();
  for (const one of rows) trace.add(one);
  expect(JSON.stringify([...trace.window(0, 4)()]) === JSON.stringify(rows.reverse())).toBe(true);
});
