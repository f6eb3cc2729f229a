// What turnpace relies on in GPUStack's API. The fake and the real server must both pass it.
import { randomUUID } from 'node:crypto';
import { expect, test, vi } from 'vitest';
import { METRICS } from './fake-store.js';
import { RANDOM } from './setup.js';

export const eventually = (check) => vi.waitFor(check, { timeout: 60_000, interval: 50 });
export const uniqueName = () => `t${randomUUID().slice(0, 8)}`;

export function clientOf(url, authorization) {
  return async (method, path, body) => {
    const headers = { authorization, 'content-type': 'application/json' };
    const response = await fetch(url + path, { method, headers, body: body && JSON.stringify(body) });
    return { status: response.status, body: await response.json().catch(() => null) };
  };
}

/** `server()` gives `{ url, token, clusterId, workerId }`, and no worker may be acting on that cluster. */
export function testContract(server) {
  const call = (...request) => clientOf(server().url, `Bearer ${server().token}`)(...request);
  const modelBody = (more) => ({
    name: uniqueName(),
    cluster_id: server().clusterId,
    source: 'local_path',
    local_path: '/models/tiny',
    backend: 'vLLM',
    replicas: 0,
    enable_model_route: true,
    ...more,
  });
  const instancesOf = async ({ id }) => (await call('GET', `/v2/model-instances?model_id=${id}`)).body.items;
  const message = expect.any(String);
  // Once /v1 has answered with a status, the server words that status the same way on every route.
  const refusal = (code, reason) => ({
    status: code,
    body: expect.toBeOneOf([{ code, reason, message }, { error: { code, type: reason, message } }]),
  });

  async function deploy(more) {
    const model = (await call('POST', '/v2/models', modelBody({ replicas: 1, ...more }))).body;
    await eventually(async () => expect(await instancesOf(model)).toMatchObject([{ state: 'pending' }]));
    const [instance] = await instancesOf(model);
    const target = { model_id: model.id, model_instance_name: instance.name, cluster_id: server().clusterId };
    const start = () =>
      eventually(async () => {
        const running = { ...instance, state: 'running', worker_id: server().workerId };
        await call('PUT', `/v2/model-instances/${instance.id}`, running);
        const served = (await call('GET', '/v1/models')).body.data.map(({ id }) => id);
        expect(served).toContain(model.name);
      });
    const createBenchmark = (fields) =>
      call('POST', '/v2/benchmarks', { name: uniqueName(), ...target, ...RANDOM, ...fields });
    return { model, instance, start, createBenchmark };
  }

  test('a bad key gets 401', async () => {
    const answer = await clientOf(server().url, 'Bearer gpustack_0_0')('GET', '/v2/models');
    expect(answer).toEqual(refusal(401, 'Unauthorized'));
  });

  test('lists are paged, newest first, and searched by substring in any case', async () => {
    const stem = uniqueName();
    for (const end of 'abc') await call('POST', '/v2/models', modelBody({ name: `${stem}-${end}` }));
    const { body } = await call('GET', `/v2/models?search=${stem.slice(1).toUpperCase()}&page=2&perPage=2`);
    expect(body.pagination).toEqual({ page: 2, perPage: 2, total: 3, totalPage: 2 });
    expect(body.items).toMatchObject([{ name: `${stem}-a` }]);
  });

  test('creating a model', async () => {
    const body = modelBody({ unheard_of: 1, speculative_config: {} });
    const created = await call('POST', '/v2/models', body);
    expect(created).toMatchObject({ status: 200, body: { env: null, speculative_config: { enabled: false } } });
    expect(created.body).not.toHaveProperty('unheard_of');
    const post = (more) => call('POST', '/v2/models', modelBody(more));
    expect(await post({ name: body.name })).toEqual(refusal(409, 'AlreadyExists'));
    expect(await post({ env: { A: 1 } })).toEqual(refusal(422, 'Invalid'));
    expect(await post({ source: 'huggingface' })).toEqual(refusal(422, 'Invalid'));
    expect(await post({ backend_parameters: ['--port=1'] })).toEqual(refusal(400, 'BadRequest'));
    expect(await post({ cluster_id: 99_999 })).toEqual(refusal(404, 'NotFound'));
    expect(await call('GET', '/v2/clusters/99999')).toEqual(refusal(404, 'NotFound'));
  });

  test('an update changes only what is sent, keeps the instance, and can scale to zero', async () => {
    const { model, instance } = await deploy({ env: { A: '1' } });
    const { name, source, local_path } = model;
    const put = (more) => call('PUT', `/v2/models/${model.id}`, { name, source, local_path, ...more });
    const updated = await put({ backend_parameters: ['--x=1'] });
    expect(updated.body).toMatchObject({ env: { A: '1' }, backend_parameters: ['--x=1'], replicas: 1 });
    expect(await instancesOf(model)).toMatchObject([{ name: instance.name }]);
    expect(instance.name).toMatch(new RegExp(`^${name}-[a-z0-9]{5}$`));
    await put({ replicas: 0 });
    await eventually(async () => expect(await instancesOf(model)).toEqual([]));
  });

  test('/v1 answers 404 for an unknown model and 503 for one that is not running', async () => {
    const { body: model } = await call('POST', '/v2/models', modelBody());
    const chat = (name) => call('POST', '/v1/chat/completions', { model: name, messages: [] });
    expect(await chat('nobody')).toMatchObject({ status: 404, body: { error: { code: 404 } } });
    expect(await chat(model.name)).toMatchObject({ status: 503, body: { error: { code: 503 } } });
    expect((await call('GET', '/v1/models')).body.data.map(({ id }) => id)).not.toContain(model.name);
  });

  test('creating, stopping and reading a benchmark', async () => {
    const { start, createBenchmark } = await deploy();
    expect(await createBenchmark()).toEqual(refusal(400, 'BadRequest'));
    await start();
    expect(await createBenchmark({ dataset_name: 'sharegpt' })).toEqual(refusal(400, 'BadRequest'));
    expect(await createBenchmark({ dataset_input_tokens: null })).toEqual(refusal(400, 'BadRequest'));
    const { body } = await createBenchmark({
      request_rate: -1,
      total_requests: 7,
      max_concurrency: 2,
      sla_avg_ttft_ms: 1,
    });
    expect(body).toMatchObject({ state: 'pending', request_rate: 7, request_latency_mean: null, auto_tune: null });
    for (const field of ['max_concurrency', 'sla_avg_ttft_ms', 'raw_metrics']) expect(body).not.toHaveProperty(field);
    expect(await createBenchmark({ name: body.name })).toEqual(refusal(409, 'AlreadyExists'));

    const path = `/v2/benchmarks/${body.id}`;
    expect((await call('PATCH', `${path}/state`, { state: 'stopped' })).body.state).toBe('stopped');
    expect(await call('PATCH', `${path}/state`, { state: 'stopped' })).toEqual(refusal(400, 'BadRequest'));
    await call('POST', `${path}/metrics`, METRICS);
    expect((await call('GET', path)).body).toMatchObject(METRICS);
    expect((await call('GET', `${path}/results?include_raw=false`)).body).toEqual([]);
    const { properties } = (await call('GET', '/openapi.json')).body.components.schemas.BenchmarkCreate;
    expect(Object.keys(properties)).toEqual(expect.arrayContaining(['auto_tune', 'slo_avg_ttft_ms']));
  });

  test('a watch is bare JSON lines: a replay, updates, then the deletion', async () => {
    const { start, createBenchmark } = await deploy();
    await start();
    const { id, name } = (await createBenchmark()).body;
    const headers = { authorization: `Bearer ${server().token}` };
    const response = await fetch(`${server().url}/v2/benchmarks?watch=true&search=${name}`, { headers });
    expect(response.headers.get('content-type')).toBe('text/event-stream; charset=utf-8');
    const reader = response.body.pipeThrough(new TextDecoderStream()).getReader();
    let received = '';
    const hear = async (type) => {
      while (!(received.includes(`{"type":${type},`) && received.endsWith('\n\n')))
        received += (await reader.read()).value;
    };
    await hear(1);
    await call('PATCH', `/v2/benchmarks/${id}/state`, { state: 'running' });
    await hear(2);
    await call('DELETE', `/v2/benchmarks/${id}`);
    await hear(3);
    await reader.cancel();
    const events = received
      .split('\n\n')
      .filter(Boolean)
      .map((line) => JSON.parse(line));
    expect(events.at(0)).toMatchObject({ type: 1, data: { id, state: 'pending' } });
    expect(events.find(({ type }) => type === 2)).toMatchObject({ data: { id, state: 'running' } });
    expect(events.at(-1)).toMatchObject({ type: 3, data: { id } });
    expect(await call('GET', `/v2/benchmarks/${id}`)).toEqual(refusal(404, 'NotFound'));
  });
}
