import { subscribe, unsubscribe } from 'node:diagnostics_channel';
import { once } from 'node:events';
import { connect } from 'node:net';
import { expect, onTestFinished, test } from 'vitest';
import { socketRun } from '../support/socket-run.js';

const HEAVY = { requestRate: 2000, numSessions: 400 };

/** The requests of this thread, as they are written. */
function watchRequests(onRequest = () => {}) {
  const requests: { origin: string; head: string }[] = [];
  const listener = ({ request, headers }) => {
    requests.push({ origin: request.origin, head: headers });
    onRequest(headers);
  };
  subscribe('undici:client:sendHeaders', listener);
  onTestFinished(() => void unsubscribe('undici:client:sendHeaders', listener));
  return (serverUrl) => requests.filter(({ origin }) => origin !== serverUrl);
}

test.each([
  ['an open loop', HEAVY],
  ['a closed loop', { concurrency: 400, numSessions: 400 }],
])('%s that is heavy rehearses on a stand-in, unseen by the server and the figures', async (_, load) => {
  const requestsPast = watchRequests();
  const endpoint = { apiKey: 'private-key', headers: { 'x-team': 'private-team' } };
  const { simulator, received, records, summary } = await socketRun({ endpoint, load }, { apiKey: 'private-key' });
  expect([received.length, records.length, summary.requests.succeeded]).toEqual([400, 400, 400]);

  const rehearsed = requestsPast(simulator.url);
  expect(rehearsed.length).toBeGreaterThan(0);
  expect(rehearsed.filter(({ head }) => head.includes('private'))).toEqual([]);
  const { hostname, port } = new URL(rehearsed[0].origin);
  expect(hostname).toBe('127.0.0.1');
  const [error] = await once(connect(Number(port), hostname), 'error');
  expect(error.code).toBe('ECONNREFUSED');
});

test('a light load does not rehearse', async () => {
  const requestsPast = watchRequests();
  const { simulator, received } = await socketRun({ load: { concurrency: 8, numSessions: 400 } });
  expect([received.length, requestsPast(simulator.url)]).toEqual([400, []]);
});

test('an abort during the rehearsal sends no load', async () => {
  const abort = new AbortController();
  watchRequests((head) => head.includes('x-session-id: session-') && abort.abort());
  const { received, summary } = await socketRun({ load: HEAVY, signal: abort.signal });
  expect([received.length, summary.outcome]).toEqual([0, 'interrupted']);
});

test('worker threads rehearse too, and then send exactly the plan', async () => {
  const { received, summary } = await socketRun({ load: { requestRate: 4000, numSessions: 800 }, workers: 2 });
  expect([received.length, summary.requests.succeeded]).toEqual([800, 800]);
});

test('an abort that reaches workers before they are ready sends no load', async () => {
  const abort = new AbortController();
  process.once('worker', () => abort.abort());
  const load = { requestRate: 4000, numSessions: 800 };
  const { received, summary } = await socketRun({ load, workers: 2, signal: abort.signal });
  expect([received.length, summary.outcome]).toEqual([0, 'interrupted']);
});
