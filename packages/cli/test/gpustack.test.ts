import { readdirSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { expect, test, vi } from 'vitest';
import { TOKEN } from '../../experiments/test/gpustack/fake-server.js';
import { METRICS } from '../../experiments/test/gpustack/fake-store.js';
import { expectNothingLeft, first, setUp, TWO_RUNS } from '../../experiments/test/gpustack/setup.js';
import { runCli, startCli } from './support.js';

const env = { GPUSTACK_TOKEN: TOKEN };
const example = (name) => fileURLToPath(new URL(`../../../bench-configs/gpustack/${name}.yaml`, import.meta.url));
const EXAMPLE = ['gpustack', '--config', example('config'), '--profile', example('profile')];

async function setUpCli(options) {
  const { fake, options: files } = await setUp(options);
  const server = ['--gpustack-url', `${fake.url}/`, '--gpustack-cluster-id', '1', '--rest', '0'];
  return { fake, server, args: ['gpustack', '--config', files.config, '--profile', files.profile, ...server] };
}

test('runs the example, shows each state with its time, and ends with one table', async () => {
  const { fake, server } = await setUpCli();
  const flags = ['--gpustack-token', TOKEN, '--run-names', 'vllm', '--request-rates', '-1, 4,', '--verbose'];
  const { code, stdout, stderr, cwd } = await runCli([...EXAMPLE, ...server, ...flags]);
  expect(code).toBe(0);
  expect(
    stdout.match(/^vllm \/ (Latency|Throughput) +(unlimited|4\/s) +passed +100 +0 +4.00 +512.0 +80.00 /gm),
  ).toHaveLength(4);
  expect(stderr).toMatch(/vllm: warming up took [\d.]+ s/);
  expect(stderr).toContain(`POST ${fake.url}/v2/benchmarks`);
  expect(stdout + stderr).not.toContain(TOKEN);
  expect(readdirSync(join(cwd, 'benchmark_results')).filter((name) => name.startsWith('qwen3-8b-vllm-'))).toHaveLength(
    4,
  );
  expectNothingLeft(fake);
});

test('--dry-run prints the plan for either engine, and calls and writes nothing', async () => {
  const { fake, server } = await setUpCli();
  const { code, stdout, cwd } = await runCli([...EXAMPLE, ...server, '--dry-run']);
  expect([code, fake.calls, readdirSync(cwd)]).toEqual([0, [], []]);
  expect(stdout).toMatch(/as qwen3-8b-sglang.*--context-length=16384.*sglang\/Throughput\/r-1/s);
  const chat = await runCli([...EXAMPLE, '--dry-run', '--json', '--engine', 'turnpace', '--test-cases', 'Chat']);
  expect(JSON.parse(chat.stdout).runs[0].benchmarks[0].request.load).toMatchObject({ concurrency: 32 });
});

test('exits 2 for bad input and 1 for a bad key, in terms of flags', async () => {
  const { args } = await setUpCli();
  const typo = await runCli([...args, '--run-names', 'x'], { env });
  expect(typo).toMatchObject({ code: 2, stderr: expect.stringMatching(/--run-names: .* has no run "x"/) });
  const refused = await runCli(args, { env: { GPUSTACK_TOKEN: 'wrong' } });
  expect(refused).toMatchObject({ code: 1, stderr: expect.stringContaining('Check --gpustack-token') });
});

test('exits 1 after a failed benchmark or scale-down, and says which', async () => {
  const { fake, args } = await setUpCli({ config: { runs: TWO_RUNS }, fault: first(1, 'PUT /v2/models/:id', 403) });
  const leaked = await runCli(args, { env });
  expect(leaked).toMatchObject({ code: 1, stdout: expect.stringContaining('tiny-1-5b-a MAY STILL HOLD GPUS') });
  fake.fault = first(1, 'POST /v2/benchmarks', 400);
  const { code, stdout } = await runCli([...args, '--json', '--run-names', 'b'], { env });
  expect([code, JSON.parse(stdout).jobs[0].status]).toEqual([1, 'failed']);
});

test.each(['SIGINT', 'SIGTERM'])('%s stops the benchmark, scales down and exits 130', async (signal) => {
  const finishBenchmark = (benchmark, store) =>
    benchmark.request_rate === 1 && store.change('benchmarks', benchmark, { ...METRICS, state: 'completed' });
  const { fake, args } = await setUpCli({ finishBenchmark });
  const { child, ended } = startCli([...args, '--request-rates', '1,2,3'], { env });
  await vi.waitFor(() => expect(fake.sent('WATCH /v2/benchmarks')).toHaveLength(2), 60_000);
  child.kill(signal);
  const { code, stdout } = await ended;
  expect(code).toBe(130);
  expect(stdout).toMatch(/1\/s +passed.*2\/s +interrupted.*3\/s +not run/s);
  expectNothingLeft(fake);
});
