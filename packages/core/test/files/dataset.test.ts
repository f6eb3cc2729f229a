import { describe, expect, test } from 'vitest';
import { all, jsonl, open, save } from './support.js';

const fileOf = (rows) => save('dataset.jsonl', jsonl(rows));
const shareGpt = (...pairs) => ({ conversations: pairs.map(([from, value]) => ({ from, value })) });
const turnsOf = ({ turns }) => turns.map(({ text, maxTokens }) => [text, maxTokens]);
const system = { role: 'system', content: 'Be brief.' };

describe('each layout gives its turns', () => {
  test.each([
    [
      'ShareGPT',
      shareGpt(['human', 'a'], ['gpt', 'x y z'], ['User', 'b'], ['bard', 'x']),
      [
        ['a', 3],
        ['b', 1],
      ],
    ],
    ['one that opens with a reply', shareGpt(['gpt', 'x'], ['human', 'a']), [['a', 256]]],
    ['one role twice', shareGpt(['human', 'a'], ['human', 'b'], ['gpt', 'x'], ['gpt', 'y']), [['a\n\nb', 2]]],
    ['a blank turn', shareGpt(['human', 'a'], ['gpt', 'x'], ['human', ' '], ['gpt', 'y z']), [['a', 1]]],
    [
      'MT-Bench',
      { question_id: 1, turns: ['a', 'b'] },
      [
        ['a', 256],
        ['b', 256],
      ],
    ],
    ['a prompt with a length', { prompt: ' a\n', output_tokens: 7 }, [[' a\n', 7]]],
    ['a question', { question: 'a', answer: 'x' }, [['a', 256]]],
    ['Alpaca', { instruction: 'a', input: 'b' }, [['a\n\nb', 256]]],
    ['messages in a cell', { messages: '[{"role":"user","content":"a"}]' }, [['a', 256]]],
  ])('%s', async (_name, row, turns) => {
    expect((await all(open({ dataset: fileOf([row]) }))).map(turnsOf)).toEqual([turns]);
  });

  test('OpenAI messages keep the system prompt and text parts, and what is lost is reported', async () => {
    const messages = [
      system,
      {
        role: 'user',
        content: [
          { type: 'text', text: 'a' },
          { type: 'image_url', image_url: {} },
        ],
      },
      { role: 'assistant', content: null, tool_calls: [{}] },
      { role: 'tool', content: '42' },
      { role: 'assistant', content: 'x y' },
    ];
    const workload = await open({ dataset: fileOf([{ messages }, { messages: [system] }]) });
    expect(await all(workload)).toEqual([
      { messages: [system], turns: [{ text: 'a', maxTokens: 2, stringTokens: 3 }] },
    ]);
    expect(workload.findings[0].message).toMatch(/1 row\(s\) with no user text; the tool calls.* of 1 row/);
  });

  test('a batch row is one request', async () => {
    const history = [system, { role: 'user', content: 'a' }, { role: 'assistant', content: 'x' }];
    const chat = { body: { messages: [...history, { role: 'user', content: 'b' }], max_completion_tokens: 9 } };
    expect(await all(open({ dataset: fileOf([chat, { body: { prompt: 'c', max_tokens: 3 } }]) }))).toEqual([
      { messages: history, raw: false, turns: [{ text: 'b', maxTokens: 9, stringTokens: 5 }] },
      { messages: [], raw: true, turns: [{ text: 'c', maxTokens: 3, stringTokens: 1 }] },
    ]);
  });
});

test.each([
  [shareGpt(['narrator', 'a']), 'the role of message 1 is "narrator"'],
  [{ conversations: [{ from: 'human' }] }, 'the text of message 1 is missing'],
  [{ turns: 'a' }, 'turns is "a"; expected a JSON list'],
  [{ prompt: 5 }, 'prompt is 5; expected text'],
  [{ title: 'a' }, 'the row has no prompt'],
  [{ body: { input: 'a' } }, 'body has neither messages nor a prompt'],
])('%j is refused, though the run needs only the row before it', async (row, message) => {
  const opened = open({ dataset: fileOf([{ prompt: 'a' }, row]) }, { numSessions: 1 });
  await expect(opened).rejects.toThrow(`dataset.jsonl, line 2: ${message}`);
});

test('options set the reply length and cut conversations', async () => {
  const dataset = fileOf([{ turns: ['a', 'b', 'c'] }, { turns: ['d '.repeat(30)] }]);
  const workload = await open({ dataset, osl: 10, maxContextTokens: 22 });
  expect((await all(workload)).map(turnsOf)).toEqual([
    [
      ['a', 10],
      ['b', 10],
    ],
  ]);
  expect(workload.shape).toEqual({ meanTurns: 2, meanInputTokens: 6.5, meanOutputTokens: 10, longestTokens: 22 });
  expect(workload.findings[0].message).toContain('2 turn(s) past');
  expect((await open({ dataset, maxTurns: 1 })).facts.requests).toBe(2);
  await expect(open({ dataset, maxContextTokens: 5 })).rejects.toThrow('fits `workload.maxContextTokens`');
  await expect(open({ dataset: 'gsm9k' })).rejects.toThrow('Give a file, or one of gsm8k');
});

test('text that an earlier conversation sent is expected in the cache', async () => {
  const row = (...turns) => ({ system: 's'.repeat(300), turns });
  const [first, second] = ['a'.repeat(100), 'b'.repeat(100)];
  const dataset = fileOf([row(first, 'c'), row(second, 'c'), row(first, 'c', 'd')]);
  const shares = (await all(open({ dataset }))).map(({ turns }) => turns.map(({ cachedShare = 0 }) => cachedShare));
  expect(shares).toEqual([
    [0, 0],
    [0.75, 0],
    [1, 1, 0],
  ]);
});

test('a unique prefix makes every pass new text', async () => {
  const sent = await all(open({ dataset: fileOf([{ prompt: 'a' }]), uniquePrefix: true }, { numSessions: 3 }));
  expect(new Set(sent.map(({ turns }) => turns[0].text[0].key)).size).toBe(3);
  expect(sent[2].turns).toEqual([{ text: [expect.anything(), '\n', 'a'], maxTokens: 256, stringTokens: 1 }]);
});

describe('a file too large to keep', () => {
  const answer = 'four '.repeat(20_000);
  const rows = Array.from({ length: 400 }, (_, at) => shareGpt(['human', at % 10 ? `q${at}` : ''], ['gpt', answer]));
  const dataset = save('large.json', JSON.stringify(rows));
  const prompts = rows.map((row) => row.conversations[0].value).filter(Boolean);

  test('is read again for each pass and shard, with estimated lengths', async () => {
    const workload = await open({ dataset }, { numSessions: 500 });
    const source = workload.conversations({ index: 0, count: 1 });
    expect(Symbol.asyncIterator in source).toBe(true);
    const sent = await all(workload, { index: 1, count: 2 });
    const expected = [...prompts, ...prompts].slice(0, 500).filter((_, at) => at % 2);
    expect(sent.map(({ turns }) => turns[0].text)).toEqual(expected);
    for (const { turns } of sent) expect(turns[0].maxTokens / 20_000).toBeCloseTo(1, 2);
    expect(workload.facts.lengthsAreEstimated).toBe(true);
    expect((await open({ dataset, exactLengths: true })).facts.outputTokens).toBe(360 * 20_001);
  });

  test('is not read to its end for a few conversations', async () => {
    const cut = save('cut.json', JSON.stringify(rows).slice(0, -10));
    expect(await all(open({ dataset: cut }, { numSessions: 2 }))).toHaveLength(2);
    await expect(open({ dataset: cut })).rejects.toThrow('line 1, row 400: the row never ends');
  });

  test('stops being read on an abort', async () => {
    await expect(open({ dataset }, {}, AbortSignal.abort(new Error('stop')))).rejects.toThrow(/^stop$/);
  });
});
