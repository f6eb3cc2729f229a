import type { Progress } from './engine.js';
import type { ErrorShape } from './faults.js';
import type { GenerationRequest } from './generation-request.js';
import { errorFields } from './http.js';
import type { Settings } from './options.js';

export type Finish = 'stop' | 'length' | 'abort' | 'content_filter';

/** Some consecutive tokens of a reply. */
export interface Output {
  reasoning: string;
  answer: string;
  ids: number[];
}

export const NO_OUTPUT: Readonly<Output> = { reasoning: '', answer: '', ids: [] };

export interface ReplyState {
  readonly id: string;
  readonly request: GenerationRequest;
  readonly arrivedMs: number;
  readonly progress: Progress;
  /** All that has been put into frames, the one being made included. */
  readonly sent: Output;
}

/** One API's way to put a reply on the wire. All but `whole` give server-sent events. */
export interface Frames {
  opening(): string;
  output(output: Output): string;
  /** The last tokens, the finish reason, the usage and `[DONE]`. */
  ending(output: Output, finish: Finish): string;
  /** The usage frame, where the API has one and the request asked for it. */
  usage(): string;
  /** The body of a reply that is not streamed. */
  whole(finish: Finish): object;
}

export const DONE = 'data: [DONE]\n\n';
export const FAILURE_MESSAGE = 'The simulated server failed on purpose.';

export function event(data: object): string {
  return `data: ${JSON.stringify(data)}\n\n`;
}

export function completionTokens({ sent }: ReplyState, { hiddenReasoningTokens }: Settings): number {
  return sent.ids.length === 0 ? 0 : sent.ids.length + hiddenReasoningTokens;
}

/** An error inside HTTP 200, with what that server sends after it. */
export function errorEnding(shape: ErrorShape, status: number, frames: Frames): string {
  const error = errorFields(status, FAILURE_MESSAGE);
  switch (shape) {
    case 'vllm':
      return event({ error }) + DONE;
    case 'vllm-flat':
      return event({ object: 'error', ...error }) + DONE;
    case 'sglang':
      return event({ error }) + frames.usage() + DONE;
    case 'llamacpp':
      return event({ error });
    case 'llamacpp-line':
      return `error: ${JSON.stringify(error)}\n\n`;
    case 'ollama':
      return frames.output(NO_OUTPUT);
    case 'tgi':
      return event({ error: FAILURE_MESSAGE, error_type: 'generation' }) + DONE;
    case 'openrouter':
      return event({ error, choices: [{ index: 0, delta: { content: '' }, finish_reason: 'error' }] });
  }
}
