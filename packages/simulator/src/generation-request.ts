import { z } from 'zod';
import { HttpError } from './http.js';
import { describeIssues, type Settings } from './options.js';
import { TokenSequence } from './token-sequence.js';

export type Api = 'chat' | 'completions' | 'generate';

export interface GenerationRequest {
  api: Api;
  sequence: TokenSequence;
  promptTokens: number;
  maxTokens: number;
  stream: boolean;
  includeUsage: boolean;
  runningCounts: boolean;
}

const DEFAULT_MAX_TOKENS: Record<Api, number> = { chat: 128, completions: 16, generate: 128 };

const flag = z.boolean().nullish();
const lengthCap = z.int().min(1).nullish();
const tokenIds = z.array(z.int());
const content = z.union([z.string(), z.array(z.object({ text: z.string().optional() }))]).nullish();

const bodySchema = z.looseObject({
  model: z.string().nullish(),
  messages: z.array(z.object({ role: z.string(), content })).optional(),
  prompt: z.union([z.string(), tokenIds]).optional(),
  text: z.string().nullish(),
  input_ids: tokenIds.nullish(),
  max_tokens: lengthCap,
  max_completion_tokens: lengthCap,
  sampling_params: z.looseObject({ max_new_tokens: lengthCap }).nullish(),
  stream: flag,
  stream_options: z.looseObject({ include_usage: flag, continuous_usage_stats: flag }).nullish(),
  timings_per_token: flag,
  cache_salt: z.string().nullish(),
});
type Body = z.output<typeof bodySchema>;

function readPrompt(api: Api, body: Body, settings: Settings): TokenSequence {
  const sequence = new TokenSequence(settings, body.cache_salt ?? '');
  if (api === 'chat') {
    for (const { content } of body.messages ?? []) {
      if (typeof content === 'string') sequence.addText(content);
      else for (const part of content ?? []) sequence.addText(part.text ?? '');
      // After the text, so that a prompt and its reply are a prefix of the next turn's prompt.
      sequence.addTemplateTokens(settings.templateTokensPerMessage);
    }
  } else {
    const prompt = api === 'completions' ? body.prompt : (body.text ?? body.input_ids);
    if (typeof prompt === 'string') sequence.addText(prompt);
    else for (const id of prompt ?? []) sequence.addTokenId(id);
  }
  if (sequence.tokens > 0) return sequence;
  const field = { chat: 'messages', completions: 'prompt', generate: 'text' }[api];
  throw new HttpError(400, `'${field}' is missing or empty.`, field);
}

function readMaxTokens(api: Api, body: Body, promptTokens: number, { maxContextTokens, frameShape }: Settings): number {
  const asked = {
    chat: body.max_completion_tokens ?? body.max_tokens,
    completions: body.max_tokens,
    generate: body.sampling_params?.max_new_tokens,
  }[api];
  const maxTokens = asked ?? Math.max(1, Math.min(DEFAULT_MAX_TOKENS[api], maxContextTokens - promptTokens));
  if (promptTokens + maxTokens <= maxContextTokens) return maxTokens;
  if (frameShape === 'llamacpp') {
    // llama.cpp refuses only a prompt that leaves no room, and otherwise ends the reply where the context does.
    if (promptTokens < maxContextTokens) return maxContextTokens - promptTokens;
    const fields = { type: 'exceed_context_size_error', n_prompt_tokens: promptTokens, n_ctx: maxContextTokens };
    const message = `The request (${promptTokens} tokens) exceeds the available context size (${maxContextTokens} tokens).`;
    throw new HttpError(400, message, null, fields);
  }
  throw new HttpError(
    400,
    `This model's maximum context length is ${maxContextTokens} tokens, but the request needs ` +
      `${promptTokens + maxTokens} (${promptTokens} in the prompt and ${maxTokens} in the reply).`,
  );
}

/** Checks a request's body as a real server would, and throws an `HttpError` where one would refuse it. */
export function readGenerationRequest(api: Api, json: unknown, settings: Settings): GenerationRequest {
  if (json === undefined) throw new HttpError(400, 'The request body is not a JSON object.');
  const parsed = bodySchema.safeParse(json);
  if (!parsed.success) throw new HttpError(400, describeIssues(parsed.error));
  const body = parsed.data;

  const scopes = [body, body.sampling_params ?? {}, body.stream_options ?? {}];
  const rejected = settings.rejectFields.find((field) => scopes.some((scope) => Object.hasOwn(scope, field)));
  if (rejected) throw new HttpError(400, `Unsupported parameter: '${rejected}'.`, rejected);
  // SGLang and llama.cpp answer to any name.
  if (settings.frameShape === 'vllm' && api !== 'generate' && body.model && body.model !== settings.model) {
    throw new HttpError(404, `The model '${body.model}' does not exist.`, 'model');
  }

  const sequence = readPrompt(api, body, settings);
  const includeUsage = body.stream_options?.include_usage === true;
  return {
    api,
    sequence,
    promptTokens: sequence.tokens,
    maxTokens: readMaxTokens(api, body, sequence.tokens, settings),
    stream: body.stream === true,
    includeUsage,
    runningCounts:
      settings.frameShape === 'llamacpp'
        ? body.timings_per_token === true
        : includeUsage && body.stream_options?.continuous_usage_stats === true,
  };
}
