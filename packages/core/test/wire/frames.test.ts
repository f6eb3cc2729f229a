import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { CHAT, damagedStreams, eventEnds, oddFrames, read, soundStreams } from './streams.js';
import { APIS, DONE, delta, event, finish } from './support.js';

// For a long search: FUZZ_RUNS=200000 FUZZ_SEED=2 npx vitest run wire/frames --testTimeout 0
const runs = { seed: Number(process.env.FUZZ_SEED ?? 1), numRuns: Number(process.env.FUZZ_RUNS ?? 300) };
const someCuts = fc.array(fc.nat(), { maxLength: 6 });

describe('any stream', () => {
  test('gives its text and counts, wherever it is cut', async () => {
    const property = fc.property(soundStreams, someCuts, ({ body, dialect, pieces }, cuts) => {
      const whole = read(body, dialect);
      expect(whole).toMatchObject({ failure: undefined, frames: pieces.length, text: pieces.join('') });
      for (const each of [cuts, [...eventEnds(body), ...cuts.slice(0, 1)], [...Buffer.from(body).keys()]]) {
        expect(read(body, dialect, each)).toEqual(whole);
      }
    });
    await fc.assert(property, runs);
  });

  test('that stops before its finish reason is never a success', async () => {
    const property = fc.property(soundStreams, fc.nat(), ({ body, dialect }, where) => {
      const bytes = Buffer.from(body);
      const start = bytes.subarray(0, where % (bytes.lastIndexOf('length') + 8));
      expect(read(start, dialect).failure?.reason).toBe('truncated');
    });
    await fc.assert(property, runs);
  });

  test('that is damaged gives one result, wherever it is cut', async () => {
    const property = fc.property(damagedStreams, someCuts, ({ body, dialect }, cuts) => {
      // The middle of a long cumulative frame is skipped for speed, so a CR there is seen only if a read ends in it.
      fc.pre(!(dialect.api === 'generate' && body.includes('long long') && /\r(?!\n)/.test(`${body}`)));
      for (const each of [cuts, eventEnds(body)]) expect(read(body, dialect, each)).toEqual(read(body, dialect));
    });
    await fc.assert(property, runs);
  });

  test('of oddly typed frames gives counts that are counts', async () => {
    const frames = fc.array(oddFrames, { minLength: 1, maxLength: 4 });
    const property = fc.property(frames, fc.constantFrom(...APIS), fc.boolean(), (all, api, stream) => {
      const reply = read(stream ? all.map(event).join('') + DONE : JSON.stringify(all[0]), { api, stream });
      for (const count of [reply.streamedTokens, reply.inputTokens, reply.outputTokens, reply.cachedTokens]) {
        expect(count === null || (Number.isSafeInteger(count) && count >= 0)).toBe(true);
      }
      expect(typeof (reply.failure?.message ?? reply.text)).toBe('string');
    });
    await fc.assert(property, runs);
  });
});

const AB = delta({ content: 'a' }) + delta({ content: 'b' });
const usage = (fields: object = {}) => ({ usage: { prompt_tokens: 9, completion_tokens: 6, ...fields } });
const running = (content: string, tokens: number) => delta({ content }, usage({ completion_tokens: tokens }));
const call = (fields: object) => delta({ tool_calls: [{ index: 0, ...fields }] });
const COUNTED = { inputTokens: 9, outputTokens: 6 };

// biome-ignore format: a table
test.each([
  ['role frames of every kind', delta({ role: 'assistant' }) + delta({ role: 'assistant', content: null }) + AB + DONE, { frames: 2 }],
  ['filter reports with no choice or no delta', event({ id: '', choices: [] }) + AB + event({ choices: [{ content_filter_results: {} }] }) + finish(), { frames: 2 }],
  ['empty text and idle reasoning', delta({ content: '', reasoning_content: '' }) + AB + delta({ content: '' }) + DONE, { frames: 2, reasoningFrames: 0 }],
  ['both reasoning keys', delta({ reasoning: 'x', reasoning_content: 'x' }).repeat(2) + AB + DONE, { frames: 4, reasoningFrames: 2, text: 'ab' }],
  ['tool calls in pieces', call({ id: 'c' }) + call({ function: { name: 'f' } }) + call({ function: { arguments: '{}' } }) + finish('tool_calls'), { frames: 2, answerFrames: 0 }],
  ['a refusal', delta({ content: null, refusal: 'no' }).repeat(2) + DONE, { frames: 2, text: 'nono' }],
  ['an empty finish reason until the end', event({ choices: [{ text: 'a', finish_reason: '' }] }) + event({ choices: [{ text: 'b', finish_reason: 'eos_token' }], ...usage() }), { finishReason: 'eos_token', ...COUNTED }],
  ['a space after the JSON', `${AB.replaceAll('}\n', '} \n')}data: [DONE] \n\n`, { text: 'ab', isDone: true }],
  ['usage: null, and padding that varies', delta({ content: 'a' }, { usage: null, obfuscation: 'x' }) + delta({ content: 'b' }, { usage: null, obfuscation: 'yz' }) + DONE, { text: 'ab', outputTokens: null }],
  ['all-zero usage until the end', delta({ content: 'a' }, usage({ prompt_tokens: 0, completion_tokens: 0 })).repeat(2) + event(usage()) + DONE, { streamedTokens: 2, ...COUNTED }],
  ['running counts, never added up', running('', 0) + running('a', 2) + running('b', 6) + event({ choices: [], ...usage() }) + DONE, { firstFrameTokens: 2, gapTokens: [4], ...COUNTED }],
  ['usage on a choice with an empty delta', AB + finish() + delta({}, usage()) + DONE, { frames: 2, cachedTokens: null, ...COUNTED }],
  ['a frame with neither choice nor usage', AB + finish() + event(usage({ reasoning_tokens: 4 })) + event({ choices: [], sglext: {} }) + DONE, { reasoningTokens: 4, ...COUNTED }],
  ['timings in place of usage', AB + finish() + event({ timings: { predicted_n: 6, cache_n: 3, draft_n_accepted: 2 } }), { outputTokens: 6, cachedTokens: 3, verifySteps: 4 }],
  ['a cached count of zero', AB + event(usage({ prompt_tokens_details: { cached_tokens: 0 } })) + DONE, { cachedTokens: 0 }],
  ['no [DONE], as from transformers serve', AB + finish('length') + event({ choices: [], ...usage() }), COUNTED],
  ['bare comments and ping events', `:\n\n${AB}event: ping\ndata: 2030-01-01\n\n${DONE}`, { frames: 2 }],
  ['frames after [DONE]', AB + DONE + AB, { frames: 2 }],
  ['a stop for repetition', AB + finish('repetition') + DONE, { finishReason: 'repetition' }],
])('%s', (_name, body, expected) => {
  expect(read(body)).toMatchObject({ failure: undefined, ...expected });
  expect(read(body, CHAT, eventEnds(body))).toEqual(read(body));
});

// biome-ignore format: a table
test.each([
  [AB + finish('error') + DONE, 'error-finish', /"error"/],
  [AB + finish() + event({ error: { message: 'late' } }) + DONE, 'error-frame', /^late$/],
  [`${AB}event: error\ndata: out of memory\n\n${DONE}`, 'error-frame', /^out of memory$/],
  [event({ error: { message: 'queue is full', code: 503 } }) + event(usage()) + DONE, 'error-frame', /queue is full/],
  [`${AB}data: [1]\n\n${DONE}`, 'bad-frame', /not a JSON object/],
  [`${AB}data: ${'{"error":'.repeat(50_000)}1${'}'.repeat(50_000)}\n\n`, 'error-frame', /too deeply/],
])('failure %# has its reason', (body, reason, message) => {
  expect(read(body).failure).toEqual({ reason, message: expect.stringMatching(message) });
});

test.each([
  [`${AB}error: {"message":"out of memory"}\n\n${DONE}`, 'error-frame', 'out of memory'],
  [`${AB}upstream went away`, 'truncated', 'upstream went away'],
])('a line that is not SSE is heard wherever a read ends (%#)', (body, reason, message) => {
  for (let cut = 0; cut <= body.length; cut++) {
    expect(read(body, CHAT, [cut]).failure).toEqual({ reason, message: expect.stringContaining(message) });
  }
});

describe('/generate', () => {
  const unknownMode = { ...CHAT, api: 'generate' as const };
  const frame = (text: string, ids: number, tokens: number, meta: object = {}) =>
    event({
      text,
      output_ids: Array(ids).fill(7),
      meta_info: { prompt_tokens: 8, completion_tokens: tokens, ...meta },
    });

  // biome-ignore format: a table
  test.each([
    ['cumulative', frame(' a', 1, 1) + frame(' a a', 2, 2) + frame(' a a a', 3, 3)],
    ['incremental', frame(' a', 1, 1) + frame(' a', 1, 2) + frame(' a', 1, 3)],
    ['incremental, with outputs merged', frame(' a', 1, 1) + frame(' a a', 2, 3)],
    ['cumulative text with delta ids', frame(' a', 1, 1) + frame(' a a', 1, 2) + frame(' a a a', 1, 3)],
  ])('the mode is found from the frames: %s', (_name, body) => {
    expect(read(body + DONE, unknownMode)).toMatchObject({ text: ' a a a', streamedTokens: 3, outputTokens: 3 });
  });

  test.each(['cumulative', 'incremental'] as const)('an abort with no counts is a failure when %s', (generateMode) => {
    const abort = { text: 'a', meta_info: { finish_reason: { type: 'abort', message: 'Abort in waiting queue' } } };
    const { failure } = read(frame('a', 1, 1) + event(abort) + DONE, { ...unknownMode, generateMode });
    expect(failure).toEqual({ reason: 'aborted', message: expect.stringContaining('waiting queue') });
  });

  test('a stray CR in a long cumulative frame fails the reply or leaves it exact', () => {
    const long = 'a'.repeat(2000);
    const body =
      frame('a', 1, 1) + frame(long, 2, 2).replace('aa', 'a\ra') + frame(`${long}b`, 3, 3, { finish_reason: 'stop' });
    const dialect = { ...unknownMode, generateMode: 'cumulative' as const };
    for (const { failure, text, outputTokens } of [read(body, dialect), read(body, dialect, eventEnds(body))]) {
      expect(['bad-frame', `3 ${long}b`]).toContain(failure?.reason ?? `${outputTokens} ${text}`);
    }
  });

  test('the last frame gives the cache and speculation counts', () => {
    const meta = { cached_tokens: 4, spec_verify_ct: 2, spec_accept_length: 2.5, finish_reason: { type: 'stop' } };
    expect(read(frame('', 1, 1) + frame('é', 2, 2) + frame('éa', 5, 5, meta), unknownMode)).toMatchObject({
      ...{ text: 'éa', frames: 2, firstFrameTokens: 2, gapTokens: [3], finishReason: 'stop' },
      ...{ cachedTokens: 4, verifySteps: 2, acceptLength: 2.5 },
    });
  });
});
