import * as fc from 'fast-check';
import { expect, test } from 'vitest';
import { BodyReader } from '../../src/endpoints/body-reader.js';
import { Reply } from '../../src/endpoints/reply.js';
import { takeWholeChunks } from '../../src/endpoints/whole-chunks.js';

const chat = (delta, more = '') => `{"id":"a","choices":[{"index":0,"delta":${delta},"finish_reason":null}]${more}}`;
const word = fc.oneof(
  fc.constantFrom(' the', '"', '\\', '\n', '你好', '🙂', '"},"x":{"y":"'),
  fc.string({ maxLength: 5 }),
);
const chatFrame = fc.oneof(
  { weight: 12, arbitrary: word.map((content) => chat(JSON.stringify({ content }))) },
  { weight: 2, arbitrary: word.map((reasoning) => chat(JSON.stringify({ reasoning }))) },
  fc.constantFrom(
    chat('{"content":"\\u00e9"}'),
    chat('{"content":"\\u00g9"}'),
    chat('{"content":"\\x"}'),
    chat('{"content":"a\tb"}'),
    chat('{"content":"a","content":""}'),
    chat('{"content":"a"}', ',"error":{"message":"late"}'),
    '[DONE]',
  ),
);
const generateFrames = fc.array(word, { minLength: 1, maxLength: 20 }).map((words) =>
  words.map((_, at) => {
    const meta_info = { completion_tokens: at + 1, finish_reason: null };
    return JSON.stringify({ text: 'long '.repeat(200) + words.slice(0, at + 1).join(''), meta_info });
  }),
);

function read(api, pieces, isInPlace) {
  const reply = new Reply(100, 3, true);
  const reader = new BodyReader(reply, { api, stream: true, generateMode: 'cumulative' }, true);
  let parsed = 0;
  const parse = reader.frames.read.bind(reader.frames);
  reader.frames.read = (frame) => {
    parsed++;
    parse(frame);
  };
  // One buffer for all reads, as on a socket, so that stale bytes lie beyond each piece.
  const buffer = Buffer.alloc(64 * 1024);
  for (const piece of pieces) {
    reply.nowMs++;
    if (isInPlace) reader.feedBytes(buffer, 3, 3 + piece.copy(buffer, 3));
    else reader.feed(piece.toString('latin1'));
  }
  reader.end();
  return { facts: { ...reply, text: reader.frames.text() }, parsed };
}

test.each([
  ['chat', fc.array(chatFrame, { minLength: 1, maxLength: 30 })],
  ['generate', generateFrames],
])('%s frames read in place give what parsing them gives', async (api, framesOf) => {
  let skipped = 0;
  const cutsOf = fc.array(fc.option(fc.nat(200), { freq: 2 }), { minLength: 30, maxLength: 30 });
  const property = fc.property(framesOf, cutsOf, fc.constantFrom('\n\n', '\r\n\r\n'), (frames, cuts, blankLine) => {
    const pieces = frames.flatMap((frame, at) => {
      const event = Buffer.from(`data: ${frame}${blankLine}`);
      return cuts[at] === null ? [event] : [event.subarray(0, cuts[at]), event.subarray(cuts[at])];
    });
    const [inPlace, parsed] = [read(api, pieces, true), read(api, pieces, false)];
    expect(inPlace.facts).toEqual(parsed.facts);
    skipped += parsed.parsed - inPlace.parsed;
  });
  await fc.assert(property, { seed: 1, numRuns: 500 });
  expect(skipped).toBeGreaterThan(300);
});

test('one-line events taken without the SSE parser give what it gives, among events of every other kind', async () => {
  const frame = chat('{"content":"a"}');
  const part = fc.oneof(
    { weight: 6, arbitrary: fc.constantFrom(`data: ${frame}\n\n`, `data: ${frame}\r\n\r\n`) },
    fc.constantFrom(`data: ${frame}\n`, `data: ${frame}\r\r`, `data: ${frame}\r\n\n`, `data:${frame}\n\n`),
    fc.constantFrom('event: error\n', 'event: ping\n', ': hello\n\n', 'data: \n\n', '\n', '{', 'data: [DONE]\n\n'),
  );
  const property = fc.property(fc.array(fc.array(part, { minLength: 1, maxLength: 3 }), { maxLength: 6 }), (reads) => {
    const pieces = reads.map((parts) => Buffer.from(parts.join('')));
    expect(read('chat', pieces, true).facts).toEqual(read('chat', pieces, false).facts);
  });
  await fc.assert(property, { seed: 1, numRuns: 2000 });
});

test.each([
  ['3\r\nabc\r\nA\r\n0123456789\r\n', ['abc', '0123456789'], ''],
  ['3\r\nabc\r\n0\r\n\r\n', ['abc'], '0\r\n\r\n'],
  ['3\r\nabc\r\n3\r\nab', ['abc'], '3\r\nab'],
  ['3\r\nabc\r', [], '3\r\nabc\r'],
  ['3;x=1\r\nabc\r\n', [], '3;x=1\r\nabc\r\n'],
  ['3\r\nabcd\r\n', [], '3\r\nabcd\r\n'],
])('of %j, only plain and whole chunks are kept from the HTTP parser', (text, chunks, left) => {
  const taken: string[] = [];
  const sink = { onChunk: (bytes, start, end) => taken.push(bytes.toString('latin1', start, end)) };
  const end = takeWholeChunks(Buffer.from(`${text}\n\r\n`), text.length, sink);
  expect([taken, text.slice(end)]).toEqual([chunks, left]);
});
