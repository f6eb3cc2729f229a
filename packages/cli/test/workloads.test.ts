import { existsSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { parse } from 'csv-parse/sync';
import { describe, expect, it } from 'vitest';
import { tempDir } from '../../core/test/support/resources.js';
import { simulated } from '../../core/test/support/socket-run.js';
import { runCli } from './support.js';

const plan = (name: string) => fileURLToPath(new URL(`../../../bench-configs/${name}`, import.meta.url));
const cli = (line: string, ...options) => runCli(line.split(' '), ...options);
const read = (...path: string[]) => readFileSync(join(...path), 'utf8');
const linesOf = (...path: string[]) =>
  read(...path)
    .trimEnd()
    .split('\n')
    .map((line) => JSON.parse(line));
/** A busy machine may make the verdict invalid. */
const RAN = [0, 3];

it.each([
  ['direct', 'varied-chat.yaml'],
  ['mix', 'mix.yaml'],
  ['kv', 'kv-long-doc-qa.yaml'],
  ['kv', 'kv-multi-round-chat.yaml'],
  ['kv', 'kv-long-doc-permutator.yaml'],
  ['kv', 'kv-prefix-suffix-tuner.yaml'],
  ['kv', 'kv-random-prefill.yaml'],
])('%s runs %s with the expected hits', async (command, name) => {
  const { code, stdout } = await runCli([command, '--config', plan(name), '--json']);
  expect(RAN).toContain(code);
  const { cache } = JSON.parse(stdout);
  expect(cache.observedHitRate).toBeCloseTo(cache.expectedHitRate, 1);
});

describe('--dry-run and --log-prompts', () => {
  it('shows the totals, and neither sends nor saves anything', async () => {
    const { simulator, received, checks } = await simulated();
    const { code, stdout, cwd } = await cli(
      `direct -u ${simulator.url} --num-sessions 4 --isl list:300 --dry-run --json`,
    );
    expect(code).toBe(0);
    expect(JSON.parse(stdout)).toMatchObject({
      requests: 4,
      inputTokens: 1200,
      outputTokens: 400,
      expectedHitRate: 0.5,
    });
    expect([...received, ...checks]).toEqual([]);
    expect(existsSync(join(cwd, 'bench-results'))).toBe(false);
  });

  it('logs what the server received from every thread, and never overwrites a log', async () => {
    const { simulator, received } = await simulated();
    const line = `direct -u ${simulator.url} --concurrency 2 --workers 2 --num-sessions 4 --num-turns 2 --isl 40 --osl 2 --warm-up 0 --log-prompts logs/p.jsonl`;
    const { cwd } = await cli(line);
    const again = await cli(line, { cwd });
    expect(again).toMatchObject({ code: 2, stderr: expect.stringContaining('is not overwritten') });
    const sorted = (requests) => requests.map(({ sessionId, body }) => JSON.stringify([sessionId, body])).sort();
    expect(received).toHaveLength(8);
    expect(sorted(linesOf(cwd, 'logs/p.jsonl'))).toEqual(sorted(received));
  });
});

describe('mix', () => {
  const file = {
    num_rounds: 2,
    num_clients: 2,
    round_ratios: [0, 1],
    mean_new_tokens_per_round: [50, 20],
    mean_return_tokens_per_round: [3, 3],
    mean_inter_round_interval: [0, 0],
  };
  const saved = (content: object) => {
    const cwd = tempDir();
    writeFileSync(join(cwd, 'mix.json'), JSON.stringify(content, null, 1).replaceAll('\n', '\r'));
    return { cwd, env: { CONFIG_PATH: 'mix.json' } };
  };

  it("takes SGLang's file and flags", async () => {
    const { simulator, received } = await simulated();
    const { port } = new URL(simulator.url);
    const { code, stdout, cwd } = await cli(
      `mix --host 127.0.0.1 --port ${port} --model-path gpt2 --num-sessions 3 --spread 0 --log-level debug`,
      saved(file),
    );
    expect(RAN).toContain(code);
    expect(received.map(({ path }) => path)).toEqual(Array(6).fill('/generate'));
    expect(stdout).toMatch(/\n2 +3 +100.0% +100.0% +[\d.]+ +20.0 +3.0 +3.0\n/);
    const { body } = received.find(({ sessionId }) => sessionId === 'session-000000');
    const user = { user_id: 0, current_round: 0, total_rounds: 2, prompt: body.text, return_tokens: 3 };
    expect(linesOf(cwd, 'debug.log.jsonl')[0].user_data).toMatchObject(user);
  });

  it("reads SGLang's example", async () => {
    const { workload, plan: resolved } = JSON.parse(
      (await runCli(['mix', '--config', plan('mix-sglang.json'), '--dry-run', '--json'])).stdout,
    );
    expect(workload.facts.meanRounds).toBeCloseTo(3.645, 3);
    expect(resolved.load.durationSeconds).toBe(600);
  });

  it.each([
    [{ ...file, num_clients: undefined }, 'mix.json lacks num_clients'],
    [{ ...file, round_ratios: [1, -1] }, 'round_ratios[1] in mix.json'],
  ])('names the bad key of a file', async (content, message) => {
    expect(await cli('mix --dry-run', saved(content))).toMatchObject({
      code: 2,
      stderr: expect.stringContaining(message),
    });
  });
});

describe('kv', () => {
  const chat =
    '--workload multi-round-chat --tokens-per-gb-kvcache 100 --kv-cache-volume 2 --mrc-shared-prompt-length 20 --mrc-chat-history-length 80 --mrc-output-length 3 --mrc-qps 20 --mrc-duration 0.2';

  it("writes LMCache's CSV and JSON, with failures", async () => {
    const { simulator, received } = await simulated({
      faults: [
        { kind: 'http-status', limit: 1 },
        { kind: 'http-status', turn: 2, limit: 1 },
      ],
    });
    const { code, cwd, stderr } = await cli(
      `kv --engine-url ${simulator.url}/v1/ ${chat} --output-dir out -q --no-interactive`,
    );
    expect(code).toBe(1);
    expect(stderr).not.toContain('in flight');
    expect(received[0].body).not.toHaveProperty('ignore_eos');
    const rows = parse(read(cwd, 'out/bench_results.csv'), { columns: true });
    expect(rows.map((row) => row.request_id).sort()).toEqual(['s0_r0', 's0_r2', 's1_r1', 's1_r3']);
    expect(rows.filter((row) => row.successful === 'False')).toMatchObject([
      { ttft: '', error: expect.stringContaining('http-500') },
    ]);
    const good = rows.filter((row) => row.successful === 'True');
    for (const row of good) expect(row.first_token_time - row.submit_time).toBeCloseTo(Number(row.ttft), 4);
    const { config, results } = JSON.parse(read(cwd, 'out/bench_summary.json'));
    expect(config).toMatchObject({ model: 'simulated-model', kv_cache_volume_gb: 2, workload_options: { qps: 20 } });
    expect(results).toMatchObject({
      total_requests: 4,
      failed_requests: 1,
      failed_warmup_requests: 1,
      total_output_tokens: 9,
    });
    expect(results.p50_ttft_ms).toBeCloseTo(1000 * good.map((row) => Number(row.ttft)).sort((a, b) => a - b)[1], 2);
  });

  it('exports a config that runs the same again, and lets a flag at its default beat the file', async () => {
    const { simulator, received } = await simulated();
    const { cwd } = await cli(
      `kv -u ${simulator.url} --api-key secret ${chat} --seed 7 --no-warmup --ignore-eos --export-config kv.json`,
    );
    expect(received).toEqual([]);
    expect(JSON.parse(read(cwd, 'kv.json'))).toEqual({
      ...{ model: 'simulated-model', workload: 'multi-round-chat', kv_cache_volume: 2, tokens_per_gb_kvcache: 100 },
      ...{ mrc_shared_prompt_length: 20, mrc_chat_history_length: 80, mrc_user_input_length: 50, mrc_output_length: 3 },
      ...{ mrc_qps: 20, mrc_duration: 0.2, seed: 7, no_warmup: true, ignore_eos: true },
    });
    await cli(`kv -u ${simulator.url} --config kv.json --mrc-qps 1 --no-csv --output-dir out`, { cwd });
    expect(received).toMatchObject([{ sessionId: 's0', body: { ignore_eos: true } }]);
    expect(JSON.parse(read(cwd, 'out/bench_summary.json')).config.seed).toBe(7);
    expect(existsSync(join(cwd, 'out/bench_results.csv'))).toBe(false);
  });

  it.each([
    ['--no-interactive', /--base-url.*\n.*--workload/],
    ['--dry-run --workload random-prefill --ldqa-max-output-length 5', /belongs to long-doc-qa/],
    ['--dry-run --workload long-doc-permutator --ldp-num-inflight-requests 0', /--ldp-num-inflight-requests/],
  ])('refuses %s', async (flags, message) => {
    expect(await cli(`kv ${flags}`)).toMatchObject({ code: 2, stderr: expect.stringMatching(message) });
  });
});
