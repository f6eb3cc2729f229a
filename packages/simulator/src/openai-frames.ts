import { draftsPerStep } from './engine.js';
import { completionTokens, DONE, type Frames, NO_OUTPUT, type Output, type ReplyState } from './frames.js';
import type { Settings } from './options.js';

function usageFields(reply: ReplyState, settings: Settings, isFinal: boolean): object {
  const { promptTokens, api } = reply.request;
  const completion = completionTokens(reply, settings);
  const counts = {
    prompt_tokens: promptTokens,
    completion_tokens: completion,
    total_tokens: promptTokens + completion,
  };
  if (!isFinal) return counts;

  const { cachedTokens } = reply.progress;
  const isSglang = settings.frameShape === 'sglang';
  const shownReasoning = api === 'chat' ? Math.min(settings.reasoningTokens, reply.sent.ids.length) : 0;
  const reasoning = { reasoning_tokens: shownReasoning + completion - reply.sent.ids.length };
  const showsCached = settings.reportCachedTokens && !(isSglang && cachedTokens === 0);
  return {
    ...counts,
    ...(showsCached && { prompt_tokens_details: { cached_tokens: cachedTokens } }),
    ...(reasoning.reasoning_tokens > 0 && (isSglang ? reasoning : { completion_tokens_details: reasoning })),
  };
}

function llamacppTimings(reply: ReplyState, settings: Settings): object {
  const { cachedTokens, decodeSteps, outputTokens } = reply.progress;
  const drafted = decodeSteps * draftsPerStep(settings);
  return {
    ...(settings.reportCachedTokens && { cache_n: cachedTokens }),
    prompt_n: reply.request.promptTokens - cachedTokens,
    predicted_n: completionTokens(reply, settings),
    ...(drafted > 0 && { draft_n: drafted, draft_n_accepted: outputTokens - 1 - decodeSteps }),
  };
}

/** Chat and completions frames, in the shape of the server that `frameShape` names. */
export function openAiFrames(reply: ReplyState, settings: Settings): Frames {
  const { request } = reply;
  const { frameShape, reasoningKey } = settings;
  const isChat = request.api === 'chat';
  const isLlamacpp = frameShape === 'llamacpp';
  const header = {
    id: `${isChat ? 'chatcmpl' : 'cmpl'}-${reply.id}`,
    object: isChat ? 'chat.completion.chunk' : 'text_completion',
    created: Math.floor(Date.now() / 1000),
    model: settings.model,
  };
  // Serialized once, since it is in every frame: first, or in llama.cpp after the choices.
  const headerMembers = JSON.stringify(header).slice(1, -1);
  const [before, after] = isLlamacpp ? ['data: {', `,${headerMembers}}\n\n`] : [`data: {${headerMembers},`, '}\n\n'];
  const frame = (fields: object): string => before + JSON.stringify(fields).slice(1, -1) + after;

  function counts(isFinal: boolean): object | undefined {
    if (!settings.usage || !(isFinal || request.runningCounts)) return undefined;
    return {
      usage: isFinal || !isLlamacpp ? usageFields(reply, settings, isFinal) : undefined,
      timings: isLlamacpp ? llamacppTimings(reply, settings) : undefined,
    };
  }

  function choice({ reasoning, answer }: Output, finish: string | null): object {
    if (!isChat) return { index: 0, text: answer, logprobs: null, finish_reason: finish };
    const content = answer || undefined;
    return { index: 0, delta: reasoning ? { [reasoningKey]: reasoning, content } : { content }, finish_reason: finish };
  }

  const choiceFrame = (only: object, isFinal = false): string => frame({ choices: [only], ...counts(isFinal) });
  const usage = (): string => (settings.usage && request.includeUsage ? frame({ choices: [], ...counts(true) }) : '');

  return {
    usage,
    opening() {
      const delta = { role: 'assistant', content: isLlamacpp ? null : '' };
      return isChat ? choiceFrame({ index: 0, delta, finish_reason: null }) : '';
    },
    output: (output) => choiceFrame(choice(output, null)),
    ending(output, finish) {
      const isFiltered = finish === 'content_filter';
      if (frameShape === 'vllm' && !isFiltered) return choiceFrame(choice(output, finish)) + usage() + DONE;
      const text = output.ids.length > 0 ? choiceFrame(choice(output, null)) : '';
      const last = isFiltered ? { index: 0, finish_reason: finish } : choice(NO_OUTPUT, finish);
      if (isLlamacpp && !isChat) return text + choiceFrame(last, true) + DONE;
      return text + choiceFrame(frameShape === 'sglang' ? { ...last, matched_stop: null } : last) + usage() + DONE;
    },
    whole(finish) {
      if (!isChat) return { ...header, choices: [choice(reply.sent, finish)], ...counts(true) };
      const { answer, reasoning } = reply.sent;
      const message = { role: 'assistant', content: answer, [reasoningKey]: reasoning || undefined };
      const choices = [{ index: 0, message, finish_reason: finish }];
      return { ...header, object: 'chat.completion', choices, ...counts(true) };
    },
  };
}
