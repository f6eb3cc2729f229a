import { get_encoding } from 'tiktoken';
import { describe, expect, test } from 'vitest';
import { APIS, countWords, start, words } from './client.js';

describe.each(APIS)('%s', (api) => {
  test.each(['vllm', 'sglang', 'llamacpp'])('gives one reply, streamed or not, as %s', async (frameShape) => {
    const { ask } = await start({ frameShape });
    const [streamed, whole] = [await ask(api), await ask(api, { stream: false })];
    expect(streamed.text).toMatch(/^( [a-z]+){6}$/);
    expect(streamed).toMatchObject({ isDone: true, finish: 'length', usage: { input: 3, output: 6 } });
    expect(streamed.pieces).toHaveLength(6);
    expect(whole).toMatchObject({ text: streamed.text, finish: 'length', usage: streamed.usage });
  });

  test('sends one token, then frames of tokensPerFrame', async () => {
    const { ask } = await start({ tokensPerFrame: 4, incremental: true });
    expect((await ask(api, { tokens: 11 })).pieces.map(countWords)).toEqual([1, 4, 4, 2]);
  });

  test('stops short, and counts hidden reasoning', async () => {
    const { ask } = await start({ stopAfterTokens: 20, hiddenReasoningTokens: 100 });
    const reply = await ask(api, { tokens: 256 });
    expect([countWords(reply.text), reply.finish, reply.usage.output]).toEqual([20, 'stop', 120]);
  });

  test('withholds usage, or only the cached count', async () => {
    expect((await (await start({ usage: false })).ask(api)).raw).not.toContain('_tokens');
    const { usage } = await (await start({ reportCachedTokens: false })).ask(api);
    expect(usage).toEqual({ input: 3, cached: undefined, output: 6 });
  });

  test('scales the prompt, and adds a template to chat alone', async () => {
    const { ask } = await start({ tokenRatio: 1.3, templateTokensPerMessage: 4 });
    const { usage } = await ask(api, { turns: [words(60, 'a'), words(40, 'b')] });
    expect(usage.input).toBe(api === 'chat' ? 138 : 130);
  });

  test('enforces the context length that it announces', async () => {
    const { ask, get } = await start({ maxContextTokens: 10 });
    expect(JSON.parse(await get('/v1/models')).data[0].max_model_len).toBe(10);
    expect((await ask(api, { tokens: 7 })).status).toBe(200);
    expect(await ask(api, { tokens: 8 })).toMatchObject({ status: 400, raw: expect.stringContaining('needs 11') });
  });

  test('names a rejected field and a bad one', async () => {
    const { ask, stats } = await start({ rejectFields: ['ignore_eos'] });
    const extra = api === 'generate' ? { sampling_params: { ignore_eos: true } } : { ignore_eos: true };
    expect(await ask(api, { extra })).toMatchObject({ status: 400, raw: expect.stringContaining("'ignore_eos'") });
    expect(await ask(api, { tokens: -1 })).toMatchObject({ status: 400, raw: expect.stringMatching(/max_\w*tokens/) });
    expect(await ask(api, { turns: [' '] })).toMatchObject({ status: 400, raw: expect.stringContaining('empty') });
    expect(await stats()).toMatchObject({ requests: 3, rejected: 3, completed: 0 });
  });

  test('repeats replyText', async () => {
    const { ask } = await start({ replyText: '你好 🙂 a' });
    expect((await ask(api, { tokens: 5 })).text).toBe('你好 🙂 a 你好 🙂');
  });
});

test('replies follow the seed, and each word is one real token', async () => {
  const reply = async (seed) => (await (await start({ seed })).ask('chat', { tokens: 2000 })).text;
  const text = await reply(1);
  expect(await reply(1)).toBe(text);
  expect(await reply(2)).not.toBe(text);
  const encoding = get_encoding('cl100k_base');
  expect(encoding.encode(text)).toHaveLength(2000);
  encoding.free();
});

test('/generate is cumulative unless told otherwise', async () => {
  const ids = async (incremental) => {
    const { ask, get } = await start({ incremental });
    expect(JSON.parse(await get('/server_info')).incremental_streaming_output).toBe(incremental);
    const { frames } = await ask('generate', { tokens: 3 });
    return frames.map((frame) => `${frame.output_ids.length}/${frame.meta_info.completion_tokens}`);
  };
  expect(await ids(false)).toEqual(['1/1', '2/2', '3/3']);
  expect(await ids(true)).toEqual(['1/1', '1/2', '1/3']);
});

test.each(['reasoning', 'reasoning_content'])('reasoning comes first, under %s', async (reasoningKey) => {
  const { frames, text, usage } = await (await start({ reasoningTokens: 4, reasoningKey })).ask('chat');
  expect(frames.slice(1, 5).map((frame) => Object.keys(frame.choices[0].delta))).toEqual(Array(4).fill([reasoningKey]));
  expect([countWords(text), usage.output]).toEqual([2, 6]);
});

test('usage comes only when asked for, and on every frame when continuous', async () => {
  const { ask } = await start();
  expect((await ask('chat', { extra: { stream_options: null } })).raw).not.toContain('usage');
  const extra = { stream_options: { include_usage: true, continuous_usage_stats: true } };
  const { frames } = await ask('chat', { tokens: 3, extra });
  expect(frames.map((frame) => frame.usage.completion_tokens)).toEqual([0, 1, 2, 3, 3]);
});

test('each frame shape has the oddities of its server', async () => {
  const frames = async (frameShape) => (await (await start({ frameShape })).ask('chat', { tokens: 1 })).frames;
  expect((await frames('vllm'))[1].choices[0]).toMatchObject({
    delta: { content: expect.any(String) },
    finish_reason: 'length',
  });
  const sglang = await frames('sglang');
  expect(sglang[2].choices[0]).toEqual({ index: 0, delta: {}, finish_reason: 'length', matched_stop: null });
  expect(sglang[3].usage.prompt_tokens_details).toBeUndefined();
  const llamacpp = await frames('llamacpp');
  expect(llamacpp[0].choices[0].delta).toEqual({ role: 'assistant', content: null });
  expect(llamacpp[3].timings).toEqual({ cache_n: 0, prompt_n: 3, predicted_n: 1 });
});

test('speculation delivers acceptLength tokens a step, and reports it', async () => {
  const { ask, get } = await start({ acceptLength: 2.5, draftTokens: 3, incremental: true });
  const { pieces, frames } = await ask('generate', { tokens: 101 });
  expect(new Set(pieces.slice(1).map(countWords))).toEqual(new Set([2, 3]));
  expect(frames.at(-2).meta_info.spec_verify_ct).toBeUndefined();
  expect(frames.at(-1).meta_info).toMatchObject({
    spec_verify_ct: 40,
    spec_accept_length: 2.525,
    spec_accept_rate: 0.5,
  });
  expect(JSON.parse(await get('/server_info')).internal_states).toEqual([{ avg_spec_accept_length: 2.5 }]);
  expect(await get('/metrics')).toMatch(/^vllm:spec_decode_num_accepted_tokens_total\{.*\} 60$/m);
});

test('as llama.cpp, the context is listed its way, cuts a reply short, and refuses only a prompt that fills it', async () => {
  const { ask, get } = await start({ frameShape: 'llamacpp', maxContextTokens: 5 });
  expect(JSON.parse(await get('/v1/models')).data[0].meta).toEqual({ n_ctx: 5 });
  expect(await ask('completions')).toMatchObject({ usage: { input: 3, output: 2 }, finish: 'length' });
  const { status, frames } = await ask('completions', { turns: ['one two three four five'] });
  expect([status, frames[0].error]).toMatchObject([400, { type: 'exceed_context_size_error', n_ctx: 5 }]);
});
