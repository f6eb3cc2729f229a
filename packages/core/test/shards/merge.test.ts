import { cpSync, existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { nameShards } from '../../src/merge/shard-set.js';
import { mergeRuns, PlanError, summarizeRun } from '../../src/public.js';
import { RunWriter } from '../../src/store/run-writer.js';
import { folder as temporary } from '../files/support.js';
import { fakeRun } from '../support/fake-run.js';
import { reply } from '../support/scripted-server.js';
import { simulated, socketRun } from '../support/socket-run.js';

const START_MS = Date.UTC(2030, 0, 31);
const PLAN = { load: { requestRate: 60, warmUp: 2, durationSeconds: 12 }, slo: { ttft: 300 } };
const newFolder = () => mkdtempSync(join(temporary, 'run-'));
const codesOf = ({ verdict }) => verdict.findings.map(({ code }) => code);
const messageOf = ({ verdict }, wanted) => verdict.findings.find(({ code }) => code === wanted)?.message;
const linesOf = (...path) =>
  readFileSync(join(...path), 'utf8')
    .trim()
    .split('\n');

/** A reply's speed follows from its conversation, so that a split changes no latency, and each shard has its own. */
function server(request) {
  const conversation = Number(request.sessionId.split('-')[1]);
  return reply(request, { ttftMs: 50 + 200 * (conversation % 3) + (conversation % 47), gapMs: 5 + (conversation % 3) });
}

/** Runs three shards on fake clocks and saves them. `changes` holds, by shard, what is different about it. */
async function savedShards(changes = {}) {
  const parent = newFolder();
  for (const index of [0, 1, 2]) {
    const { lateMs = 0, options, settings, script = server } = changes[index] ?? {};
    const plan = { ...PLAN, shard: { index, count: 3 }, workers: 1 + index, ...options };
    const { summary, records, ticks } = await fakeRun(plan, script, settings);
    const { formatVersion, pacing, threads, workload } = summary;
    const startedAt = new Date(START_MS + lateMs).toISOString();
    const writer = await RunWriter.claim(join(parent, `shard-${index}`));
    writer.writeManifest({
      formatVersion,
      plan: summary.plan,
      startedAt,
      pacing,
      threads,
      workload,
      server: summary.server,
      findings: [],
    });
    writer.addMilestones({ loadStartMs: 0 });
    for (const tick of ticks) writer.addTick(tick);
    for (const record of records) writer.addRecord(record);
    writer.addMilestones({ closed: { cpuSeconds: 1, wasInterrupted: summary.outcome === 'interrupted' } });
    await writer.close({ ...summary, startedAt });
  }
  return { parent, shard: (index) => join(parent, `shard-${index}`) };
}

test("a merge has the unsplit run's figures, and is saved as an ordinary run", async () => {
  const { summary: whole } = await fakeRun(PLAN, server);
  const { parent, shard } = await savedShards();
  const outputDir = join(parent, 'merged');
  const merged = await mergeRuns([shard(2), join(shard(0), 'summary.json'), shard(1)], { outputDir });

  for (const key of [
    'requests',
    'tokens',
    'latencyMs',
    'window',
    'slo',
    'cache',
    'perTurn',
    'workload',
    'plan',
    'outcome',
    'verdict',
  ]) {
    expect(merged[key], key).toEqual(whole[key]);
  }
  expect(merged.throughput.requestsPerSecond).toBe(whole.throughput.requestsPerSecond);
  expect(merged.throughput.outputTokensPerSecond).toBeCloseTo(whole.throughput.outputTokensPerSecond, -1);
  expect(merged).toMatchObject({ shards: 3, threads: 6, client: { cpuSeconds: 3 } });
  expect(new Set(linesOf(outputDir, 'timeline.jsonl').flatMap((line) => JSON.parse(line).thread ?? [])).size).toBe(6);
  expect(await summarizeRun(outputDir)).toEqual(merged);
  expect(await mergeRuns([parent])).toEqual(merged);
  await expect(mergeRuns([parent, outputDir])).rejects.toThrow('is a merge already');
  await expect(mergeRuns([parent], { outputDir })).rejects.toThrow('already holds a run');
});

test('a late shard is moved to the common origin, narrows the window, and is named', async () => {
  const { parent, shard } = await savedShards({ 1: { lateMs: 3000 } });
  const outputDir = newFolder();
  const merged = await mergeRuns([parent], { outputDir });
  expect(merged).toMatchObject({
    startedAt: new Date(START_MS).toISOString(),
    window: { fromMs: 5000, toMs: 12_000 },
    outcome: 'invalid',
  });
  expect(merged.throughput.requestsPerSecond).toBeCloseTo(60, 0);
  expect(merged.throughput.outputTokensPerSecond).toBeCloseTo(1200, -1);
  expect(messageOf(merged, 'late-start')).toMatch(/^Shard 1 began up to 3.0 s late/);
  expect(codesOf(merged)).toContain('short-shared-window');

  const own = JSON.parse(linesOf(shard(1), 'records.jsonl')[0]);
  const moved = linesOf(outputDir, 'records.jsonl')
    .map((line) => JSON.parse(line))
    .find(({ sessionId }) => sessionId === own.sessionId);
  const isTime = (key) => key.endsWith('Ms') && !['lagMs', 'readDelayMs'].includes(key);
  for (const key of Object.keys(own).filter(isTime)) expect(moved[key] - own[key], key).toBeCloseTo(3000, 2);
});

test('shards that are all equally late are noted, and valid', async () => {
  const late = { options: { startAt: new Date(START_MS - 5000).toISOString() } };
  const merged = await mergeRuns([(await savedShards([late, late, late])).parent]);
  expect(messageOf(merged, 'late-start')).toMatch(/^Shards 0-2 began up to 5.0 s late/);
  expect(merged.verdict.valid).toBe(true);
});

test('shards that never ran together have no throughput', async () => {
  const merged = await mergeRuns([(await savedShards({ 2: { lateMs: 60_000 } })).parent]);
  expect(merged).toMatchObject({ window: null, throughput: { requestsPerSecond: null }, outcome: 'invalid' });
  expect(messageOf(merged, 'no-shared-window')).toMatch(/^Shard 0 had stopped measuring before shard 2 began/);
});

test('one invalid shard makes the run invalid', async () => {
  const merged = await mergeRuns([(await savedShards({ 1: { script: () => ({ status: 503 }) } })).parent]);
  expect(merged).toMatchObject({ failures: { 'http-503': 240 }, verdict: { valid: false } });
  expect(messageOf(merged, 'invalid-shard')).toMatch(/^Shard 1: invalid through nothing-measured/);
});

test('a shard that no slot fell to spoils nothing', async () => {
  const slow = { options: { load: { requestRate: 1, durationSeconds: 2 } } };
  const merged = await mergeRuns([(await savedShards([slow, slow, slow])).parent]);
  expect(merged).toMatchObject({ requests: { succeeded: 2 }, outcome: 'passed' });
});

test('an interrupted shard is named, unless all were', async () => {
  const stopped = { settings: { interruptAtMs: 6000 } };
  const one = await mergeRuns([(await savedShards({ 2: stopped })).parent]);
  expect([one.outcome, messageOf(one, 'shard-interrupted')]).toEqual(['invalid', expect.stringMatching(/^Shard 2:/)]);
  const all = await mergeRuns([(await savedShards([stopped, stopped, stopped])).parent]);
  expect([all.outcome, messageOf(all, 'shard-interrupted')]).toEqual(['interrupted', undefined]);
});

test('a killed shard, and one whose records were cut in copying, are named', async () => {
  const { parent, shard } = await savedShards();
  const halve = (path) => writeFileSync(path, readFileSync(path).subarray(0, readFileSync(path).length / 2));
  for (const name of ['records.jsonl', 'timeline.jsonl']) halve(join(shard(0), name));
  rmSync(join(shard(0), 'summary.json'));
  halve(join(shard(2), 'records.jsonl'));
  const merged = await mergeRuns([parent]);
  expect(merged.verdict.valid).toBe(false);
  expect(merged.window.toMs).toBeLessThan(8000);
  expect(messageOf(merged, 'shard-killed')).toMatch(/^Shard 0:/);
  expect(messageOf(merged, 'shard-incomplete')).toMatch(/^Shard 2:/);
});

test('missing, doubled, differing and unreadable shards are refused by name, and nothing is written', async () => {
  const { parent, shard } = await savedShards();
  const other = await savedShards({ 0: { options: { seed: 2 } } });
  const [copy, outputDir] = [newFolder(), join(parent, 'merged')];
  cpSync(shard(1), copy, { recursive: true });
  writeFileSync(join(copy, 'records.jsonl'), 'damaged\n');
  const cases = [
    [[shard(0)], 'Shards 1-2 of 3 are missing'],
    [[parent, copy], `Shard 1 is there twice: ${shard(1)} and ${copy}`],
    [[other.parent], /^Shard 0 .* different plan .*: seed is 2, not 1\./],
    [[shard(0), copy, shard(2)], `${copy}/records.jsonl, line 1`],
    [[newFolder()], 'holds no shard'],
    [[join(parent, 'nowhere')], 'Cannot read'],
    [[], 'name the folders'],
  ];
  for (const [folders, message] of cases) {
    const merging = mergeRuns(folders, { outputDir });
    await expect(merging).rejects.toThrow(message);
    await expect(merging).rejects.toBeInstanceOf(PlanError);
  }
  await expect(mergeRuns([parent], { outputDir, signal: AbortSignal.abort() })).rejects.toThrow('aborted');
  expect(existsSync(outputDir)).toBe(false);
});

test('a long list of shards is named in brief', () => {
  expect(nameShards([0, 2, 3, 4, 6, 8, 10, 12, 14, 16, 18, 19])).toBe('Shards 0, 2-4, 6, 8, 10, 12, 14, 16 and 2 more');
});

test('real shards check on the same text, warm the cache, and send their load from the start time', async () => {
  const { simulator, received, checks } = await simulated();
  const [parent, startMs] = [newFolder(), Date.now() + 1500];
  // Two documents, so that one shard has none to warm.
  const workload = {
    kind: 'long-doc-qa',
    kvCacheVolume: 1,
    tokensPerGbKvcache: 200,
    documentLength: 100,
    queryPerDocument: 6,
    maxOutputLength: 4,
  };
  const plan = {
    endpoint: { baseUrl: simulator.url },
    workload,
    seed: 5,
    startAt: new Date(startMs).toISOString(),
    serverMetrics: true,
  };
  await Promise.all(
    [0, 1, 2].map((index) => socketRun({ ...plan, shard: { index, count: 3 }, outputDir: join(parent, `${index}`) })),
  );
  const outputDir = newFolder();
  const merged = await mergeRuns([parent], { outputDir });

  expect(merged.requests).toMatchObject({ succeeded: 12, warmup: 2, sent: received.length });
  expect(new Set(checks.map(({ body }) => JSON.stringify(body))).size).toBe(checks.length / 3);
  const measured = linesOf(outputDir, 'records.jsonl')
    .map((line) => JSON.parse(line))
    .filter(({ phase }) => phase === 'measured');
  expect(Date.parse(merged.startedAt) + Math.min(...measured.map(({ sentMs }) => sentMs))).toBeGreaterThanOrEqual(
    startMs - 1,
  );
  expect(linesOf(outputDir, 'server-metrics.jsonl')).toHaveLength(
    merged.serverMetrics.samples + merged.serverMetrics.failedScrapes,
  );
});
