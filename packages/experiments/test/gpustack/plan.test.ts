import { describe, expect, test } from 'vitest';
import { PlanError } from '../../../core/src/index.js';
import { benchmarkBaseOf, benchmarkNameOf, freeBenchmarkName, modelNameOf, slug } from '../../src/gpustack/names.js';
import { planGpustack } from '../../src/index.js';
import { RANDOM, RUN, TWO_RUNS, writeFiles } from './setup.js';

const planOf = async (files, options = {}) => planGpustack({ ...(await writeFiles(files)), ...options });
const idsOf = (plan) => plan.runs.flatMap((run) => run.benchmarks.map(({ id }) => id));

describe('names', () => {
  const time = new Date(2026, 0, 1, 9, 5, 7);
  const nameOf = (model, profile, rate) => benchmarkNameOf(benchmarkBaseOf(model, profile, rate), time);

  test('match those of GPUStack', () => {
    const model = modelNameOf('Qwen/Qwen3.5-35B-A3B-FP8', 'vllm-standard');
    expect(nameOf(model, 'Throughput', -1)).toBe('qwen3-5-35b-a3b-fp8-vllm-standard_throughput_r-1_0507');
    expect(nameOf('qwen3-5-122b-a10b-fp8-sgl-throughput-bundle', 'Generation Heavy', 16)).toBe(
      'qwen3-5-122b-a10b-fp8-sgl-throughput-bundle_generation_add8954b',
    );
    expect(slug('***')).toBe('benchmark');
    expect(modelNameOf('/models/My Model/', 'A.1')).toBe('my-model-A.1');
  });

  test('keep a unique suffix where only the bare name would fit', () => {
    const base = benchmarkBaseOf('qwen3-5-35b-a3b-fp8-sgl-throughput-bundle', 'Generation Heavy', 1);
    const taken = new Set<string>();
    for (let count = 0; count < 50; count++) taken.add(freeBenchmarkName(base, taken, time.getTime()));
    expect(taken.size).toBe(50);
    for (const name of taken) expect(name).toMatch(/^[\w-]{54}_[\da-f]{8}$/);
  });

  test('do not run out when every second of the hour is taken', () => {
    const taken = new Set(Array.from({ length: 3600 }, (_, second) => benchmarkNameOf('m', new Date(second * 1000))));
    expect(freeBenchmarkName('m', taken, time.getTime())).toBe('m_1_0507');
  });
});

describe('precedence', () => {
  const config = {
    health_check: { init_delay: 5, timeout: 100 },
    warmup: { num_requests: 3 },
    stop_model_after_run: false,
    test_cases: ['Latency', { name: 'Throughput' }],
    runs: [
      RUN,
      {
        ...TWO_RUNS[1],
        test_cases: ['Throughput'],
        health_check: { timeout: 7 },
        warmup_num_requests: 0,
        stop_model_after_run: true,
      },
      { ...RUN, name: 'c', test_cases: [] },
    ],
  };

  test('a run beats the top level, key by key', async () => {
    const plan = await planOf({ config });
    expect(idsOf(plan)).toEqual(['a/Latency/r1', 'a/Throughput/r-1', 'b/Throughput/r-1']);
    expect(plan.runs).toMatchObject([
      { startSeconds: 105, pollSeconds: 1, warmUpRequests: 3, stopModel: false },
      { startSeconds: 12, warmUpRequests: 0, stopModel: true },
    ]);
    expect(plan.warnings).toEqual([
      expect.stringContaining('"c" has no test cases'),
      expect.stringContaining('left running'),
    ]);
  });

  test('options beat both, and runs keep the order of the file', async () => {
    const options = {
      runNames: ['c', 'b'],
      testCases: ['Latency'],
      requestRates: [2, 8, 2],
      stopModelAfterRun: false,
      model: 'x/Y',
    };
    const plan = await planOf({ config }, options);
    expect(idsOf(plan)).toEqual(['b/Latency/r2', 'b/Latency/r8', 'c/Latency/r2', 'c/Latency/r8']);
    expect(plan.runs[0]).toMatchObject({ stopModel: false, model: { name: 'y-b', huggingface_repo_id: 'x/Y' } });
  });

  test('the defaults give a model half an hour to start, and a later profile wins', async () => {
    const profiles = [{ name: 'Latency' }, { name: 'Latency', ...RANDOM, total_requests: 50 }];
    const { runs } = await planOf({ config: { health_check: null, warmup: null }, profiles });
    expect(runs).toMatchObject([{ startSeconds: 1860, warmUpRequests: 10, stopModel: true }]);
    expect(runs[0].benchmarks).toMatchObject([{ request: { request_rate: 10 }, deadlineSeconds: 7205 }]);
  });

  test("the config's output_dir stands between the option and the default", async () => {
    const options = { outputDir: undefined, defaultOutputDir: 'default' };
    expect((await planOf({}, options)).outputDir).toBe('default');
    expect((await planOf({ config: { output_dir: 'mine' } }, options)).outputDir).toBe('mine');
    expect((await planOf({ config: { output_dir: 'mine' } }, { outputDir: 'flag' })).outputDir).toBe('flag');
  });
});

test('text stays as it was written, through anchors, a BOM and CRLF', async () => {
  const config = `\ufeffmodel: a/b
source: HuggingFace
stop_model_after_run: no
test_cases: [Latency]
shared: &shared
  backend: TRT-LLM
  backend_version: 0.10
runs:
  - <<: *shared
    name: 01
    args: []
    backend_parameters: [--gpu-memory-utilization, 0.90]
    envs: { A: 1, B: 1.50, C: True, D: 007 }
`.replaceAll('\n', '\r\n');
  const { runs, warnings } = await planOf({ config });
  expect(runs[0].stopModel).toBe(false);
  expect(runs[0].model).toMatchObject({
    name: 'b-01',
    backend: 'TRT-LLM',
    backend_version: '0.10',
    backend_parameters: ['--gpu-memory-utilization', '0.90'],
    env: { A: '1', B: '1.50', C: 'True', D: '007' },
  });
  expect(warnings).toEqual([expect.stringContaining('not used: shared')]);
});

test('warns of the profile fields that no server has, and of a benchmark without an end', async () => {
  const profiles = [{ name: 'Latency', ...RANDOM, max_concurrency: 4, dataset_shared_prefix_tokens: 64 }];
  const { warnings } = await planOf({ profiles });
  expect(warnings.join('\n')).toMatch(/max_concurrency.*\n.*dataset_shared_prefix_tokens.*\n.*neither total_requests/);
});

test('warns when a fixed seed would feed each rate from the cache of the one before', async () => {
  expect((await planOf({}, { testCases: ['Throughput'] })).warnings).toEqual([]);
  const { warnings } = await planOf({}, { testCases: ['Latency', 'Throughput'], requestRates: [1, 2] });
  expect(warnings).toEqual([expect.stringContaining('"Throughput" fixes dataset_seed')]);
});

test("a profile's numbers may be quoted or grouped, as GPUStack's own tools allow", async () => {
  const profiles = 'profiles: [{ name: Latency, dataset_name: ShareGPT, request_rate: "-1", total_requests: 1_000 }]';
  const { runs } = await planOf({ profiles });
  expect(runs[0].benchmarks[0].request).toMatchObject({ request_rate: -1, total_requests: 1000 });
});

const run = (more) => ({ config: { runs: [{ ...RUN, ...more }] } });
const profile = (more) => ({ profiles: [{ name: 'Latency', ...RANDOM, ...more }] });

test.each([
  [{}, { testCases: ['Max'] }, 'no profile "Max". It has: Latency, Throughput'],
  [{}, { runNames: ['a', 'typo'] }, 'no run "typo". It has: a'],
  [{}, { requestRates: [0.5] }, '`requestRates.0`'],
  [{}, { config: 'absent.yaml' }, 'Cannot read absent.yaml'],
  [{ config: { model: null } }, {}, 'Name the model'],
  [{ config: { source: 'ollama' } }, {}, 'config.yaml: source'],
  [{ config: { test_cases: [] } }, {}, 'Nothing to measure'],
  [{ config: { runs: [RUN, RUN] } }, {}, 'two runs named "a"'],
  [{ config: 'runs: &self [*self]' }, {}, 'alias'],
  [run({ args: ['--x'] }), {}, 'move these to backend_parameters'],
  [run({ backend_paramters: [] }), {}, 'runs.0.backend_paramters'],
  [run({ backend_parameters: ['--port 80'] }), {}, 'sets --port'],
  [run({ name: 'my run' }), {}, 'model name "tiny-1-5b-my run"'],
  [profile({ dataset_name: 'mmlu' }), {}, 'dataset_name'],
  [profile({ dataset_name: null }), {}, 'needs a dataset_name'],
  [profile({ dataset_output_tokens: null }), {}, 'needs dataset_input_tokens and dataset_output_tokens'],
  [profile({ auto_tune: true, stages: [{ rate: 1 }] }), {}, 'not both'],
  [profile({ lower_bound: 8, upper_bound: 4 }), {}, 'less than upper_bound'],
  [profile({ auto_tune: true }), { requestRates: [1] }, 'would ignore `requestRates`'],
])('refuses %j with %j', async (files, options, message) => {
  const error = await planOf(files, options).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(PlanError);
  expect(error.message).toContain(message);
});
