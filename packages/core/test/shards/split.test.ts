import * as fc from 'fast-check';
import { expect, test, vi } from 'vitest';
import { prepareRun } from '../../src/run/prepare.js';
import { workloadSchema } from '../../src/workloads/kinds.js';
import { jsonl, save } from '../files/support.js';
import { fakeRun } from '../support/fake-run.js';
import { reply } from '../support/scripted-server.js';

// One for all runs, since its encoder takes longer to load than a run takes.
vi.mock('../../src/text/open-tokenizer.js', async (original) => {
  const tokenizer = await (await original()).openTokenizer('cl100k_base');
  return { openTokenizer: async () => ({ ...tokenizer, close() {} }) };
});

const times = (length, make) => Array.from({ length }, (_, at) => make(at));
const chats = times(17, (chat) => ({
  messages: times(2 + 2 * (chat % 3), (at) => ({
    role: at % 2 ? 'assistant' : 'user',
    content: `chat ${chat} message ${at}`,
  })),
}));
const trace = times(19, (at) => ({
  timestamp: at * at * 7,
  input_length: 600 + at,
  output_length: 3,
  hash_ids: [at % 3, 10 + at],
}));
const sized = { kvCacheVolume: 1, tokensPerGbKvcache: 1000 };

// biome-ignore format: a table
const WORKLOADS = {
  'synthetic': { isl: 120, osl: 4, numTurns: 3 },
  'conversations': { conversations: times(13, (at) => ({ turns: times(1 + (at % 3), (turn) => ({ text: `${at} ${turn}`, maxTokens: 3, dueMs: at * 70 + turn * 400 })) })) },
  'dataset': { dataset: save('chats.jsonl', jsonl(chats)) },
  'trace': { trace: save('trace.jsonl', jsonl(trace)) },
  'mix': { numClients: 8, roundRatios: [2, 1, 1], meanNewTokensPerRound: [40, 20, 20], meanReturnTokensPerRound: [4, 4, 4], meanInterRoundInterval: [0, 0.3, 0.3] },
  'long-doc-qa': { ...sized, documentLength: 100, queryPerDocument: 2, numInflightRequests: 8, maxOutputLength: 3 },
  'multi-round-chat': { ...sized, sharedPromptLength: 20, chatHistoryLength: 80, outputLength: 3, qps: 12, duration: 3 },
  'long-doc-permutator': { numContexts: 4, contextLength: 30, systemPromptLength: 20, maxOutputLength: 3 },
  'prefix-suffix-tuner': { thrash: 6, tokensPerGbKvcache: 1000, contextLength: 400, prefixRatio: 0.5, restSeconds: 0 },
  'random-prefill': { requestLength: 50, numRequests: 14 },
};

test('every kind of workload is listed here', () => {
  const { issues } = workloadSchema.safeParse({ kind: '?' }).error;
  expect(Object.keys(WORKLOADS).sort()).toEqual([...issues[0].options].sort());
});

const KINDS = Object.keys(WORKLOADS);
const rates = fc.record({
  requestRate: fc.integer({ min: 3, max: 40 }),
  arrival: fc.constantFrom('constant', 'poisson', 'gamma'),
});
const loads = fc.oneof(
  rates,
  fc.record({ concurrency: fc.integer({ min: 7, max: 12 }), thinkTimeSeconds: fc.constantFrom(0, 0.2) }),
);
/** For each shard, its number of threads. */
const splits = fc.array(fc.integer({ min: 1, max: 3 }), { minLength: 2, maxLength: 7 });
const holds = (...args) => fc.assert(fc.property(fc.nat(), splits, ...args), { seed: 9, numRuns: 6 });

/** Replies of uneven speed, so that the shards' timing differs from the unsplit run's. */
const uneven = (request) => reply(request, { ttftMs: 20 + ((request.number * 37) % 200) });

async function run(kind, options) {
  const prompts = [];
  const onPrompt = ({ phase, conversation, sessionId, turn, body }) =>
    void (phase === 'measured' && prompts.push(`${conversation} ${sessionId} ${turn} ${body}`));
  const { records } = await fakeRun({ ...options, workload: { kind, ...WORKLOADS[kind] }, onPrompt }, uneven);
  const dueTurns = records.map(({ sessionId, turn, dueMs }) => `${sessionId} ${turn} ${dueMs}`);
  return { prompts, dueTurns, slotsMs: records.map(({ dueMs }) => dueMs).sort((a, b) => a - b) };
}

async function wholeAndShards(kind, options, split) {
  const shardOf = (workers, index) => run(kind, { ...options, workers, shard: { index, count: split.length } });
  const [whole, shards] = [await run(kind, options), await Promise.all(split.map(shardOf))];
  const expectSame = (key) => {
    expect(whole[key].length).toBeGreaterThan(7);
    expect(shards.flatMap((shard) => shard[key]).sort()).toEqual(whole[key].toSorted());
  };
  return { whole, shards, expectSame };
}

test.each(KINDS)("any split of %s sends the unsplit run's conversations, byte for byte", (kind) =>
  holds(loads, fc.constantFrom(0, 'auto'), async (seed, split, load, warmUp) => {
    const { expectSame } = await wholeAndShards(kind, { seed, load: { ...load, warmUp, numSessions: 23 } }, split);
    expectSame('prompts');
  }),
);

// Each shard ends when its own conversations have, and until then uses each of its slots.
test.each(KINDS)('any split of %s at a rate gives shard i every nth slot of the unsplit run, from slot i', (kind) =>
  holds(rates, async (seed, split, load) => {
    const { whole, shards } = await wholeAndShards(
      kind,
      { seed, load: { ...load, warmUp: 'auto', numSessions: 23 } },
      split,
    );
    for (const [index, { slotsMs }] of shards.entries()) {
      const expected = whole.slotsMs.filter((_, slot) => slot % split.length === index).slice(0, slotsMs.length);
      expect(expected.length).toBeGreaterThan(0);
      expect(slotsMs.slice(0, expected.length)).toEqual(expected);
    }
  }),
);

test.each(['synthetic', 'mix'])('any split of %s for a duration has exactly the unsplit slots', (kind) =>
  holds(rates, async (seed, split, load) => {
    const { expectSame } = await wholeAndShards(kind, { seed, load: { ...load, durationSeconds: 9 } }, split);
    expectSame('slotsMs');
  }),
);

test.each(['trace', 'multi-round-chat', 'conversations'])("any split of %s keeps each turn's own time", (kind) =>
  holds(async (seed, split) => {
    const { expectSame } = await wholeAndShards(kind, { seed }, split);
    expectSame('prompts');
    expectSame('dueTurns');
  }),
);

test.each(['long-doc-qa', 'multi-round-chat', 'prefix-suffix-tuner'])(
  'any split of %s warms the cache as the unsplit run does',
  (kind) =>
    holds(async (seed, { length: count }) => {
      const preludeOf = async (shard) => {
        const prepared = await prepareRun({
          seed,
          shard,
          workload: { kind, ...WORKLOADS[kind] },
          load: { concurrency: 8 },
        });
        return [...prepared.workload.prelude.conversations(prepared.shard)].map((chat) => JSON.stringify(chat));
      };
      const shards = await Promise.all(times(count, (index) => preludeOf({ index, count })));
      expect(shards.flat().sort()).toEqual((await preludeOf(undefined)).sort());
    }),
);
