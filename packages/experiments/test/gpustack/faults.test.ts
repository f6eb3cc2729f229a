import { describe, expect, test } from 'vitest';
import { METRICS } from './fake-store.js';
import { expectNothingLeft, first, setUp, statuses, TWO_RUNS } from './setup.js';

const never = () => {};
const SHORT_WATCH = { watchSeconds: 0.02 };

/** Each call of a run: its route, and which use of that route it is. */
const STEPS = [
  ['GET /v2/clusters/:id', 1],
  ['GET /v2/models', 1],
  ['GET /openapi.json', 1],
  ['GET /v1/models', 1],
  ['GET /v2/models', 2],
  ['POST /v2/models', 1],
  ['GET /v2/model-instances', 1],
  ['GET /v1/models', 2],
  ['POST /v1/chat/completions', 1],
  ['GET /v2/benchmarks', 1],
  ['POST /v2/benchmarks', 1],
  ['WATCH /v2/benchmarks', 1],
  ['GET /v2/benchmarks/:id', 1],
  ['GET /v2/models/:id', 1],
  ['PUT /v2/models/:id', 1],
  ['GET /v2/models/:id', 2],
];

test('the steps below name every route of a run', async () => {
  const { fake, run } = await setUp();
  await run();
  expect(new Set(fake.calls.map(({ route }) => route))).toEqual(new Set(STEPS.map(([route]) => route)));
});

describe.each(STEPS)('at %s, use %i', (route, use) => {
  const at = (strike) => {
    let uses = 0;
    return (call) => (call.route === route && ++uses === use ? strike() : undefined);
  };

  test.each([429, 500, 502, 503, 504, 'reset', 'lose-reply'])('one %s changes nothing', async (fault) => {
    const { fake, run } = await setUp({ fault: at(() => fault) });
    expect((await run()).outcome).toBe('passed');
    expect(fake.sent(route).length).toBeGreaterThanOrEqual(use);
    expect([fake.store.models.length, fake.store.benchmarks.length]).toEqual([1, 1]);
    expectNothingLeft(fake);
  });

  test('an interrupt leaves nothing running, and deploys nothing more', async () => {
    const interrupt = new AbortController();
    const { fake, run } = await setUp({ config: { runs: TWO_RUNS }, fault: at(() => interrupt.abort()) });
    expect((await run({ signal: interrupt.signal })).outcome).toBe('interrupted');
    expect(fake.store.models.map(({ name }) => name)).not.toContain('tiny-1-5b-b');
    expectNothingLeft(fake);
  });

  test('a refusal leaves nothing running, or says that it may have', async () => {
    const { fake, run } = await setUp({ fault: at(() => 422) });
    const experiment = await run().catch(() => undefined);
    const isOptional = /openapi|chat|WATCH/.test(route);
    expect(experiment?.outcome === 'passed').toBe(isOptional);
    if (route.endsWith('/v2/models/:id')) expect(experiment.deployments).toMatchObject([{ end: 'scale-down-failed' }]);
    else expectNothingLeft(fake);
  });
});

test('a call that hangs is given up and made again', async () => {
  const { run } = await setUp({ fault: first(1, 'PUT /v2/models/:id', 'hang') });
  expect((await run({ timing: { requestSeconds: 2 } })).outcome).toBe('passed');
});

test('Retry-After is obeyed', async () => {
  const fault = first(1, 'POST /v2/benchmarks', { status: 429, headers: { 'retry-after': '3600' } });
  const { fake, run } = await setUp({ fault });
  const interrupt = new AbortController();
  const onProgress = ({ subject }) => subject === 'retrying' && setTimeout(() => interrupt.abort(), 100);
  await run({ signal: interrupt.signal, onProgress });
  expect(fake.sent('POST /v2/benchmarks')).toHaveLength(1);
  expectNothingLeft(fake);
});

test('a server that is not there is an error at once', async () => {
  const { fake, run } = await setUp();
  await fake.close();
  fake.close = never;
  await expect(run()).rejects.toMatchObject({ reason: 'connection-refused' });
});

describe('a deploy', () => {
  test.each([
    [{ state: 'error', state_message: 'CUDA out of memory' }, /did not start \(error: CUDA out of memory\)/],
    [{ state: 'unreachable' }, /did not start \(unreachable\)/],
    [{ state: 'downloading' }, /Gave up waiting for tiny-1-5b-a to start after 0.5 s.*health_check.timeout/],
  ])('that ends in %j fails its run, and the next one starts', async (end, message) => {
    const runs = [
      { ...TWO_RUNS[0], health_check: end.state === 'downloading' ? { init_delay: 0, timeout: 0.5 } : {} },
      TWO_RUNS[1],
    ];
    const startInstance = ({ name }) => (name.startsWith('tiny-1-5b-a') ? end : undefined);
    const { fake, run } = await setUp({ config: { runs }, startInstance });
    const experiment = await run({ requestRates: [1, 2] });
    expect(statuses(experiment)).toEqual(['failed', 'failed', 'finished', 'finished']);
    expect(experiment.jobs[0].error).toMatch(message);
    expect(experiment.outcome).toBe('failed');
    expect(fake.sent('POST /v2/models')).toHaveLength(2);
    expectNothingLeft(fake);
  });

  test('fails when the model is deleted under it', async () => {
    const { fake, run } = await setUp({ startInstance: () => ({ state: 'downloading' }) });
    const onProgress = ({ state }) => state === 'downloading' && fake.store.models.pop();
    expect((await run({ onProgress })).jobs[0].error).toContain('HTTP 404');
  });

  test('survives two failed warm-up requests, but not three', async () => {
    const { fake, run } = await setUp({ fault: first(2, 'POST /v1/chat/completions', 500) });
    expect((await run()).outcome).toBe('passed');
    fake.fault = first(3, 'POST /v1/chat/completions', 500);
    expect((await run()).jobs[0].error).toContain('3 warm-up requests failed');
    expectNothingLeft(fake);
  });
});

describe('a watch', () => {
  /** Ends the benchmark only once a watch is open, so that the news cannot come from the replay. */
  const afterWatch = (fake, end) => (benchmark, store) =>
    fake.sent('WATCH /v2/benchmarks').length > 0 && end(benchmark, store);
  const complete = (benchmark, store) => store.change('benchmarks', benchmark, { ...METRICS, state: 'completed' });
  const remove = (benchmark, store) => store.remove('benchmarks', benchmark);

  test.each(['bare', 'sse'])('framed as %s brings the end, and no other benchmark is taken for ours', async (watch) => {
    const { fake, run } = await setUp({ watch });
    fake.finishBenchmark = afterWatch(fake, (benchmark, store) => {
      store.add('benchmarks', { name: `${benchmark.name}-other`, state: 'error' });
      complete(benchmark, store);
    });
    expect((await run({ timing: { watchSeconds: 3600 } })).outcome).toBe('passed');
    expect(fake.sent('WATCH /v2/benchmarks')).toHaveLength(1);
  });

  test.each(['drop', 'silent', 'heartbeats'])(
    'that gives only %s is made up for by reading the record',
    async (watch) => {
      const { fake, run } = await setUp({ watch });
      fake.finishBenchmark = (...given) => fake.sent('WATCH /v2/benchmarks').length > 2 && complete(...given);
      expect((await run({ timing: SHORT_WATCH })).outcome).toBe('passed');
    },
  );

  test.each([
    ['bare', 3600],
    ['heartbeats', 0.02],
  ])('of %s lines ends when the benchmark is deleted', async (watch, watchSeconds) => {
    const { fake, run } = await setUp({ watch });
    fake.finishBenchmark = afterWatch(fake, remove);
    expect((await run({ timing: { watchSeconds } })).jobs[0].error).toContain('was deleted');
    expectNothingLeft(fake);
  });
});

describe('a benchmark', () => {
  const endFirstWith = (fields) => (benchmark, store) =>
    store.change('benchmarks', benchmark, benchmark.request_rate === 1 ? fields : { ...METRICS, state: 'completed' });

  test.each([
    [{ state: 'error', state_message: 'The runner crashed' }, 'error: The runner crashed'],
    [{ state: 'stopped' }, '(stopped)'],
    [{ state: 'unreachable' }, '(unreachable)'],
    [{ ...METRICS, state: 'completed', request_successful: 0, request_errored: 100 }, 'No request succeeded'],
  ])('that ends with %j is saved as failed, and the next one runs', async (fields, message) => {
    const { fake, run, saved } = await setUp({ finishBenchmark: endFirstWith(fields) });
    const { jobs, outcome } = await run({ requestRates: [1, 2] });
    expect(jobs).toMatchObject([{ error: expect.stringContaining(message) }, { status: 'finished' }]);
    expect(outcome).toBe('failed');
    expect(await saved(/in (\S+\.json)/.exec(jobs[0].error)[1])).toMatchObject(fields);
    expectNothingLeft(fake);
  });

  test('with some errors keeps its figures, and fails beyond `maxErrorRate`', async () => {
    const fields = { ...METRICS, state: 'completed', request_successful: 98, request_errored: 2 };
    const { run } = await setUp({ finishBenchmark: endFirstWith(fields) });
    expect(await run()).toMatchObject({ outcome: 'failed', jobs: [{ result: { requests: { failed: 2 } } }] });
    expect((await run({ maxErrorRate: 0.02 })).outcome).toBe('passed');
  });

  test('whose metrics come after `completed` is waited for', async () => {
    const { run } = await setUp({ version: '2.2' });
    expect((await run()).jobs[0].result.throughput.requestsPerSecond).toBe(4);
  });

  test('whose metrics never come has failed', async () => {
    const { run } = await setUp({
      finishBenchmark: endFirstWith({ state: 'completed', state_message: 'Upload failed' }),
    });
    const { jobs } = await run({ timing: { collectSeconds: 0.1 } });
    expect(jobs[0].error).toMatch(/Gave up collecting the metrics.*Its record is in/);
  });

  test('that never ends is stopped at its deadline, before the scale-down', async () => {
    const { fake, run } = await setUp({ finishBenchmark: never });
    const { jobs } = await run({ timing: { benchmarkSeconds: 0.1 } });
    expect(jobs[0].error).toMatch(/Gave up waiting.*`timing.benchmarkSeconds`/);
    const last = fake.calls.filter(({ body }) => body).slice(-2);
    expect(last).toMatchObject([{ body: { state: 'stopped' } }, { body: { replicas: 0 } }]);
    expectNothingLeft(fake);
  });

  test('that cannot be stopped ends its run', async () => {
    const { fake, run, warnings } = await setUp({
      finishBenchmark: never,
      fault: first(1, 'PATCH /v2/benchmarks/:id/state', 403),
    });
    const { jobs } = await run({ requestRates: [1, 2], timing: { benchmarkSeconds: 0.1 } });
    expect(jobs[1].error).toContain('Not run');
    expect(warnings()).toContain('may still be running');
    expect(fake.store.instances).toEqual([]);
  });

  test('is stopped when its instance dies, and the rest of its run is skipped', async () => {
    const finishBenchmark = (_, { instances }) => Object.assign(instances[0] ?? {}, { state: 'error' });
    const { fake, run } = await setUp({ finishBenchmark });
    const { jobs } = await run({ requestRates: [1, 2, 3], timing: SHORT_WATCH });
    for (const { error } of jobs) expect(error).toContain('no longer running (error)');
    expect(fake.store.benchmarks).toMatchObject([{ state: 'stopped' }]);
    expectNothingLeft(fake);
  });

  test('is stopped by an interrupt, and the finished ones are kept', async () => {
    const interrupt = new AbortController();
    const finishBenchmark = (benchmark, store) =>
      benchmark.request_rate === 2 ? endFirstWith({})(benchmark, store) : interrupt.abort();
    const { fake, run, saved } = await setUp({ finishBenchmark });
    await run({ requestRates: [2, 3, 4], signal: interrupt.signal });
    expect(statuses(await saved('experiment.json'))).toEqual(['finished', 'interrupted']);
    expect(fake.store.benchmarks).toMatchObject([{ state: 'stopped' }, { state: 'completed' }]);
    expectNothingLeft(fake);
  });
});

describe('a scale-down', () => {
  test.each([
    ['is refused', () => 403, {}],
    ['meets only 503', () => 503, { scaleDownSeconds: 0.2 }],
    ['leaves the instance', (fake) => void Object.assign(fake, { isStuck: true }), { scaleDownSeconds: 0.2 }],
  ])('that %s ends the experiment, and a resume makes up for it', async (_, strike, timing) => {
    const { fake, run, warnings, saved } = await setUp({ config: { runs: TWO_RUNS } });
    fake.fault = ({ route }) => route === 'PUT /v2/models/:id' && strike(fake);
    const experiment = await run({ timing });
    expect(experiment).toMatchObject({
      status: 'stopped',
      outcome: 'failed',
      jobs: [{ status: 'finished' }, { fatal: true }],
    });
    expect(await saved('deployments.jsonl')).toMatchObject({ model: 'tiny-1-5b-a', end: 'scale-down-failed' });
    expect(warnings()).toContain('tiny-1-5b-a may still hold GPUs');
    expect(fake.store.models).toHaveLength(1);

    Object.assign(fake, { fault: undefined, isStuck: false });
    expect((await run({ resume: true })).outcome).toBe('passed');
    expectNothingLeft(fake);
  });

  test('that fails after the last run fails the experiment', async () => {
    const { run } = await setUp({ fault: first(1, 'PUT /v2/models/:id', 403) });
    expect(await run()).toMatchObject({ outcome: 'failed', jobs: [{ status: 'finished' }] });
  });

  test("follows an error in the caller's listener", async () => {
    const { fake, run } = await setUp({ finishBenchmark: never });
    const onProgress = () => {
      if (fake.store.benchmarks.length > 0) throw new Error('broken pipe');
    };
    await expect(run({ onProgress })).rejects.toThrow('broken pipe');
    expectNothingLeft(fake);
  });
});
