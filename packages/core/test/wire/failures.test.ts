import { describe, expect, test } from 'vitest';
import { ERROR_SHAPES, type Fault } from '../../../simulator/src/index.js';
import { simulated, socketRun } from '../support/socket-run.js';
import { APIS, runOn } from './support.js';

const workload = { isl: 40, osl: 6 };

const FAILURES: [Fault, reason: string, sample: RegExp][] = [
  [{ kind: 'http-status', status: 401 }, 'http-401', /HTTP 401: .*on purpose/],
  [{ kind: 'http-status', status: 404 }, 'http-404', /HTTP 404/],
  [{ kind: 'http-status', status: 429, retryAfterSeconds: 7 }, 'http-429', /Retry-After 7 s/],
  [{ kind: 'http-status', status: 503 }, 'http-503', /on purpose/],
  [{ kind: 'redirect' }, 'redirect', /307 redirect to \/redirected/],
  [{ kind: 'json-body' }, 'not-streamed', /plain JSON.*on purpose/],
  [{ kind: 'html-body' }, 'html-body', /HTML page.*Sign in/],
  [{ kind: 'reset-before-response' }, 'connection-reset', /reset/],
  [{ kind: 'abort-finish' }, 'aborted', /"abort"/],
  [{ kind: 'no-output' }, 'no-output', /without any output/],
  [{ kind: 'close-without-finish' }, 'truncated', /no finish reason/],
  [{ kind: 'bad-json-frame' }, 'bad-frame', /not a JSON object: {"choices"/],
  [{ kind: 'endless-body' }, 'reply-too-large', /16 MiB/],
  [{ kind: 'endless-body', status: 500 }, 'http-500', /HTTP 500/],
  [{ kind: 'endless-frame' }, 'frame-too-large', /16 MiB/],
  ...ERROR_SHAPES.filter((shape) => shape !== 'ollama').map((shape): [Fault, string, RegExp] => [
    { kind: 'error-frame', shape },
    'error-frame',
    /^The simulated server failed on purpose\.$/,
  ]),
  [{ kind: 'error-frame', shape: 'ollama' }, 'truncated', /no finish reason/],
];

describe.each(APIS)('%s', (api) => {
  const endpoint = { api };

  test.each(FAILURES)('%j is %s, and is not sent again', async (fault, reason, sample) => {
    const plan = { endpoint, workload, load: { concurrency: 2, numSessions: 2 } };
    const { summary, received } = await socketRun(plan, { faults: [{ ...fault, limit: 1 }] });
    // A reset on a socket that was opened ahead cannot be told from an idle close, so it is a counted resend.
    const isResent = fault.kind === 'reset-before-response';
    expect(summary.requests.resends).toBe(Number(isResent));
    expect(received).toHaveLength(2 + summary.requests.resends);
    if (isResent) return;
    expect(summary).toMatchObject({ outcome: 'failed', requests: { succeeded: 1, failed: 1 } });
    expect(summary.failures).toEqual({ [reason]: 1 });
    expect(summary.failureSamples[reason]).toMatch(sample);
    expect(summary.latencyMs.ttft?.count).toBe(1);
  });

  test('a request is sent again only once', async () => {
    const { simulator, received } = await simulated({ faults: [{ kind: 'reset-before-response' }] });
    const { summary, codes } = await runOn(simulator.url, { endpoint });
    expect(summary.failures).toEqual({ 'connection-reset': 1 });
    expect([received.length, summary.requests.resends]).toEqual([2, 1]);
    expect(codes).toContain('resends');
  });

  test('sound frames without end are refused at a stated size', async () => {
    const { simulator } = await simulated({ replyText: 'x'.repeat(200), faults: [{ kind: 'endless-stream' }] });
    const { summary } = await runOn(simulator.url, { endpoint });
    expect(summary.failureSamples).toEqual({ 'reply-too-large': 'the reply passed the limit of 32 MiB' });
  });

  test('error frames and closes are each counted, and miss the SLO', async () => {
    const faults: Fault[] = [
      { kind: 'error-frame', limit: 10 },
      { kind: 'close-without-finish', limit: 5 },
    ];
    const plan = { endpoint, workload, load: { concurrency: 20, numSessions: 100 }, slo: { e2e: 1e6 } };
    const { summary, received } = await socketRun(plan, { faults });
    expect(summary).toMatchObject({ outcome: 'failed', requests: { succeeded: 85 }, slo: { attainment: 0.85 } });
    expect(summary.failures).toEqual({ 'error-frame': 10, truncated: 5 });
    expect(received).toHaveLength(100);
  });

  test('a failed turn ends its conversation, and the run ends by itself', async () => {
    const { summary, received } = await socketRun(
      { endpoint, workload: { isl: 200, osl: 5, numTurns: 3 }, load: { concurrency: 5, numSessions: 10 } },
      { faults: [{ kind: 'http-status', turn: 2, limit: 2 }] },
    );
    expect(summary.requests).toMatchObject({ succeeded: 26, failed: 2, unsentTurns: 2 });
    expect(received).toHaveLength(28);
  });

  test('streams of nothing but comments end with the grace period, as unfinished', async () => {
    const load = { concurrency: 5, durationSeconds: 0.6, graceSeconds: 0.1 };
    const { summary } = await socketRun({ endpoint, workload, load }, { faults: [{ kind: 'stall' }] });
    expect(summary).toMatchObject({ outcome: 'failed', requests: { unfinished: 5, sent: 5 } });
    expect(summary.latencyMs.ttft).toBeNull();
  });

  test('sockets that the server closes when idle cause no failure', async () => {
    const { summary, records, received } = await socketRun(
      {
        endpoint,
        workload: { isl: 400, osl: 2, numTurns: 6 },
        load: { concurrency: 16, numSessions: 16, thinkTimeSeconds: 'uniform:0.19:0.21', rampIntervalSeconds: 0 },
      },
      { keepAliveMs: 200 },
    );
    expect(summary.requests).toMatchObject({ succeeded: 96, failed: 0 });
    expect(summary.requests.resends).toBe(records.reduce((sum, { resends }) => sum + resends, 0));
    expect(received).toHaveLength(96);
  });

  test.each([
    [{ kind: 'http-status', status: 401 }, 'http-401', /Give a key/],
    [{ kind: 'http-status', status: 404 }, 'http-404', /Check `endpoint.baseUrl`/],
    [{ kind: 'http-status', status: 429, retryAfterSeconds: 60 }, 'http-429', /Retry-After 60 s/],
    [{ kind: 'redirect' }, 'redirect', /final address/],
    [{ kind: 'json-body' }, 'not-streamed', /`endpoint.stream`/],
    [{ kind: 'html-body' }, 'html-body', /HTML/],
  ] as [Fault, string, RegExp][])('%j in the checks stops the run before any load', async (fault, reason, advice) => {
    const { simulator, checks, received } = await simulated({ faults: [{ ...fault, duringChecks: true }] });
    const run = runOn(simulator.url, { endpoint: { api, apiKey: '' } });
    await expect(run).rejects.toMatchObject({ name: 'ServerError', reason, message: expect.stringMatching(advice) });
    expect([checks.length, received.length]).toEqual([1, 0]);
  });
});

test.each(['chat', 'completions'] as const)('a content filter has its own reason on %s', async (api) => {
  const { simulator } = await simulated({ faults: [{ kind: 'content-filter' }] });
  expect((await runOn(simulator.url, { endpoint: { api } })).summary.failures).toEqual({ 'content-filter': 1 });
});

test.each([
  ['json-body', 'no-output', /on purpose/],
  ['close-without-finish', 'bad-frame', /not a JSON object/],
  ['abort-finish', 'aborted', /abort/],
  ['endless-frame', 'reply-too-large', /16 MiB/],
] as const)('without streaming, %s is %s', async (kind, reason, sample) => {
  const { simulator } = await simulated({ faults: [{ kind }] });
  const { summary } = await runOn(simulator.url, { endpoint: { stream: false } });
  expect(summary.failureSamples).toEqual({ [reason]: expect.stringMatching(sample) });
});

test('a stream that breaks off is truncated, also on a server that keeps bodies open', async () => {
  const { simulator } = await simulated({ faults: [{ kind: 'close-without-finish' }, { kind: 'open-after-done' }] });
  expect((await runOn(simulator.url)).summary.failures).toEqual({ truncated: 1 });
});

test('a check that fails and then passes is reported', async () => {
  const { simulator } = await simulated({ faults: [{ kind: 'http-status', duringChecks: true, limit: 1 }] });
  expect((await runOn(simulator.url)).codes).toContain('checks-failed');
});

test('the key does not follow a redirect', async () => {
  const elsewhere = await simulated();
  const location = `${elsewhere.simulator.url}/v1/chat/completions`;
  const { simulator } = await simulated({ faults: [{ kind: 'redirect', location }] });
  const { summary } = await runOn(simulator.url, { endpoint: { apiKey: 'sk-private' } });
  expect(summary.failures).toEqual({ redirect: 1 });
  expect((await elsewhere.simulator.stats()).connections).toBe(0);
});
