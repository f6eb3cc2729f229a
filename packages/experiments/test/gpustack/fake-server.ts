// A GPUStack server and its one worker, on loopback, with faults on request.
import { once } from 'node:events';
import { createServer, request as forward } from 'node:http';
import { createServer as createTlsServer } from 'node:https';
import { text } from 'node:stream/consumers';
import { isActive, METRICS, Refusal, Store } from './fake-store.js';

export const TOKEN = 'gpustack_0123456789abcdef_00112233445566778899aabbccddeeff';

const TICK_MS = 3;
const withoutRaw = ({ raw_metrics, ...row }) => row;

function send(response, status, body, headers = {}) {
  response.writeHead(status, { 'content-type': 'application/json', ...headers }).end(JSON.stringify(body ?? null));
}

function matches(row, query) {
  const search = (query.get('search') ?? '').toLowerCase();
  const filters = ['cluster_id', 'model_id', 'state'].filter((key) => query.has(key));
  return row.name.toLowerCase().includes(search) && filters.every((key) => String(row[key]) === query.get(key));
}

/**
 * `fault(call)` may return a status, `{ status, headers, message }`, 'reset', 'hang' or 'lose-reply' (the call takes
 * effect, then the connection is reset). `startInstance` and `finishBenchmark` replace the worker's last step.
 * `watch` is 'bare', 'sse', 'drop', 'silent' or 'heartbeats'.
 */
export async function startFake(options = {}) {
  const store = new Store(options.version);
  const fake = { version: '2.3', watch: 'bare', hasWorker: true, hasOpenApi: true, ...options, store, calls: [] };

  const openAiStatuses = new Set();
  function sendRefusal(response, path, { code, reason, message }, headers) {
    if (path.startsWith('/v1/') && code !== 401) openAiStatuses.add(code);
    const body = openAiStatuses.has(code) ? { error: { message, code, type: reason } } : { code, reason, message };
    send(response, code, body, headers);
  }

  function list(rows, query) {
    const [page, perPage] = [Number(query.get('page') ?? 1), Number(query.get('perPage') ?? 100)];
    const all = rows.filter((row) => matches(row, query)).map(withoutRaw);
    const pagination = { page, perPage, total: all.length, totalPage: Math.ceil(all.length / perPage) };
    return { items: all.slice((page - 1) * perPage, page * perPage), pagination };
  }

  function watch(response, query) {
    response.writeHead(200, { 'content-type': 'text/event-stream; charset=utf-8' }).flushHeaders();
    if (fake.watch === 'drop') response.end('{"type":2,"da');
    if (fake.watch === 'heartbeats') response.write('\n\n');
    if (!['bare', 'sse'].includes(fake.watch)) return;
    const sendEvent = (type, row) => {
      if (!matches(row, query)) return;
      const event = JSON.stringify({ type, data: withoutRaw(row), changed_fields: {}, id: row.id });
      const framed = fake.watch === 'sse' ? `data: ${event}\r\n\r\n` : `${event}\n\n`;
      response.write(framed.slice(0, 9));
      response.write(framed.slice(9));
    };
    for (const row of store.benchmarks) sendEvent(1, row);
    store.on('benchmarks', sendEvent);
    response.on('close', () => store.off('benchmarks', sendEvent));
  }

  const servedName = (name) => (fake.organisation ? `${fake.organisation}/${name}` : name);
  const isServing = (name) => store.instances.some((row) => row.state === 'running' && row.name.slice(0, -6) === name);

  function chat({ body, headers, path }, response) {
    const name = [...store.routes].find((route) => servedName(route) === body.model);
    if (!name) throw new Refusal(404, 'NotFound', 'Model not found');
    if (!isServing(name)) throw new Refusal(503, 'ServiceUnavailable', 'No running instances available');
    if (!fake.engineUrl) return { choices: [{ message: { role: 'assistant', content: 'Blue.' } }] };
    const onward = forward(fake.engineUrl + path, { method: 'POST', headers, agent: false }, (reply) => {
      reply.pipe(response.writeHead(reply.statusCode, { 'content-type': reply.headers['content-type'] }));
    });
    onward.on('error', () => response.destroy()).removeHeader('content-length');
    onward.end(JSON.stringify(body));
    response.on('close', () => onward.destroy());
  }

  const clusters = [1, 2].map((id) => ({ id, name: `cluster-${id}` }));
  const missing = () => store.get('models', -1);
  const routes = {
    'GET /openapi.json': () => {
      const properties = Object.fromEntries(store.benchmarkFields.map((field) => [field, {}]));
      return fake.hasOpenApi ? { components: { schemas: { BenchmarkCreate: { properties } } } } : missing();
    },
    'GET /v2/clusters': ({ query }) => list(clusters, query),
    'GET /v2/clusters/:id': ({ id }) => clusters[id - 1] ?? missing(),
    'GET /v2/models': ({ query }) => list(store.models, query),
    'POST /v2/models': ({ body }) => store.createModel(body),
    'GET /v2/models/:id': ({ id }) => store.get('models', id),
    'PUT /v2/models/:id': ({ id, body }) => store.updateModel(id, body),
    'GET /v2/model-instances': ({ query }) => list(store.instances, query),
    'PUT /v2/model-instances/:id': ({ id, body }) => store.change('instances', store.get('instances', id), body),
    'GET /v2/benchmarks': ({ query }) => list(store.benchmarks, query),
    'WATCH /v2/benchmarks': ({ query }, response) => watch(response, query),
    'POST /v2/benchmarks': ({ body }) => withoutRaw(store.createBenchmark(body)),
    'GET /v2/benchmarks/:id': ({ id }) => store.get('benchmarks', id),
    'DELETE /v2/benchmarks/:id': ({ id }) => store.remove('benchmarks', store.get('benchmarks', id)) ?? null,
    'PATCH /v2/benchmarks/:id/state': ({ id, body }) => withoutRaw(store.setBenchmarkState(id, body)),
    'POST /v2/benchmarks/:id/metrics': ({ id, body }) => store.change('benchmarks', store.get('benchmarks', id), body),
    'GET /v2/benchmarks/:id/results': ({ id }) => (fake.version === '2.2' ? missing() : (store.points.get(id) ?? [])),
    'GET /v1/models': () => ({ data: [...store.routes].filter(isServing).map((name) => ({ id: servedName(name) })) }),
    'POST /v1/chat/completions': chat,
  };

  async function handle(request, response) {
    const { pathname: path, searchParams: query } = new URL(request.url, 'http://fake');
    const body = JSON.parse((await text(request).catch(() => '')) || 'null');
    const route = `${query.has('watch') ? 'WATCH' : request.method} ${path.replace(/\/\d+/, '/:id')}`;
    const call = { route, path, query, body, headers: request.headers, id: Number(/\/(\d+)/.exec(path)?.[1]) };
    fake.calls.push(call);
    const fault = await fake.fault?.(call);
    if (fault === 'hang') return;
    if (fault === 'reset') return request.socket.destroy();
    try {
      if (fault && fault !== 'lose-reply') {
        const { status = fault, message = 'Injected.', headers } = fault;
        return sendRefusal(response, path, { code: status, reason: 'Injected', message }, headers);
      }
      if (request.headers.authorization !== `Bearer ${TOKEN}`) throw new Refusal(401, 'Unauthorized', 'Invalid key');
      const reply = (routes[route] ?? missing)(call, response);
      if (fault === 'lose-reply') request.socket.destroy();
      else if (reply !== undefined) send(response, 200, reply);
    } catch (error) {
      if (!(error instanceof Refusal)) throw error;
      sendRefusal(response, path, error);
    }
  }

  function finishBenchmark(benchmark) {
    if (fake.version !== '2.2') return store.change('benchmarks', benchmark, { ...METRICS, state: 'completed' });
    store.change('benchmarks', benchmark, { state: 'completed' });
    setTimeout(() => store.change('benchmarks', benchmark, METRICS), 20 * TICK_MS);
  }

  function work() {
    for (const instance of store.instances) {
      if (instance.state === 'pending') store.change('instances', instance, { state: 'starting' });
      else if (instance.state === 'starting')
        Object.assign(instance, fake.startInstance?.(instance) ?? { state: 'running' });
    }
    const benchmark = store.benchmarks.findLast(isActive);
    if (benchmark?.state === 'pending') store.change('benchmarks', benchmark, { state: 'running' });
    else if (benchmark) (fake.finishBenchmark ?? finishBenchmark)(benchmark, store);
  }

  const ticker = setInterval(() => {
    if (fake.hasWorker) work();
    if (!fake.isStuck) store.matchReplicas();
  }, TICK_MS);
  const server = fake.tls ? createTlsServer(fake.tls, handle) : createServer(handle);
  await once(server.listen(0, '127.0.0.1'), 'listening');
  return Object.assign(fake, {
    url: `http${fake.tls ? 's' : ''}://127.0.0.1:${server.address().port}`,
    sent: (route) => fake.calls.filter((call) => call.route === route).map((call) => call.body),
    async close() {
      clearInterval(ticker);
      server.close().closeAllConnections();
      await once(server, 'close');
    },
  });
}
