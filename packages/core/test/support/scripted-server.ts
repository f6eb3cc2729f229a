import { statusFailure } from '../../src/endpoints/failures.js';
import type { Transport } from '../../src/endpoints/transport.js';
import type { FakeClock } from './fake-clock.js';

export interface ScriptedRequest {
  /** From 0, in the order of sending. */
  number: number;
  atMs: number;
  sessionId: string;
  /** From 0. */
  turn: number;
  messages: { role: string; content: string }[];
  /** The words in the prompt. */
  inputTokens: number;
  maxTokens: number;
  /** This request included. */
  inFlight: number;
}

/** A frame, and when it arrives after the request. An object is sent as JSON. */
export type Frame = [afterMs: number, data: object | string];

/** A stream that ends after its last frame, a refusal, or silence after the frames. */
export type Script =
  Frame[] | { status: number; afterMs?: number; headers?: Record<string, string> } | { hangsAfter: Frame[] };

export type Server = (request: ScriptedRequest) => Script;

export const delta = (fields: object, finish: string | null = null) => ({
  choices: [{ index: 0, delta: fields, finish_reason: finish }],
});

export const tokenFrames = (count: number, firstMs = 100, gapMs = 10, key = 'content'): Frame[] =>
  Array.from({ length: count }, (_, at) => [firstMs + at * gapMs, delta({ [key]: ' word' })]);

/** Adds the finish frame, the usage if there is any, and [DONE], at the time of the last frame. */
export function finished(frames: Frame[], usage?: object): Frame[] {
  const endMs = frames.at(-1)?.[0] ?? 0;
  const usageFrames: Frame[] = usage ? [[endMs, { choices: [], usage }]] : [];
  return [...frames, [endMs, delta({}, 'length')], ...usageFrames, [endMs, '[DONE]']];
}

/** A sound reply: by default a first token at 100 ms, then one every 10 ms up to the request's limit. */
export function reply(
  request: ScriptedRequest,
  { ttftMs = 100, gapMs = 10, tokens = request.maxTokens, cachedTokens = undefined as number | undefined } = {},
): Frame[] {
  const details = cachedTokens === undefined ? {} : { prompt_tokens_details: { cached_tokens: cachedTokens } };
  const usage = { prompt_tokens: request.inputTokens, completion_tokens: tokens, ...details };
  return finished(tokenFrames(tokens, ttftMs, gapMs), usage);
}

/** A server whose replies all take this long, with the first token at a tenth of it. */
export const taking =
  (ms: number): Server =>
  (request) =>
    request.maxTokens === 1
      ? reply(request, { ttftMs: ms })
      : reply(request, { ttftMs: ms / 10, gapMs: (ms * 0.9) / (request.maxTokens - 1) });

/** A chat server on a fake clock. Its bytes go through the real frame readers. */
export function scriptedServer(clock: FakeClock, server: Server) {
  const requests: ScriptedRequest[] = [];
  let inFlight = 0;

  const transport = (onTokens: (tokens: number, atMs: number) => void): Transport => ({
    send({ body, sessionId, reply: observed, reader, onEnd }) {
      const { messages, max_tokens: maxTokens } = JSON.parse(body.toString()) as {
        messages: ScriptedRequest['messages'];
        max_tokens: number;
      };
      const atMs = clock.nowMs();
      const inputTokens = messages.reduce((sum, { content }) => sum + (content.match(/\S+/g)?.length ?? 0), 0);
      const turn = messages.filter(({ role }) => role === 'user').length - 1;
      const number = requests.length;
      const request = { number, atMs, sessionId, turn, messages, inputTokens, maxTokens, inFlight: ++inFlight };
      requests.push(request);
      observed.sentMs = atMs;
      let isOpen = true;
      const cancel = () => {
        if (isOpen) inFlight--;
        isOpen = false;
      };
      const end = () => {
        cancel();
        onEnd();
      };
      const after = (ms: number, task: () => void) => clock.at(atMs + Number(ms.toFixed(6)), () => isOpen && task());

      const script = server(request);
      if ('status' in script) {
        after(script.afterMs ?? 1, () => {
          observed.failure = statusFailure(script.status, script.headers ?? {}, 'refused');
          end();
        });
        return { cancel };
      }
      const frames = 'hangsAfter' in script ? script.hangsAfter : script;
      for (const [afterMs, data] of frames) {
        after(afterMs, () => {
          const before = observed.streamedTokens;
          observed.nowMs = clock.nowMs();
          const text = `data: ${typeof data === 'string' ? data : JSON.stringify(data)}\n\n`;
          reader.feed(Buffer.from(text).toString('latin1'));
          if (observed.streamedTokens > before) onTokens(observed.streamedTokens - before, observed.nowMs);
          if (observed.isDone || observed.failure) end();
        });
      }
      if (frames === script) {
        after(frames.at(-1)?.[0] ?? 1, () => {
          reader.end();
          end();
        });
      }
      return { cancel };
    },
  });
  return { requests, transport };
}
