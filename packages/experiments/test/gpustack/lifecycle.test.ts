import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { freeBenchmarkName } from '../../src/gpustack/names.js';
import { TOKEN } from './fake-server.js';
import { METRICS } from './fake-store.js';
import { expectNothingLeft, first, RANDOM, RUN, setUp, statuses, TWO_RUNS } from './setup.js';

const MODEL = {
  name: 'tiny-1-5b-a',
  cluster_id: 1,
  backend: 'vLLM',
  source: 'huggingface',
  huggingface_repo_id: 'Org/Tiny-1.5B',
};
const writesOf = ({ calls }) => calls.filter(({ route }) => /^(POST|PUT|PATCH)/.test(route));

test('deploys, warms up, measures, saves and scales down each run in turn', async () => {
  const config = { runs: TWO_RUNS, test_cases: ['Latency', 'Throughput'], warmup: { num_requests: 2 } };
  const { fake, run, saved, progress } = await setUp({ config });
  const experiment = await run();

  const chat = 'POST /v1/chat/completions';
  const oneRun = ['POST /v2/models', chat, chat, 'POST /v2/benchmarks', 'POST /v2/benchmarks', 'PUT /v2/models/:id'];
  expect(writesOf(fake).map(({ route }) => route)).toEqual([...oneRun, ...oneRun]);
  expect(fake.sent('POST /v2/models')[0]).toMatchObject({
    ...MODEL,
    replicas: 1,
    enable_model_route: true,
    restart_on_error: false,
    env: null,
  });
  expect(fake.sent(chat)[0]).toMatchObject({ model: MODEL.name, max_tokens: 8, stream: false, temperature: 0 });
  expect(fake.sent('POST /v2/benchmarks')[1]).toEqual({
    name: expect.stringMatching(/^tiny-1-5b-a_throughput_r-1_\d{4}$/),
    cluster_id: 1,
    model_id: 1,
    model_name: MODEL.name,
    model_instance_name: expect.stringContaining(MODEL.name),
    profile: 'Throughput',
    ...RANDOM,
    dataset_seed: 42,
    request_rate: -1,
    total_requests: 1000,
  });
  expectNothingLeft(fake);

  expect(experiment).toMatchObject({
    outcome: 'passed',
    deployments: [{ end: 'scaled-down' }, { end: 'scaled-down' }],
  });
  const [job] = experiment.jobs;
  expect(job.parameters).toEqual({ run: 'a', profile: 'Latency', loadType: 'rate', load: 1 });
  expect(job.result.latencyMs).toMatchObject({
    ttft: { mean: 80, p95: null, p99: 200 },
    tpot: { mean: 11 },
    e2e: { mean: 1500 },
  });
  expect(job.result.file).toMatch(/^tiny-1-5b-a-latency-r1-\d{4}\.json$/);
  expect(await saved(job.result.file)).toEqual(fake.store.benchmarks.at(-1));
  expect(await saved('experiment.json')).toMatchObject({ kind: 'gpustack', status: 'complete', jobs: experiment.jobs });
  const ended = progress.filter(({ type, subject }) => type === 'state-ended' && subject === 'a');
  expect(ended.map(({ state }) => state)).toEqual(expect.arrayContaining(['deploying', 'warming up', 'scaling down']));
});

test('polls at once, and rests only between runs', async () => {
  const { run } = await setUp({ config: { health_check: { init_delay: 3600, interval: 0.005 } } });
  expect((await run({ timing: { restSeconds: 3600 } })).outcome).toBe('passed');

  const two = await setUp({ config: { runs: TWO_RUNS } });
  const interrupt = new AbortController();
  const onProgress = ({ type, index }) =>
    type === 'job-started' && index === 1 && setTimeout(() => interrupt.abort(), 100);
  await two.run({ timing: { restSeconds: 3600 }, signal: interrupt.signal, onProgress });
  expect(two.fake.store.models).toHaveLength(1);
});

test.each([
  ['model_scope', 'model_scope_model_id'],
  ['local_path', 'local_path'],
])('sends only the id field of the source %s', async (source, field) => {
  const { fake, run } = await setUp({ config: { source, runs: [{ ...RUN, backend: 'MindIE' }] } });
  await run();
  const [body] = fake.sent('POST /v2/models');
  expect(Object.keys(body).filter((key) => body[key] === 'Org/Tiny-1.5B')).toEqual([field]);
  expect(body.backend).toBe('MindIE');
});

test("finds an organisation's model under its prefix", async () => {
  const { fake, run } = await setUp({ organisation: 'lab' });
  expect((await run()).outcome).toBe('passed');
  expect(fake.sent('POST /v1/chat/completions')[0].model).toBe('lab/tiny-1-5b-a');
});

describe('profiles', () => {
  const tuned = { ...RANDOM, load_type: 'concurrency', auto_tune: true, slo_avg_ttft_ms: 500, max_points: 12 };
  const profiles = [{ name: 'Latency', description: 'Not for the server.', ...tuned }];

  test('every field is forwarded, and every load point is kept', async () => {
    const finishBenchmark = (benchmark, store) => {
      store.points.set(
        benchmark.id,
        [8, 4].map((rate) => ({ ...METRICS, rate })),
      );
      store.change('benchmarks', benchmark, { ...METRICS, recommended_rate: 8, state: 'completed' });
    };
    const { fake, run } = await setUp({ profiles, finishBenchmark });
    const { jobs } = await run();
    expect(fake.store.benchmarks).toMatchObject([{ ...tuned, description: null }]);
    expect(jobs).toMatchObject([
      { parameters: { load: null }, result: { recommendedLoad: 8, points: [{ load: 4 }, { load: 8 }] } },
    ]);
  });

  test('the dataset name is normalised', async () => {
    const { fake, run } = await setUp({ profiles: [{ name: 'Latency', dataset_name: 'sharegpt', total_requests: 1 }] });
    await run();
    expect(fake.store.benchmarks).toMatchObject([{ dataset_name: 'ShareGPT', state: 'completed' }]);
  });

  test('one that this server would cut down is refused, or warned of if the server does not describe itself', async () => {
    const { fake, run, warnings } = await setUp({ profiles, version: '2.2' });
    await expect(run()).rejects.toThrow(/does not know load_type, auto_tune, slo_avg_ttft_ms/);
    expect(writesOf(fake)).toEqual([]);
    fake.hasOpenApi = false;
    await run();
    expect(warnings()).toMatch(/ignores load_type, auto_tune/);
  });
});

test.each([
  [{ testCases: ['Latency', 'Gone'] }, 'no profile "Gone"'],
  [{ clusterId: 9 }, 'no cluster 9. It lists: 1, 2'],
  [{ gpustackToken: 'wrong' }, /HTTP 401.*`gpustackToken`/],
  [{ resume: true }, 'Cannot read the experiment'],
  [{ outputDir: join(fileURLToPath(import.meta.url), 'below-a-file') }, 'Cannot write'],
])('deploys nothing with %j', async (options, message) => {
  const { fake, run } = await setUp();
  await expect(run(options)).rejects.toThrow(message);
  expect(writesOf(fake)).toEqual([]);
});

describe('a model that exists already', () => {
  const instanceNames = ({ store }) => store.benchmarks.map((benchmark) => benchmark.model_instance_name);

  test('is found beyond the first page, and updated without the fields that belong to a create', async () => {
    const { fake, run } = await setUp();
    fake.store.createModel({ ...MODEL, replicas: 0, enable_model_route: true });
    for (let index = 0; index < 150; index++)
      fake.store.createModel({ ...MODEL, name: MODEL.name + index, replicas: 0 });
    expect((await run()).outcome).toBe('passed');
    expect(fake.sent('POST /v2/models')).toEqual([]);
    const updates = fake.sent('PUT /v2/models/:id');
    expect(updates.map(({ replicas }) => replicas)).toEqual([1, 0]);
    expect(updates.flatMap(Object.keys).filter((key) => /^(ready_replicas|enable_model_route|id)$/.test(key))).toEqual(
      [],
    );
  });

  test('keeps its instance while the settings are the same', async () => {
    const { fake, run } = await setUp();
    expect((await run({ stopModelAfterRun: false })).deployments).toMatchObject([{ end: 'left-running' }]);
    await run();
    const [second, original] = instanceNames(fake);
    expect(second).toBe(original);
  });

  test.each([
    ['other parameters', ({ models }) => Object.assign(models[0], { backend_parameters: ['--old'] })],
    ['another environment', ({ models }) => Object.assign(models[0], { env: { OLD: '1' } })],
    ['speculation switched on', ({ models }) => Object.assign(models[0], { speculative_config: { enabled: true } })],
    ['an instance older than its settings', ({ models }) => Object.assign(models[0], { stale: true })],
    ['a failed instance', ({ instances }) => Object.assign(instances[0], { state: 'error' })],
  ])('gets a new instance if it has %s', async (_, alter) => {
    const { fake, run } = await setUp();
    await run({ stopModelAfterRun: false });
    alter(fake.store);
    expect((await run()).outcome).toBe('passed');
    const [second, original] = instanceNames(fake);
    expect(second).not.toBe(original);
    expect(fake.store.startedWith.get(second)).toMatchObject({
      backend_parameters: [],
      env: null,
      speculative_config: { enabled: false },
    });
  });

  test.each([{ cluster_id: 2 }, { backend: 'vLLM' }])(
    "stops everything if it is someone else's: %j",
    async (difference) => {
      const { fake, run } = await setUp({ config: { runs: TWO_RUNS } });
      fake.store.createModel({ ...MODEL, name: 'tiny-1-5b-b', backend: 'SGLang', ...difference });
      await expect(run()).rejects.toThrow(`with another ${Object.keys(difference)}`);
      expect(writesOf(fake)).toEqual([]);
    },
  );

  test('as a bare route fails its run, whatever the wording of the 409', async () => {
    const { fake, run } = await setUp({ config: { runs: TWO_RUNS } });
    fake.store.routes.add(MODEL.name);
    expect((await run()).jobs).toMatchObject([{ error: expect.stringContaining('HTTP 409') }, { status: 'finished' }]);
  });
});

describe('running again', () => {
  test('picks a free name, and keeps the earlier results', async () => {
    const { fake, run, savedNames } = await setUp();
    const taken = new Set<string>();
    for (let count = 0; count < 120; count++) taken.add(freeBenchmarkName('tiny-1-5b-a_latency_r1', taken));
    for (const name of taken) fake.store.add('benchmarks', { name, state: 'completed' });
    const { file } = (await run()).jobs[0].result;
    fake.store.benchmarks.shift();
    expect((await run()).outcome).toBe('passed');
    expect(fake.sent('POST /v2/benchmarks')).toHaveLength(2);
    const names = await savedNames();
    expect(names).toEqual(
      expect.arrayContaining([file, 'experiment.json', expect.stringMatching(/^experiment-\d{8}T/)]),
    );
    expect(names.filter((name) => name.startsWith('tiny'))).toHaveLength(2);
  });

  test('takes another name when one that it cannot see is in use', async () => {
    const { fake, run } = await setUp({ fault: first(1, 'POST /v2/benchmarks', 409) });
    expect((await run()).outcome).toBe('passed');
    expect(new Set(fake.sent('POST /v2/benchmarks').map(({ name }) => name)).size).toBe(2);
  });

  test('with resume repeats only what failed, and deploys only for that', async () => {
    const fault = ({ route, body }) => route === 'POST /v2/benchmarks' && body.name.includes('b_latency_r2') && 400;
    const { fake, run } = await setUp({ config: { runs: TWO_RUNS }, fault });
    expect(statuses(await run({ requestRates: [1, 2] }))).toEqual(['finished', 'finished', 'finished', 'failed']);
    Object.assign(fake, { fault: undefined, calls: [] });
    await expect(run({ requestRates: [1], resume: true })).rejects.toThrow('different settings');
    expect((await run({ requestRates: [1, 2], resume: true })).outcome).toBe('passed');
    expect(fake.sent('POST /v2/benchmarks')).toMatchObject([{ model_name: 'tiny-1-5b-b', request_rate: 2 }]);
    expect(fake.sent('PUT /v2/models/:id').map(({ name }) => name)).toEqual(['tiny-1-5b-b', 'tiny-1-5b-b']);
  });

  test('with resume first stops what a killed process left', async () => {
    const { fake, run, saved, options } = await setUp({ config: { runs: TWO_RUNS } });
    await run({ stopModelAfterRun: false });
    const experiment = await saved('experiment.json');
    const killed = { ...experiment, status: 'running', jobs: experiment.jobs.slice(0, 1) };
    await writeFile(join(options.outputDir, 'experiment.json'), JSON.stringify(killed));
    const [leftover] = fake.store.benchmarks;
    leftover.state = 'queued';
    fake.finishBenchmark = (benchmark) =>
      benchmark === leftover || Object.assign(benchmark, METRICS, { state: 'completed' });
    await expect(run()).rejects.toThrow('already holds an experiment');
    expect((await run({ resume: true, timing: { watchSeconds: 0.02 } })).outcome).toBe('passed');
    expect(leftover.state).toBe('stopped');
    expectNothingLeft(fake);
  });
});

describe('secrets and TLS', () => {
  test("neither the token nor the model's credentials are reported or saved", async () => {
    vi.stubEnv('GPUSTACK_TOKEN', TOKEN);
    onTestFinished(() => void vi.unstubAllEnvs());
    const envs = { HF_TOKEN: 'hf_hidden1', HTTPS_PROXY: 'http://me:hidden2@proxy', MAX_BATCHED_TOKENS: '1000000' };
    const config = { runs: [{ ...RUN, envs, backend_parameters: ['--hf-token', 'hf_hidden3'] }] };
    const fault = first(1, 'POST /v2/benchmarks', { status: 400, message: `\u001b[2J Bad: Bearer ${TOKEN}` });
    const { fake, run, progress, savedNames, options } = await setUp({ config, fault });
    const experiment = await run({ gpustackToken: undefined, requestRates: [1, 2] });
    expect(statuses(experiment)).toEqual(['failed', 'finished']);
    expect(fake.sent('POST /v2/models')[0].env).toEqual(envs);
    const files = await Promise.all(
      (await savedNames()).map((name) => readFile(join(options.outputDir, name), 'utf8')),
    );
    const everything = JSON.stringify([experiment, progress, files]);
    expect(everything).not.toMatch(new RegExp(`${TOKEN}|hidden\\d|u001b`));
    expect(experiment.settings.runs.a.model.env).toMatchObject({ HF_TOKEN: 'REDACTED', MAX_BATCHED_TOKENS: '1000000' });
  });

  test('a certificate is verified unless its authority is given or the check is waived', async () => {
    const fixture = (name) =>
      fileURLToPath(new URL(`../../../simulator/test/fixtures/loopback-${name}.pem`, import.meta.url));
    const { fake, run } = await setUp({
      tls: { key: await readFile(fixture('key')), cert: await readFile(fixture('cert')) },
    });
    await expect(run()).rejects.toMatchObject({ reason: 'tls' });
    expect(fake.calls).toEqual([]);
    expect((await run({ caFile: fixture('cert') })).outcome).toBe('passed');
    expect((await run({ insecure: true })).outcome).toBe('passed');
  });
});
