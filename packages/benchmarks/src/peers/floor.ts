// The floor: bare sockets that read every frame as it lands, and do nothing with it but stamp the first.
// With `parse`, each frame also goes through JSON.parse, as in a plain client.
import { writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import type { Job } from './tools.js';

const job: Job = JSON.parse(process.argv[2] as string);
const parsesFrames = process.argv[3] === 'parse';
const { hostname, port } = new URL(job.url);
const prompt = 'word '.repeat(job.inputTokens);
const body = JSON.stringify({ messages: [{ role: 'user', content: prompt }], max_tokens: job.outputTokens });
const path = job.api === 'generate' ? '/generate' : '/v1/chat/completions';
const request = `POST ${path} HTTP/1.1\r\nhost: floor\r\ncontent-length: ${body.length}\r\n\r\n${body}`;
const buffer = Buffer.allocUnsafe(256 * 1024);
const BODY_END = '0\r\n\r\n';
const ttftsMs: number[] = [];
let sent = 0;

function openStream(): Promise<() => void> {
  let sentMs: number | undefined;
  let unparsed = '';
  function send(): void {
    if (sent++ >= job.requests) return void socket.end();
    sentMs = performance.now();
    socket.write(request);
  }
  function callback(length: number): boolean {
    const nowMs = sentMs === undefined ? 0 : performance.now();
    if (sentMs !== undefined && buffer.subarray(0, length).includes('data:')) {
      ttftsMs.push(nowMs - sentMs);
      sentMs = undefined;
    }
    if (parsesFrames) {
      const events = (unparsed + buffer.toString('utf8', 0, length)).split('\n\n');
      unparsed = events.pop() as string;
      for (const event of events) if (event.endsWith('}')) JSON.parse(event.slice(event.indexOf('data: ') + 6));
    }
    if (buffer[length - 3] === 10 && buffer.toString('latin1', length - BODY_END.length, length) === BODY_END) send();
    return true;
  }
  const socket = connect({ host: hostname, port: Number(port), noDelay: true, onread: { buffer, callback } });
  return new Promise((resolve) => socket.once('connect', () => resolve(send)));
}

for (const start of await Promise.all(Array.from({ length: job.streams ?? 1 }, openStream))) setImmediate(start);
process.once('beforeExit', () => {
  ttftsMs.sort((a, b) => a - b);
  const at = (share: number): number | undefined => ttftsMs[Math.floor(ttftsMs.length * share)];
  writeFileSync('result.json', JSON.stringify({ p50: at(0.5), p99: at(0.99) }));
});
