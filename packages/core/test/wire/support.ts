import { readFileSync } from 'node:fs';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import { fileURLToPath } from 'node:url';
import { runBenchmark } from '../../../../dist/core/src/public.js';
import type { BenchmarkOptions, TurnRecord } from '../../src/public.js';
import { listening } from '../support/resources.js';

export const APIS = ['chat', 'completions', 'generate'] as const;

const fixture = (name: string) => fileURLToPath(new URL(`fixtures/${name}`, import.meta.url));
/** A private authority, and its certificate for 127.0.0.1, ::1 and llm.test. */
export const CA_FILE = fixture('ca.pem');
export const TLS_FILES = { key: fixture('server-key.pem'), cert: fixture('server.pem') };
export const TLS = { key: readFileSync(TLS_FILES.key, 'utf8'), cert: readFileSync(TLS_FILES.cert, 'utf8') };

export const event = (data: unknown) => `data: ${JSON.stringify(data)}\n\n`;
export const delta = (fields: object, more: object = {}) => event({ choices: [{ index: 0, delta: fields }], ...more });
export const finish = (reason = 'stop') => event({ choices: [{ index: 0, delta: {}, finish_reason: reason }] });
export const DONE = 'data: [DONE]\n\n';
export const SOUND_REPLY = delta({ content: 'a' }) + delta({ content: ' b' }) + finish() + DONE;

export type Answer = (response: ServerResponse, request: IncomingMessage, body: string) => unknown;

/** A server for what the simulator cannot say. It passes the checks, and leaves every other request to `answer`. */
export async function handWritten(answer: Answer) {
  const bodies: string[] = [];
  const server = createServer(async (request, response) => {
    const body = Buffer.concat(await request.toArray()).toString();
    if (request.method === 'GET') response.end('{"data":[{"id":"model"}]}');
    else if (String(request.headers['x-session-id']).startsWith('check-')) {
      response.end(JSON.parse(body).stream ? SOUND_REPLY : '{"choices":[{"text":"a","finish_reason":"stop"}]}');
    } else {
      bodies.push(body);
      await answer(response, request, body);
    }
  });
  return { ...(await listening(server)), bodies };
}

/** One conversation of a turn for each text. */
export const conversationOf = (...texts: string[]) => ({
  kind: 'conversations' as const,
  conversations: [{ turns: texts.map((text) => ({ text, maxTokens: 20 })) }],
});

/** By default, one request. */
export async function runOn(baseUrl: string, options: BenchmarkOptions = {}) {
  const records: TurnRecord[] = [];
  const summary = await runBenchmark({
    workload: { isl: 40, osl: 20 },
    ...options,
    endpoint: { baseUrl, ...options.endpoint },
    load: { concurrency: 1, numSessions: 1, warmUp: 0, ...options.load },
    onRecord: (record) => void records.push(record),
  });
  return { summary, records, codes: summary.verdict.findings.map(({ code }) => code) };
}
