import { mkdtempSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { afterAll } from 'vitest';
import { targetOf } from '../../src/endpoints/target.js';
import { parsePlan } from '../../src/plan/plan.js';
import { UNSPLIT } from '../../src/shard.js';
import { openWorkload } from '../../src/workloads/kinds.js';

export const folder = mkdtempSync(join(tmpdir(), 'turnpace-files-'));
afterAll(() => rmSync(folder, { recursive: true }));

export function save(name, content) {
  const path = join(folder, name);
  writeFileSync(path, content);
  return path;
}

export const jsonl = (rows) => rows.map((row) => `${JSON.stringify(row)}\n`).join('');

export function parquet(rows, options = {}) {
  const columnData = Object.keys(rows[0]).map((name) => ({ name, data: rows.map((row) => row[name]) }));
  return Buffer.from(parquetWriteBuffer({ columnData, ...options }));
}

/** One token a word, so that lengths can be read off the test. */
const tokenizer = { count: (text) => text.split(/\s+/).length, words: () => [], close() {} };

export function open(workload, load = {}, signal = undefined) {
  const plan = parsePlan({ workload, load });
  return openWorkload(plan.workload, {
    load: plan.load,
    seedKey: 'test',
    tokenizer,
    target: targetOf(plan.endpoint),
    signal,
  });
}

export async function all(workload, shard = UNSPLIT) {
  const conversations = [];
  for await (const conversation of (await workload).conversations(shard)) conversations.push(conversation);
  return conversations;
}
