import { createParser } from 'eventsource-parser';
import { Agent, request } from 'undici';
import { onTestFinished } from 'vitest';
import { startSimulator } from '../src/index.js';

export const APIS = ['chat', 'completions', 'generate'];
const PATHS = { chat: '/v1/chat/completions', completions: '/v1/completions', generate: '/generate' };

/** A simulator with no delays, and a client of its own. Both close when the test ends. */
export async function start(options = {}, starter = startSimulator) {
  const simulator = await starter({ ttftMs: 0, itlMs: 0, ...options });
  const dispatcher = new Agent({ connect: { ca: options.tls?.cert } });
  onTestFinished(async () => {
    await dispatcher.destroy();
    await simulator.close();
  });

  const call = (path, init = {}) => request(simulator.url + path, { dispatcher, ...init });

  function open(api, { turns = ['one two three'], tokens = 6, stream = true, headers, extra, signal } = {}) {
    const openAi = { max_tokens: tokens, ...(stream && { stream_options: { include_usage: true } }) };
    const messages = turns.map((content, index) => ({ role: index % 2 ? 'assistant' : 'user', content }));
    const body = {
      chat: { messages, ...openAi },
      completions: { prompt: turns.join('\n'), ...openAi },
      generate: { text: turns.join('\n'), sampling_params: { max_new_tokens: tokens } },
    }[api];
    return call(PATHS[api], { method: 'POST', headers, signal, body: JSON.stringify({ ...body, stream, ...extra }) });
  }

  async function ask(api, init) {
    const response = await open(api, init);
    const raw = await response.body.text();
    const events = [];
    createParser({ onEvent: ({ data }) => events.push(data) }).feed(raw);
    const frames = (events.length > 0 ? events : [raw]).filter((data) => data.endsWith('}')).map((d) => JSON.parse(d));
    const pieces = frames.map(textOf).filter(Boolean);
    const isCumulative = api === 'generate' && !options.incremental;
    return {
      status: response.statusCode,
      headers: response.headers,
      raw,
      frames,
      pieces,
      text: isCumulative ? (pieces.at(-1) ?? '') : pieces.join(''),
      usage: usageOf(frames.at(-1)),
      finish: frames
        .map((frame) => frame.meta_info?.finish_reason?.type ?? frame.choices?.[0]?.finish_reason)
        .find(Boolean),
      isDone: events.at(-1) === '[DONE]',
    };
  }

  const get = async (path) => (await call(path)).body.text();
  return { ...simulator, call, open, ask, get };
}

function textOf(frame) {
  const choice = frame.choices?.[0];
  return frame.text ?? choice?.text ?? (choice?.delta ?? choice?.message)?.content;
}

function usageOf(frame) {
  const counts = frame?.meta_info ?? frame?.usage;
  const cached = counts?.cached_tokens ?? counts?.prompt_tokens_details?.cached_tokens;
  return { input: counts?.prompt_tokens, cached, output: counts?.completion_tokens };
}

/** Reads a body until the text so far satisfies `isEnough`, then hangs up. */
export async function readUntil(response, isEnough) {
  let text = '';
  for await (const chunk of response.body) {
    text += chunk;
    if (isEnough(text)) return text;
  }
  throw new Error(`The body ended after: ${text.slice(-200)}`);
}

export const words = (count, stem) => Array.from({ length: count }, (_, index) => `${stem}${index}`).join(' ');
export const countWords = (text) => text.match(/\S+/g)?.length ?? 0;
export const PATIENT = { timeout: 60_000, interval: 5 };
