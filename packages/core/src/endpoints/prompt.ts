import { type Message, partsOf, type Text, type Words } from '../conversation.js';
import type { EndpointPlan } from '../plan/plan.js';
import type { TemplateMessage, Tokenizer } from '../text/tokenizer.js';
import type { WordWriter } from '../text/word-writer.js';

/** A conversation's history, kept as the bytes that it is sent in, so that a turn encodes only what is new. */
export interface Prompt {
  add(role: Message['role'], text: Text): void;
  /** The request for the next reply. It is valid until the next `add`. */
  body(maxTokens: number): Buffer;
}

/** What a request holds besides its prompt, after the server has had its say. */
export interface RequestFields {
  fields: Record<string, unknown>;
  /** The same for `/generate`, which nests them under `sampling_params`. */
  sampling: Record<string, unknown>;
  maxTokensField: string;
}

export function defaultFields(endpoint: EndpointPlan, model: string | undefined): RequestFields {
  const { api, stream, temperature, ignoreEos, extraBody, templateVariables } = endpoint;
  const sampling = { temperature, ...(ignoreEos && { ignore_eos: true }) };
  if (api === 'generate') {
    const { sampling_params: extraSampling, ...extra } = extraBody;
    const allSampling = { ...sampling, ...(extraSampling as object | undefined) };
    return { fields: { stream, ...extra }, sampling: allSampling, maxTokensField: 'max_new_tokens' };
  }
  const { stream_options: extraStreamOptions, ...extra } = extraBody;
  const fields = {
    model,
    stream,
    ...(stream && { stream_options: { include_usage: true, ...(extraStreamOptions as object | undefined) } }),
    ...(api === 'chat' && Object.keys(templateVariables).length > 0 && { chat_template_kwargs: templateVariables }),
    ...sampling,
    ...extra,
  };
  return { fields, sampling: {}, maxTokensField: 'max_tokens' };
}

const escaped = (text: string): string => JSON.stringify(text.toWellFormed()).slice(1, -1);
const membersOf = (fields: object): string => JSON.stringify(fields).slice(1, -1);

class JsonBytes {
  readonly #writer: WordWriter;
  #bytes = Buffer.allocUnsafe(512);
  #end = 0;

  constructor(writer: WordWriter) {
    this.#writer = writer;
  }

  addJson(json: string): void {
    this.#reserve(Buffer.byteLength(json));
    this.#end += this.#bytes.write(json, this.#end);
  }

  addBytes(bytes: Buffer): void {
    this.#reserve(bytes.length);
    this.#end += bytes.copy(this.#bytes, this.#end);
  }

  /** Adds text inside a JSON string, and says whether there was any. Words that open a message have no space. */
  addText(text: Text, opensMessage: boolean): boolean {
    const start = this.#end;
    for (const part of partsOf(text)) {
      if (typeof part === 'string') this.addJson(escaped(part));
      else if (part.tokens > 0) this.#addWords(part, opensMessage && this.#end === start);
    }
    return this.#end > start;
  }

  /** The bytes so far and `json` after them, without keeping `json`. */
  closedWith(json: string): Buffer {
    const end = this.#end;
    this.addJson(json);
    const closed = this.#bytes.subarray(0, this.#end);
    this.#end = end;
    return closed;
  }

  #addWords(words: Words, withoutSpace: boolean): void {
    this.#reserve(this.#writer.maxBytes(words));
    const start = this.#end;
    this.#end = this.#writer.write(words, this.#bytes, start);
    if (withoutSpace) this.#bytes.copyWithin(start, start + 1, this.#end--);
  }

  #reserve(more: number): void {
    if (this.#end + more <= this.#bytes.length) return;
    const larger = Buffer.allocUnsafe(Math.ceil(1.5 * this.#end) + more + 256);
    this.#bytes.copy(larger, 0, 0, this.#end);
    this.#bytes = larger;
  }
}

interface Envelope {
  head: string;
  tail(maxTokens: number): string;
}

function envelopeOf(api: EndpointPlan['api'], { fields, sampling, maxTokensField }: RequestFields): Envelope {
  const start = `{${membersOf(fields)},`;
  const limit = `"${maxTokensField}":`;
  if (api === 'chat') return { head: `${start}"messages":[`, tail: (maxTokens) => `],${limit}${maxTokens}}` };
  if (api === 'completions') return { head: `${start}"prompt":"`, tail: (maxTokens) => `",${limit}${maxTokens}}` };
  const parameters = [membersOf(sampling), limit].filter(Boolean).join(',');
  return { head: `${start}"text":"`, tail: (maxTokens) => `","sampling_params":{${parameters}${maxTokens}}}` };
}

function chatPrompt(writer: WordWriter, { head, tail }: Envelope): Prompt {
  const bytes = new JsonBytes(writer);
  let before = head;
  return {
    add(role, text) {
      bytes.addJson(`${before}{"role":"${role}","content":"`);
      bytes.addText(text, true);
      before = '"},';
    },
    body: (maxTokens) => bytes.closedWith(`"}${tail(maxTokens)}`),
  };
}

function rawPrompt(writer: WordWriter, { head, tail }: Envelope): Prompt {
  const bytes = new JsonBytes(writer);
  let hasText = false;
  bytes.addJson(head);
  return {
    add(role, text) {
      // A reply continues its prompt as the server wrote it. Another message must not run into the last word.
      if (hasText && role !== 'assistant' && typeof text === 'string') bytes.addJson('\\n');
      hasText = bytes.addText(text, !hasText) || hasText;
    },
    body: (maxTokens) => bytes.closedWith(tail(maxTokens)),
  };
}

/** Plain strings go through the template, which may trim or rewrite them. Filler is stood in for by its number. */
function templatePrompt(writer: WordWriter, envelope: Envelope, render: (all: TemplateMessage[]) => string): Prompt {
  const messages: TemplateMessage[] = [];
  const fillers: Buffer[] = [];
  return {
    add(role, text) {
      if (typeof text === 'string') {
        messages.push({ role, content: text });
        return;
      }
      const filler = new JsonBytes(writer);
      filler.addText(text, true);
      messages.push({ role, content: `\ufdd0${fillers.push(filler.closedWith('')) - 1}\ufdd1` });
    },
    body(maxTokens) {
      const bytes = new JsonBytes(writer);
      bytes.addJson(envelope.head);
      for (const [at, piece] of render(messages)
        .split(/\ufdd0(\d+)\ufdd1/)
        .entries()) {
        const filler = at % 2 === 1 ? fillers[Number(piece)] : undefined;
        if (filler) bytes.addBytes(filler);
        else bytes.addJson(escaped(piece));
      }
      return bytes.closedWith(envelope.tail(maxTokens));
    },
  };
}

export type PromptMaker = (raw: boolean) => Prompt;

export function promptMaker(
  { api, templateVariables }: EndpointPlan,
  fields: RequestFields,
  writer: WordWriter,
  renderChat: Tokenizer['renderChat'],
): PromptMaker {
  const envelope = envelopeOf(api, fields);
  if (api === 'chat') return () => chatPrompt(writer, envelope);
  return (raw) =>
    raw || !renderChat
      ? rawPrompt(writer, envelope)
      : templatePrompt(writer, envelope, (messages) => renderChat(messages, templateVariables));
}
