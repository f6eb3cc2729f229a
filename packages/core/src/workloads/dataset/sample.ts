import { isRecord } from '../../basics.js';
import type { Message } from '../../conversation.js';
import { BrokenRow, type Fields, type Layout, plainName, quoted } from '../../files/row.js';
import { firstOf, isBlank, listIn, tokenCountIn } from '../../files/values.js';

export interface TextMessage {
  role: Message['role'];
  content: string;
}

export interface SampleTurn {
  text: string;
  /** The reply in the file. It is never sent: its length is what the server is asked for. */
  answer: string;
}

/** One row of a dataset, whatever its shape. It has no turns if the row has no user text. */
export interface Sample {
  messages: TextMessage[];
  turns: SampleTurn[];
  outputTokens?: number;
  raw?: boolean;
  /** Whether it had tool results, or parts such as images, which are not sent. */
  lostParts?: boolean;
}

const CHAT_COLUMNS = ['conversations', 'conversation', 'messages'];
const PROMPT_COLUMNS = ['turns', 'prompt', 'prompts', 'question', 'problem', 'instruction', 'text', 'query', 'input'];
const SYSTEM_COLUMNS = ['system', 'systemprompt'];
const LENGTH_COLUMNS = ['outputtokens', 'outputlength', 'outputlen', 'maxtokens', 'maxcompletiontokens'];

export const DATASET_LAYOUT: Layout = {
  columns: new Set([...CHAT_COLUMNS, ...PROMPT_COLUMNS, ...SYSTEM_COLUMNS, ...LENGTH_COLUMNS, 'body']),
  expected: 'a column or key named conversations, messages, turns, prompt, question, problem, instruction or text',
  bareColumn: 'prompt',
};

type Role = Message['role'] | 'tool';
const NAMES_OF_ROLES: Record<Role, string[]> = {
  user: ['user', 'human'],
  assistant: ['assistant', 'gpt', 'chatgpt', 'bing', 'bard', 'model', 'bot', 'ai', 'functioncall'],
  system: ['system'],
  developer: ['developer'],
  tool: ['tool', 'function', 'observation', 'functionresponse', 'ipython'],
};
const ROLES = new Map(
  Object.entries(NAMES_OF_ROLES).flatMap(([role, names]) => names.map((name) => [name, role as Role])),
);

const joined = (first: string, second: string): string => (first && second ? `${first}\n\n${second}` : first || second);

function textIn(content: unknown, what: string, sample: Sample): string {
  if (typeof content === 'string') return /\S/.test(content) ? content : '';
  if (!Array.isArray(content)) throw new BrokenRow(`${what} is ${quoted(content)}; expected text.`);
  const texts = content.map((part) => (isRecord(part) ? part.text : part)).filter((text) => typeof text === 'string');
  if (texts.length < content.length) sample.lostParts = true;
  return textIn(texts.join('\n'), what, sample);
}

function messagesIn(list: unknown[], sample: Sample): TextMessage[] {
  const messages: TextMessage[] = [];
  for (const [at, message] of list.entries()) {
    const what = `message ${at + 1}`;
    if (!isRecord(message)) throw new BrokenRow(`${what} is ${quoted(message)}; expected a role and its text.`);
    const name = message.from ?? message.role;
    const role = typeof name === 'string' ? (ROLES.get(name) ?? ROLES.get(plainName(name))) : undefined;
    if (!role) throw new BrokenRow(`the role of ${what} is ${quoted(name)}; expected user, assistant, system or tool.`);
    const content = message.value ?? message.content ?? message.text;
    if (role === 'tool' || (role === 'assistant' && isBlank(content))) {
      sample.lostParts ||= content !== '';
    } else messages.push({ role, content: textIn(content, `the text of ${what}`, sample) });
  }
  return messages;
}

/** Each user message is a turn, and neighbours of one role are joined, since many chat templates insist on taking turns. */
function addChat(list: unknown[], sample: Sample): void {
  let unanswered: SampleTurn | undefined;
  let answered: SampleTurn | undefined;
  for (const { role, content } of messagesIn(list, sample)) {
    if (role === 'assistant') {
      answered = unanswered ?? answered;
      unanswered = undefined;
      if (answered) answered.answer = joined(answered.answer, content);
    } else if (!content) answered = undefined;
    else if (role !== 'user' && sample.turns.length === 0) sample.messages.push({ role, content });
    else if (unanswered) unanswered.text = joined(unanswered.text, content);
    else {
      unanswered = { text: content, answer: '' };
      sample.turns.push(unanswered);
    }
  }
}

/** A row of an OpenAI batch is one request, so its history is sent as it stands. */
function addRequest(body: unknown, sample: Sample): void {
  if (!isRecord(body) || (body.messages === undefined && typeof body.prompt !== 'string')) {
    throw new BrokenRow('body has neither messages nor a prompt. Only chat and completion requests can be sent.');
  }
  sample.raw = isBlank(body.messages);
  const list = sample.raw ? [{ role: 'user', content: body.prompt }] : listIn(body.messages, 'body.messages');
  const messages = messagesIn(list, sample).filter(({ content }) => content);
  const last = messages.findLastIndex(({ role }) => role === 'user');
  if (last < 0) return;
  sample.messages.push(...messages.slice(0, last));
  sample.turns.push({ text: (messages[last] as TextMessage).content, answer: '' });
}

function addPrompts(fields: Fields, sample: Sample): void {
  const column = PROMPT_COLUMNS.find((name) => !isBlank(fields[name]));
  if (!column) {
    const hasEmptyColumn = [...PROMPT_COLUMNS, ...CHAT_COLUMNS].some((name) => fields[name] === '');
    if (hasEmptyColumn) return;
    throw new BrokenRow(`the row has no prompt; expected ${DATASET_LAYOUT.expected}.`);
  }
  const value = column === 'turns' ? listIn(fields.turns, column) : fields[column];
  const prompts = Array.isArray(value) ? value : [value];
  if (isRecord(prompts[0])) {
    addChat(prompts, sample);
    return;
  }
  // In the Alpaca layout, `input` is what the instruction is about.
  const input = column === 'instruction' && typeof fields.input === 'string' ? fields.input : '';
  for (const prompt of prompts) {
    const text = joined(textIn(prompt, column, sample), input);
    if (text) sample.turns.push({ text, answer: '' });
  }
}

export function sampleOf(fields: Fields): Sample {
  const sample: Sample = { messages: [], turns: [] };
  const system = textIn(firstOf(fields, SYSTEM_COLUMNS) ?? '', 'system', sample);
  if (system) sample.messages.push({ role: 'system', content: system });
  const chat = firstOf(fields, CHAT_COLUMNS);
  const body = isRecord(fields.body) ? fields.body : undefined;
  if (chat !== undefined) addChat(listIn(chat, 'the conversation'), sample);
  else if (body) addRequest(body, sample);
  else addPrompts(fields, sample);
  const length = body?.max_completion_tokens ?? body?.max_tokens ?? firstOf(fields, LENGTH_COLUMNS);
  if (length !== undefined) sample.outputTokens = Math.max(1, tokenCountIn(length, 'the output length'));
  return sample;
}
