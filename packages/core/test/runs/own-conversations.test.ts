import { setTimeout as sleep } from 'node:timers/promises';
import { expect, test, vi } from 'vitest';
import { socketRun } from '../support/socket-run.js';

const load = { concurrency: 2 };
const conversation = (index: number) => ({
  id: `mine-${index}`,
  messages: [{ role: 'system', content: 'Be brief.' }],
  turns: [
    { text: `Question ${index}`, maxTokens: 2 },
    { text: 'And then?', maxTokens: 3 },
  ],
});
const three = [0, 1, 2].map(conversation);

/** A source without end, which notes how far it was read and whether it was closed. */
function endless() {
  const state = { read: 0, isClosed: false };
  function* source() {
    try {
      for (;;) yield conversation(state.read++);
    } finally {
      state.isClosed = true;
    }
  }
  return { state, workload: source() };
}

test.each([
  ['an array', () => three, 1],
  ['a set', () => ({ conversations: new Set(three) }), 1],
  ['an iterator', () => three.values(), 2],
  [
    'a slow async generator',
    async function* () {
      for (const item of three) yield await sleep(20, item);
    },
    2,
  ],
])('%s is sent as it is', async (_name, source, workers) => {
  const { received, summary } = await socketRun({ workload: source(), load, workers }, { replyText: 'Quite so' });
  expect(summary.requests).toMatchObject({ succeeded: 6, sent: 6, conversations: 3 });
  expect(received.findLast(({ sessionId }) => sessionId === 'mine-2').body).toMatchObject({
    max_tokens: 3,
    messages: [
      { role: 'system', content: 'Be brief.' },
      { role: 'user', content: 'Question 2' },
      { role: 'assistant', content: expect.stringMatching(/^ ?Quite so$/) },
      { role: 'user', content: 'And then?' },
    ],
  });
  expect(JSON.stringify(summary)).not.toContain('Question');
});

test('a source may wait for the records of its earlier conversations', async () => {
  let onEnded = () => {};
  async function* workload() {
    for (const item of three) {
      const ended = new Promise<void>((resolve) => {
        onEnded = resolve;
      });
      yield item;
      await ended;
    }
  }
  const { records } = await socketRun({ workload: workload(), load, onRecord: ({ turn }) => turn === 1 && onEnded() });
  expect(records.map(({ conversation }) => conversation)).toEqual([0, 0, 1, 1, 2, 2]);
});

test('a source is read no further than needed, and is closed', async () => {
  const { state, workload } = endless();
  await socketRun({ workload, load: { ...load, numSessions: 5 } });
  await vi.waitFor(() => expect(state).toEqual({ read: 5, isClosed: true }));
});

test.each([
  ['the plan', { load: {} }, 'PlanError'],
  ['the server', { load, endpoint: { apiKey: 'wrong' } }, 'ServerError'],
])('a source is closed when %s is refused', async (_name, plan, name) => {
  const { state, workload } = endless();
  await expect(socketRun({ workload, ...plan }, { apiKey: 'right' })).rejects.toMatchObject({ name });
  await vi.waitFor(() => expect(state.isClosed).toBe(true));
});

test.each([0, 2])("a source's own error after %i conversations rejects the run", async (count) => {
  const error = new Error('the database is down');
  async function* workload() {
    yield* three.slice(0, count);
    await sleep(30);
    throw error;
  }
  await expect(socketRun({ workload: workload(), load })).rejects.toBe(error);
});

test('a bad conversation is named by its place', async () => {
  const workload = [three[0], { turns: [{ text: 'hi' }] }];
  for (const source of [workload, workload.values()]) {
    await expect(socketRun({ workload: source, load })).rejects.toThrow('`workload.conversations.1.turns.0.maxTokens`');
  }
  await expect(socketRun({ workload: [], load })).rejects.toThrow('is empty');
});

test("automatic warm-up runs on filler of the same lengths, and spends none of the caller's text", async () => {
  const { received, summary } = await socketRun({ workload: three, load: { ...load, warmUp: 'auto' } });
  const spares = received.filter(({ sessionId }) => sessionId.startsWith('spare-'));
  expect(summary.requests).toMatchObject({ succeeded: 6, conversations: 3 });
  expect(spares.length).toBeGreaterThan(1);
  for (const { body } of spares) {
    expect(JSON.stringify(body)).not.toMatch(/Question|Be brief/);
    expect(body.messages.slice(0, 2).map(({ content }) => content.split(' ').length)).toEqual([3, 3]);
  }
});

test('an unmeasured conversation is sent, and left out of the figures', async () => {
  const { summary } = await socketRun({ workload: [{ ...three[0], measured: false }, three[1]], load });
  expect(summary.requests).toMatchObject({ succeeded: 2, warmup: 2 });
});
