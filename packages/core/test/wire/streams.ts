import * as fc from 'fast-check';
import { BodyReader, type Dialect } from '../../src/endpoints/body-reader.js';
import { Reply } from '../../src/endpoints/reply.js';

export const CHAT: Dialect = { api: 'chat', stream: true };

/** Reads a body, and gives all that was learnt from it. With `cuts` it comes in pieces, as from a socket's buffer. */
export function read(body: string | Buffer, dialect = CHAT, cuts?: number[]) {
  const bytes = Buffer.from(body);
  const reply = new Reply(100, 2, true);
  const reader = new BodyReader(reply, dialect, true);
  if (cuts) {
    const ends = [...cuts.map((cut) => cut % (bytes.length + 1)).sort((a, b) => a - b), bytes.length];
    for (const [at, end] of ends.entries()) {
      // What lies past the end of a read must not be taken for part of it.
      const start = ends[at - 1] ?? 0;
      const buffer = Buffer.from(bytes.subarray(start, end + 16));
      reader.feedBytes(buffer, 0, end - start);
      buffer.fill(0);
    }
  } else reader.feed(bytes.toString('latin1'));
  reader.end();
  return { ...reply, text: reader.frames.text() };
}

/** The cuts of a server that writes each event by itself. */
export const eventEnds = (body: string | Buffer) =>
  [
    ...Buffer.from(body)
      .toString('latin1')
      .matchAll(/\n\n|\r\n\r\n/g),
  ].map((end) => end.index + end[0].length);

const piece = fc.oneof(
  fc.nat(3).map((kind) => (kind === 0 ? 'long '.repeat(160) : ' b')),
  fc.constantFrom(' a', ' a', '"', '\\', '\n\n', '\r', '你', '🙂', '"content"', '"},"meta_info":{', 'data: [DONE]'),
  fc.string({ unit: 'binary', minLength: 1, maxLength: 4 }),
);
const asciiOnly = (json: string) =>
  json.replace(/[\x7f-\uffff]/g, (unit) => `\\u${unit.charCodeAt(0).toString(16).padStart(4, '0')}`);

/** A sound stream in any API and framing, with the text that it holds. */
export const soundStreams = fc
  .record({
    kind: fc.constantFrom('chat', 'completions', 'cumulative', 'incremental'),
    pieces: fc.array(piece, { minLength: 1, maxLength: 8 }),
    newline: fc.constantFrom('\n', '\n', '\n', '\r\n', '\r'),
    field: fc.constantFrom('data: ', 'data: ', 'data:'),
    start: fc.constantFrom('', '\ufeff', '\n'),
    between: fc.constantFrom('', '', '', ': ping\n\n', 'event: message\nid: 1\n'),
    indent: fc.constantFrom(0, 0, 1),
    isAscii: fc.boolean(),
    hasDone: fc.boolean(),
    hasRunningCounts: fc.boolean(),
  })
  .map(({ kind, pieces, newline, field, start, between, indent, isAscii, hasDone, hasRunningCounts }) => {
    const isGenerate = kind === 'cumulative' || kind === 'incremental';
    const frames = pieces.map((text, at) => {
      const reason = at === pieces.length - 1 ? 'length' : null;
      const choice = { ...(kind === 'chat' ? { delta: { content: text } } : { text }), finish_reason: reason };
      if (!isGenerate)
        return { id: 'x', choices: [choice], usage: hasRunningCounts ? { completion_tokens: at + 1 } : null };
      const meta = { completion_tokens: at + 1, finish_reason: reason && { type: reason } };
      return { text: kind === 'cumulative' ? pieces.slice(0, at + 1).join('') : text, meta_info: meta };
    });
    const data = [...frames.map((frame) => JSON.stringify(frame, null, indent)), ...(hasDone ? ['[DONE]'] : [])];
    const events = data.map((json) => `${between}${field}${json.replaceAll('\n', `\n${field}`)}\n\n`).join('');
    const dialect: Dialect = isGenerate
      ? { api: 'generate', stream: true, generateMode: kind }
      : { ...CHAT, api: kind };
    return { body: start + (isAscii ? asciiOnly(events) : events).replaceAll('\n', newline), dialect, pieces };
  });

const SPLICES = [
  '"',
  '\\',
  '{',
  '}',
  '[',
  ']',
  'null',
  '\n',
  '\r',
  '\n\n',
  ',',
  ':',
  '-1',
  '1e99',
  '\xff',
  '\\u',
  'error:',
];

/** A sound stream with some of its bytes replaced. */
export const damagedStreams = fc
  .tuple(
    soundStreams,
    fc.array(fc.tuple(fc.nat(), fc.nat(12), fc.constantFrom('', ...SPLICES)), { minLength: 1, maxLength: 3 }),
    fc.boolean(),
  )
  .map(([{ body, dialect }, edits, knowsMode]) => {
    let bytes = Buffer.from(body).toString('latin1');
    for (const [where, length, splice] of edits) {
      const at = where % (bytes.length + 1);
      bytes = bytes.slice(0, at) + splice + bytes.slice(at + length);
    }
    return {
      body: Buffer.from(bytes, 'latin1'),
      dialect: knowsMode ? dialect : { ...dialect, generateMode: undefined },
    };
  });

const KEYS =
  `choices delta message content text reasoning refusal tool_calls function name arguments finish_reason usage timings
  completion_tokens prompt_tokens prompt_tokens_details cached_tokens meta_info type error object detail param`.split(
    /\s+/,
  );

/** Frames with the right keys in the wrong places, and values of any type. */
export const oddFrames = fc.letrec((tie) => ({
  value: fc.oneof(
    { maxDepth: 5 },
    fc.constantFrom(null, true, 0, 3, -1, 0.5, 1e99, '', 'a', 'stop', 'abort'),
    fc.array(tie('value'), { maxLength: 2 }),
    tie('frame'),
    tie('frame'),
  ),
  frame: fc.dictionary(fc.constantFrom(...KEYS), tie('value'), { maxKeys: 5 }),
})).frame;
