import { readdir, readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, onTestFinished } from 'vitest';
import { stringify } from 'yaml';
import { tempDir } from '../../../core/test/support/resources.js';
import { runGpustack } from '../../src/index.js';
import { startFake, TOKEN } from './fake-server.js';
import { isActive } from './fake-store.js';

export const RUN = { name: 'a', backend: 'vLLM' };
export const TWO_RUNS = [RUN, { name: 'b', backend: 'SGLang' }];
export const RANDOM = { dataset_name: 'Random', dataset_input_tokens: 128, dataset_output_tokens: 16 };
const PROFILES = [
  { name: 'Latency', description: 'One at a time.', ...RANDOM, request_rate: 1, total_requests: 100 },
  { name: 'Throughput', ...RANDOM, dataset_seed: 42, request_rate: -1, total_requests: 1000 },
];
const CONFIG = {
  model: 'Org/Tiny-1.5B',
  source: 'huggingface',
  health_check: { interval: 0.005 },
  warmup: { num_requests: 1 },
  test_cases: ['Latency'],
  runs: [RUN],
};
const TIMING = { pollSeconds: 0.005, restSeconds: 0 };

/** Writes both files to a new folder. Each is text, or an object laid over the usual content. */
export async function writeFiles({ config = {}, profiles = PROFILES } = {}) {
  const folder = tempDir();
  const files = { config: join(folder, 'config.yaml'), profile: join(folder, 'profile.yaml') };
  await writeFile(files.config, typeof config === 'string' ? config : stringify({ ...CONFIG, ...config }));
  await writeFile(files.profile, typeof profiles === 'string' ? profiles : stringify({ profiles }));
  return { ...files, outputDir: join(folder, 'results') };
}

export async function setUp({ config, profiles, ...fakeOptions } = {}) {
  const files = await writeFiles({ config, profiles });
  const fake = await startFake(fakeOptions);
  onTestFinished(() => fake.close());
  const progress = [];
  const options = { ...files, gpustackUrl: fake.url, gpustackToken: TOKEN, clusterId: 1 };
  const onProgress = (event) => progress.push(event);
  return {
    fake,
    options,
    progress,
    run: (more = {}) => runGpustack({ ...options, onProgress, ...more, timing: { ...TIMING, ...more.timing } }),
    warnings: () => progress.flatMap((event) => (event.type === 'warning' ? event.message : [])).join('\n'),
    saved: async (name) => JSON.parse(await readFile(join(files.outputDir, name), 'utf8')),
    savedNames: () => readdir(files.outputDir),
  };
}

export function expectNothingLeft({ store }) {
  expect(store.models.filter((model) => model.replicas > 0)).toEqual([]);
  expect(store.instances).toEqual([]);
  expect(store.benchmarks.filter(isActive)).toEqual([]);
}

export const statuses = ({ jobs }) => jobs.map((job) => job.status);

/** A fault that strikes the first `count` calls of one route. */
export function first(count, route, fault) {
  let left = count;
  return (call) => (call.route === route && left-- > 0 ? fault : undefined);
}
