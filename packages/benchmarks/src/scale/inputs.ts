import { mkdir, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import { toJsonFile } from '../../../core/src/index.js';
import { writeMooncakeParquet, writeMooncakeTrace, writeShareGpt, writeShuffledAzureTrace } from '../made-up-files.js';
import { writeLargeRun, writeShards } from './made-up-runs.js';

/** Five profiles for each of the config's runs. */
async function writeGpustackFiles(folder: string, benchmarks: number): Promise<void> {
  const lengths = { dataset_name: 'Random', dataset_input_tokens: 512, dataset_output_tokens: 64, total_requests: 100 };
  const profiles = [1, 2, 4, 8, 16].map((rate) => ({ name: `rate-${rate}`, request_rate: rate, ...lengths }));
  const runs = Array.from({ length: benchmarks / profiles.length }, (_, at) => ({
    name: `run-${at}`,
    backend: 'vLLM',
  }));
  const config = { model: 'org/model', source: 'huggingface', test_cases: profiles.map(({ name }) => name), runs };
  await mkdir(folder);
  await writeFile(join(folder, 'config.yaml'), toJsonFile(config));
  await writeFile(join(folder, 'profile.yaml'), toJsonFile({ profiles }));
}

/** Each writes a file or a folder of the given size. */
export const INPUTS = {
  'chats.json': (path, megabytes) => writeShareGpt(path, megabytes * 1e6),
  'prompts.json': (path) => writeShareGpt(path, 1e6),
  'azure.csv': writeShuffledAzureTrace,
  'mooncake.jsonl': writeMooncakeTrace,
  'mooncake.parquet': writeMooncakeParquet,
  run: writeLargeRun,
  shards: writeShards,
  gpustack: writeGpustackFiles,
} satisfies Record<string, (path: string, size: number) => Promise<void>>;
