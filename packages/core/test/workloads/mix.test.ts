import { expect, it } from 'vitest';
import { fakeRun } from '../support/fake-run.js';
import { reply } from '../support/scripted-server.js';
import { socketRun } from '../support/socket-run.js';
import { firstOf, mean, opened, SMALL_MIX } from './support.js';

it('draws rounds by their weights, and keeps every mean', async () => {
  const lists = { meanReturnTokensPerRound: [100, 100, 100], meanInterRoundInterval: [30, 30, 30] };
  const users = firstOf(await opened({ ...SMALL_MIX, ...lists, spread: 1 }), 60_000);
  const share = (rounds: number) => mean(users.map(({ turns }) => Number(turns.length === rounds)));
  expect([share(1), share(2), share(3)]).toEqual([expect.closeTo(2 / 3, 2), 0, expect.closeTo(1 / 3, 2)]);
  const newTokens = users.map(({ turns }) => turns[0].text.tokens).sort((a, b) => a - b);
  expect([newTokens[0], mean(newTokens), newTokens.at(-1)]).toEqual([160, expect.closeTo(200, 0), 240]);
  expect(mean(users.map(({ turns }) => turns[0].maxTokens)) / 100).toBeCloseTo(1, 1.5);
  expect(mean(users.flatMap(({ turns }) => turns[1]?.delayMs ?? [])) / 30_000).toBeCloseTo(1, 1.5);
});

it('caps requests in flight and not users, and brings each user back when it is due', async () => {
  const workload = { ...SMALL_MIX, meanInterRoundInterval: [0, 5, 1], spread: 0 };
  const { summary, records } = await fakeRun({ workload, load: { durationSeconds: 20 } });
  expect(summary.load.peakInFlight).toBe(4);
  expect(summary.load.meanInFlight).toBeCloseTo(4, 1);
  const lastEndsMs = new Map();
  for (const { conversation, turn, startMs, endMs } of records) {
    if (turn > 0) {
      const lateMs = startMs - lastEndsMs.get(conversation) - (turn === 1 ? 5000 : 1000);
      expect(lateMs).toBeGreaterThanOrEqual(0);
      expect(lateMs).toBeLessThan(500);
    }
    lastEndsMs.set(conversation, endMs);
  }
  const firstReturn = records.findIndex(({ turn }) => turn === 1);
  expect(firstReturn).toBeGreaterThan(100);
});

it('frees the slot of a failed request, and stops on time', async () => {
  const server = (request) => (request.number < 12 ? { status: 500 } : reply(request));
  const { summary, endMs } = await fakeRun({ workload: SMALL_MIX, load: { durationSeconds: 5 } }, server);
  expect(summary.requests).toMatchObject({ failed: 12, unfinished: 0 });
  expect(summary.requests.succeeded).toBeGreaterThan(50);
  expect(endMs).toBeLessThan(5500);
});

it('sends raw text that grows by the reply, and reports what was drawn', async () => {
  const plan = { workload: SMALL_MIX, endpoint: { api: 'generate' }, load: { numSessions: 30 }, seed: 1 } as const;
  const { summary, received, records } = await socketRun(plan);
  const long = records.find(({ turn }) => turn === 2);
  const texts = received.filter(({ sessionId }) => sessionId === long.sessionId).map(({ body }) => body.text);
  expect(texts[0]).toMatch(/^[a-z ]+$/);
  expect(texts[2].startsWith(texts[1]) && texts[1].startsWith(texts[0])).toBe(true);
  const staying = records.filter(({ turn }) => turn === 2).length;
  expect(summary.drawn.conversationsByTurns).toEqual({ 1: 30 - staying, 3: staying });
  expect(summary.drawn.meanNewTokensByTurn).toEqual([200, 100, 50].map((tokens) => expect.closeTo(tokens, -1.5)));
  expect(summary.cache.observedHitRate).toBeCloseTo(summary.cache.expectedHitRate, 1);
});

it('names lists that do not fit the rounds', async () => {
  await expect(opened({ ...SMALL_MIX, meanNewTokensPerRound: [1] })).rejects.toThrow(
    '`workload.meanNewTokensPerRound`: has 1 entries, but there are 3 rounds',
  );
  await expect(opened({ ...SMALL_MIX, roundRatios: [0, 0, 0] })).rejects.toThrow('needs a weight above 0');
});

it('plans later rounds from replies that were not streamed', async () => {
  const workload = { ...SMALL_MIX, roundRatios: [0, 0, 1] };
  const { summary } = await socketRun({ workload, endpoint: { stream: false }, load: { numSessions: 2 } });
  expect(summary.tokens.meanPlannedInput).toBe(summary.tokens.meanInput);
});
