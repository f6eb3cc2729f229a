// Needs a throwaway GPUStack server on this host: GPUSTACK_TEST_URL, and its admin's GPUSTACK_TEST_PASSWORD.
// docs/gpustack.md says how to start one. The test plays the worker, with the simulator as its inference engine.
import { setTimeout as sleep } from 'node:timers/promises';
import { afterAll, beforeAll, describe, expect, onTestFinished, test } from 'vitest';
import { startSimulator } from '../../../simulator/src/index.js';
import { runGpustack } from '../../src/index.js';
import { clientOf, eventually, testContract, uniqueName } from '../gpustack/contract.js';
import { METRICS } from '../gpustack/fake-store.js';
import { RANDOM, RUN, statuses, writeFiles } from '../gpustack/setup.js';

const { GPUSTACK_TEST_URL: url, GPUSTACK_TEST_PASSWORD: password } = process.env;

describe.skipIf(!url)('a real GPUStack server', () => {
  const server = { url };
  const admin = clientOf(url, `Basic ${btoa(`admin:${password}`)}`);
  const call = async (...request) => (await clientOf(url, `Bearer ${server.token}`)(...request)).body;
  let simulator: Awaited<ReturnType<typeof startSimulator>>;

  beforeAll(async () => {
    simulator = await startSimulator({ frameShape: 'sglang', ttftMs: 50, itlMs: 5 });
    server.token = (await admin('POST', '/v2/api-keys', { name: uniqueName() })).body.value;
    server.clusterId = (await call('POST', '/v2/clusters', { name: uniqueName(), provider: 'Docker' })).id;
    const name = uniqueName();
    const address = { hostname: name, ip: '127.0.0.1', ifname: 'lo', port: Number(new URL(simulator.url).port) };
    const worker = await call('POST', '/v2/workers', {
      name,
      cluster_id: server.clusterId,
      ...address,
      worker_uuid: name,
      status: {},
    });
    expect(worker).toHaveProperty('id');
    server.workerId = worker.id;
    // The server deletes the instances of a worker that it does not hear from.
    const beat = () => clientOf(url, `Bearer ${worker.token}`)('POST', '/v2/worker-heartbeat');
    await eventually(async () => {
      await beat();
      expect((await call('GET', `/v2/workers/${worker.id}`)).heartbeat_time).toBeTruthy();
    });
    const timer = setInterval(beat, 10_000);
    return () => clearInterval(timer);
  });
  afterAll(() => simulator.close());

  testContract(() => server);

  const setState = ({ id }, body) => call('PATCH', `/v2/benchmarks/${id}/state`, body);
  async function complete(benchmark) {
    await call('POST', `/v2/benchmarks/${benchmark.id}/metrics`, METRICS);
    if (benchmark.auto_tune) {
      await call(
        'POST',
        `/v2/benchmarks/${benchmark.id}/results`,
        [8, 4].map((rate) => ({ ...METRICS, rate })),
      );
    }
    await setState(benchmark, { state: 'completed' });
  }

  async function setUp({ config, profiles, finish = complete } = {}) {
    const stem = uniqueName();
    const instances = async () => (await call('GET', `/v2/model-instances?search=${stem}`)).items;
    const benchmarks = async () => (await call('GET', `/v2/benchmarks?search=${stem}`)).items;
    let isWorking = true;
    const working = (async () => {
      for (; isWorking; await sleep(200)) {
        for (const instance of (await instances()).filter(({ state }) => state !== 'running')) {
          const placed = { worker_id: server.workerId, worker_ip: '127.0.0.1', port: 1 };
          await call('PUT', `/v2/model-instances/${instance.id}`, { ...instance, ...placed, state: 'running' });
        }
        for (const benchmark of await benchmarks()) {
          if (benchmark.state === 'pending') await setState(benchmark, { state: 'running' });
          else if (benchmark.state === 'running') await finish(benchmark);
        }
      }
    })();
    onTestFinished(() => {
      isWorking = false;
      return working;
    });
    const run = async (more = {}, moreConfig = {}) => {
      const base = { model: `/models/${stem}`, source: 'local_path', health_check: { interval: 0.2 } };
      const files = await writeFiles({ config: { ...base, ...config, ...moreConfig }, profiles });
      const timing = { pollSeconds: 0.2, restSeconds: 0 };
      return runGpustack({
        ...files,
        gpustackUrl: url,
        gpustackToken: server.token,
        clusterId: server.clusterId,
        timing,
        ...more,
      });
    };
    return { run, stem, instances, benchmarks };
  }

  test('deploys, measures and scales down; reuses an instance only while its settings hold', async () => {
    const { run, instances, benchmarks } = await setUp();
    const first = await run({ stopModelAfterRun: false });
    expect(first.jobs).toMatchObject([{ result: { outcome: 'passed', latencyMs: { e2e: { mean: 1500 } } } }]);
    expect(statuses(await run({ stopModelAfterRun: false }))).toEqual(['finished']);
    const changed = await run({}, { runs: [{ ...RUN, backend_parameters: ['--max-model-len=64'], envs: { A: 1 } }] });
    expect(changed).toMatchObject({ outcome: 'passed', deployments: [{ end: 'scaled-down' }] });
    const [third, second, original] = await benchmarks();
    expect(second.model_instance_name).toBe(original.model_instance_name);
    expect(third.model_instance_name).not.toBe(original.model_instance_name);
    expect(Object.values(third.snapshot.instances)).toMatchObject([
      { backend_parameters: ['--max-model-len=64'], env: { A: '1' } },
    ]);
    expect(await instances()).toEqual([]);
  });

  test("runs the server's own auto-tuned profiles, and refuses fields of another version", async () => {
    const { profiles } = await call('GET', '/v2/benchmark-profiles/default-config');
    const renamed = { name: 'Old', ...RANDOM, auto_tune: true, sla_avg_ttft_ms: 500 };
    const { run, benchmarks } = await setUp({ profiles: [...profiles, renamed] });
    const { jobs } = await run({ testCases: profiles.map(({ name }) => name) });
    expect(jobs).toMatchObject(profiles.map(() => ({ result: { points: [{ load: 4 }, { load: 8 }] } })));
    expect((await benchmarks()).reverse()).toMatchObject(profiles.map(({ name, description, ...fields }) => fields));
    await expect(run({ testCases: ['Old'] })).rejects.toThrow('does not know sla_avg_ttft_ms');
  });

  test('carries multi-turn load from the turnpace engine through /v1', async () => {
    const profiles = [
      { name: 'Latency', ...RANDOM, dataset_input_tokens: 400, turns: 3, request_rate: 5, total_requests: 12 },
    ];
    const { run, instances } = await setUp({ profiles });
    const { jobs } = await run({ engine: 'turnpace' });
    expect(jobs).toMatchObject([{ result: { requests: { succeeded: 12, failed: 0 } } }]);
    expect(await instances()).toEqual([]);
  });

  test('finds its model on the second page', async () => {
    const { run, stem } = await setUp();
    await run();
    const like = { cluster_id: server.clusterId, source: 'local_path', local_path: '/models/other', replicas: 0 };
    for (let index = 0; index < 100; index++) await call('POST', '/v2/models', { ...like, name: `${stem}-a${index}` });
    const requests = [];
    const { outcome } = await run({ onProgress: ({ method, url }) => requests.push(`${method} ${url}`) });
    expect(outcome).toBe('passed');
    expect(requests.join('\n')).toContain('page=2');
    expect(requests).not.toContain(`POST ${url}/v2/models`);
  });

  test('refuses a bad key, a wrong cluster and a name in use before it deploys', async () => {
    const { run, stem, instances } = await setUp();
    await expect(run({ gpustackToken: 'gpustack_0_0' })).rejects.toMatchObject({ reason: 'http-401' });
    await expect(run({ clusterId: 99_999 })).rejects.toThrow('no cluster 99999');
    const other = { cluster_id: server.clusterId, source: 'local_path', local_path: '/models/other', replicas: 0 };
    await call('POST', '/v2/models', { ...other, name: `${stem}-a`, backend: 'vLLM' });
    await expect(run()).rejects.toThrow('with another local_path');
    expect(await instances()).toEqual([]);
  });

  test('goes on past a failed and a deleted benchmark', async () => {
    const finish = (benchmark) => {
      if (benchmark.request_rate === 1) return setState(benchmark, { state: 'error', state_message: 'Out of memory' });
      return benchmark.request_rate === 2 ? call('DELETE', `/v2/benchmarks/${benchmark.id}`) : complete(benchmark);
    };
    const { run, instances } = await setUp({ finish });
    const { jobs } = await run({ requestRates: [1, 2, 3] });
    expect(jobs.map((job) => job.error ?? job.status)).toEqual([
      expect.stringContaining('Out of memory'),
      expect.stringContaining('deleted'),
      'finished',
    ]);
    expect(await instances()).toEqual([]);
  });

  test('an interrupt stops the benchmark and scales down', async () => {
    const interrupt = new AbortController();
    const { run, instances, benchmarks } = await setUp({ finish: () => interrupt.abort() });
    expect((await run({ signal: interrupt.signal })).outcome).toBe('interrupted');
    expect(await benchmarks()).toMatchObject([{ state: 'stopped' }]);
    expect(await instances()).toEqual([]);
  });
});
