import { readFileSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { Tokenizer } from '@huggingface/tokenizers';
import * as fc from 'fast-check';
import { get_encoding } from 'tiktoken';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { openTokenizer } from '../../src/text/open-tokenizer.js';
import { WordWriter } from '../../src/text/word-writer.js';
import { listening, tempDir } from '../support/resources.js';
import { socketRun } from '../support/socket-run.js';
import { CHAT_TEMPLATE, tinyTokenizer } from '../support/tiny-tokenizers.js';

const STYLES = ['byte-level', 'sentencepiece'] as const;
const oneRequest = { concurrency: 1, numSessions: 1 };

/** The `tokenizer` option, and a count that does not go through our own code. */
function tokenizerNamed(name: string) {
  if (STYLES.includes(name)) {
    const { folder, definition } = tinyTokenizer(name);
    const encoder = new Tokenizer(definition, {});
    return { option: folder, count: (text) => encoder.encode(text, { add_special_tokens: false }).ids.length };
  }
  const encoder = get_encoding(name);
  onTestFinished(() => encoder.free());
  return { option: name, count: (text) => encoder.encode(text).length };
}

test.each(['cl100k_base', 'o200k_base', 'gpt2', ...STYLES])('text has the asked length in %s', async (name) => {
  const { option, count } = tokenizerNamed(name);
  const pool = (await openTokenizer(option)).words();
  expect(pool.filter((word) => count(word) !== 1)).toEqual([]);
  const property = fc.property(fc.string(), fc.nat(), fc.nat(300), (seedKey, key, tokens) => {
    const writer = new WordWriter(pool, seedKey);
    const textOf = (words) => {
      const bytes = Buffer.alloc(writer.maxBytes(words));
      return bytes.toString('utf8', 1, writer.write(words, bytes, 0));
    };
    const text = textOf({ key, tokens: tokens + 1 });
    expect(count(text)).toBe(tokens + 1);
    expect(text.startsWith(textOf({ key, tokens }))).toBe(true);
  });
  await fc.assert(property, { seed: 1, numRuns: 50 });
});

describe.each(['cl100k_base', ...STYLES])('with %s', (name) => {
  test('the server receives prompts of 1, 128 and 8,000 tokens, and its template is shown apart', async () => {
    const { option, count } = tokenizerNamed(name);
    for (const isl of [1, 128, 8000]) {
      const plan = { tokenizer: option, workload: { isl, osl: 2, sharedSystemPromptRatio: 0.5 }, load: oneRequest };
      const { received, summary } = await socketRun(plan, { templateTokensPerMessage: 4 });
      const { messages } = received[0].body;
      expect(messages.reduce((sum, { content }) => sum + count(content), 0)).toBe(isl);
      const meanTemplate = 4 * messages.length;
      expect(summary.tokens).toMatchObject({ meanPlannedInput: isl, meanTemplate, meanInput: isl + meanTemplate });
    }
  });
});

describe('chat templates on the raw-text APIs', () => {
  const turn = (text) => ({ text, maxTokens: 2 });
  const workload = [
    { messages: [{ role: 'system', content: 'Be "brief".' }], turns: [turn('One?'), turn({ key: 1, tokens: 2 })] },
  ];
  const secondPrompt = async (api, tokenizer, changes = {}) => {
    const endpoint = { api, templateVariables: { mode: '[fast]' } };
    const plan = { endpoint, tokenizer, workload, load: { concurrency: 1 }, ...changes };
    const { body } = (await socketRun(plan, { replyText: 'Yes indeed' })).received[1];
    return (body.prompt ?? body.text).replace(/\b[bdfglm][aeio][knpt]\b/g, 'WORD');
  };
  const rendered =
    '<|system|>\n\nBe "brief". <|end|><|user|>\n\nOne? <|end|><|assistant|>\n\nYes indeed <|end|>' +
    '<|user|>\n\nWORD WORD <|end|><|assistant|>[fast]';

  test.each(['completions', 'generate'])('%s gets the whole history, and BOS only once', async (api) => {
    expect(await secondPrompt(api, tinyTokenizer('byte-level').folder)).toBe(`<s>${rendered}`);
    expect(await secondPrompt(api, tinyTokenizer('sentencepiece').folder)).toBe(rendered);
  });

  test('the template may be in a file of its own, or one of several', async () => {
    const { folder } = tinyTokenizer('sentencepiece', {});
    writeFileSync(join(folder, 'chat_template.jinja'), CHAT_TEMPLATE);
    expect(await secondPrompt('completions', join(folder, 'tokenizer.json'))).toBe(rendered);
    const several = [
      { name: 'tool_use', template: 'wrong' },
      { name: 'default', template: CHAT_TEMPLATE },
    ];
    const named = tinyTokenizer('sentencepiece', { chat_template: several });
    expect(await secondPrompt('completions', named.folder)).toBe(rendered);
  });

  test('a raw conversation has none', async () => {
    const changes = { workload: [{ ...workload[0], raw: true }] };
    expect(await secondPrompt('completions', tinyTokenizer('byte-level').folder, changes)).toMatch(
      /^Be "brief"\.\nOne\? ?Yes indeed WORD WORD$/,
    );
  });

  test.each([1, 2])("a template's refusal stops the run with its reason (%i threads)", async (workers) => {
    const template = "{% if messages[0].role == 'system' %}{{ raise_exception('No system role') }}{% endif %}hello";
    const tokenizer = tinyTokenizer('byte-level', { chat_template: template }).folder;
    const plan = { endpoint: { api: 'completions' }, tokenizer, workers, load: { concurrency: 2, numSessions: 2 } };
    await expect(socketRun(plan)).rejects.toMatchObject({
      name: 'PlanError',
      message: expect.stringMatching(/No system role/),
    });
  });
});

test('a tokenizer that cannot be loaded is refused, with the choices', async () => {
  const folder = tempDir();
  await expect(openTokenizer(folder)).rejects.toThrow(/no tokenizer\.json was found there\n.*cl100k_base/);
  await expect(openTokenizer(join(folder, 'missing'))).rejects.toThrow(/no such file/);
  writeFileSync(join(folder, 'tokenizer.json'), '{"model":');
  await expect(openTokenizer(folder)).rejects.toMatchObject({ name: 'PlanError' });
});

test.each([
  ['the Hub', { etag: '"1"' }, { 'x-error-code': 'EntryNotFound' }],
  ['a plain mirror', {}, {}],
])('a tokenizer from %s is asked for once, the files that it lacks included', async (_name, found, missing) => {
  const { folder } = tinyTokenizer('byte-level', {});
  let asked = 0;
  const hub = createServer(({ url = '' }, response) => {
    asked++;
    const file = /^\/acme\/tiny\/resolve\/main\/(tokenizer\w*\.json)$/.exec(url)?.[1];
    if (!file) return void response.writeHead(404, missing).end();
    const bytes = readFileSync(join(folder, file));
    response.writeHead(200, { ...found, 'content-range': `bytes 0-0/${bytes.length}` }).end(bytes);
  });
  const { url: hubUrl } = await listening(hub);
  onTestFinished(() => void vi.unstubAllEnvs());
  vi.stubEnv('HF_ENDPOINT', hubUrl);
  vi.stubEnv('HF_TOKEN', undefined);
  vi.stubEnv('XDG_CACHE_HOME', tempDir());

  expect((await openTokenizer('acme/tiny')).count('bak den')).toBe(2);
  asked = 0;
  expect((await openTokenizer('acme/tiny')).count('bak den')).toBe(2);
  expect(asked).toBe(0);
  for (const times of [1, 2]) {
    await expect(openTokenizer('acme/later')).rejects.toThrow('no tokenizer.json');
    expect(asked).toBe(times);
  }
});
