import { draftsPerStep } from './engine.js';
import {
  completionTokens,
  DONE,
  event,
  FAILURE_MESSAGE,
  type Finish,
  type Frames,
  type Output,
  type ReplyState,
} from './frames.js';
import type { Settings } from './options.js';

function finishReason(finish: Finish, length: number): object {
  if (finish === 'length') return { type: 'length', length };
  return finish === 'stop' ? { type: 'stop', matched: null } : { type: 'abort', message: FAILURE_MESSAGE };
}

function speculationFields(reply: ReplyState, settings: Settings): object | undefined {
  const { decodeSteps, outputTokens } = reply.progress;
  const proposed = decodeSteps * draftsPerStep(settings);
  if (proposed === 0) return undefined;
  const accepted = outputTokens - 1 - decodeSteps;
  return {
    spec_verify_ct: decodeSteps,
    spec_accept_length: completionTokens(reply, settings) / decodeSteps,
    spec_accept_rate: accepted / proposed,
    spec_num_correct_drafts: accepted,
    spec_num_proposed_drafts: proposed,
  };
}

/** Frames of SGLang's native `/generate`. */
export function generateFrames(reply: ReplyState, settings: Settings): Frames {
  function body({ answer, ids }: Output, finish?: Finish): object {
    const completion = completionTokens(reply, settings);
    return {
      text: answer,
      output_ids: ids,
      meta_info: {
        id: reply.id,
        finish_reason: finish ? finishReason(finish, completion) : null,
        ...(settings.usage && {
          prompt_tokens: reply.request.promptTokens,
          completion_tokens: completion,
          cached_tokens: settings.reportCachedTokens ? reply.progress.cachedTokens : undefined,
          reasoning_tokens: settings.hiddenReasoningTokens || undefined,
        }),
        ...(finish && {
          e2e_latency: (performance.now() - reply.arrivedMs) / 1000,
          ...speculationFields(reply, settings),
        }),
      },
    };
  }

  const frame = (output: Output, finish?: Finish): string =>
    event(body(settings.incremental ? output : reply.sent, finish));

  return {
    opening: () => '',
    usage: () => '',
    output: frame,
    ending: (output, finish) => frame(output, finish) + DONE,
    whole: (finish) => body(reply.sent, finish),
  };
}
