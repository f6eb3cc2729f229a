import { readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { describe, expect, test, vi } from 'vitest';
import { tempDir } from '../../core/test/support/resources.js';
import { simulated } from '../../core/test/support/socket-run.js';
import { runCli, startCli } from './support.js';

const words = (line: string) => line.split(' ');
const SHORT = '--isl 60 --osl 4 --concurrency 2 --num-sessions 4 --warm-up 0';
const readJson = (...path: string[]) => JSON.parse(readFileSync(join(...path), 'utf8'));

/** Runs `direct` against a new simulator. */
async function direct(line: string, server = {}, { config = undefined, env = {} } = {}) {
  const { simulator, received } = await simulated(server);
  const cwd = tempDir();
  if (config) writeFileSync(join(cwd, 'plan.yaml'), config);
  const args = ['direct', '-u', simulator.url, ...(config ? ['--config', 'plan.yaml'] : []), ...words(line)];
  return { ...(await runCli(args, { cwd, env })), received, url: simulator.url };
}

test('the report goes to standard output with the verdict last, and progress to standard error', async () => {
  const { code, stdout, stderr, cwd } = await direct(`${SHORT} --num-turns 2`);
  expect([0, 3]).toContain(code);
  expect(stdout).toMatch(/^TTFT +[\d.]+ .*^2 +4 .*^Requests +8 succeeded, 0 failed.*\nVerdict: [^\n]+\n$/ms);
  expect(stdout).toMatch(/seed \d+/);
  expect(stderr).toMatch(/^Planned +8 requests, 512 tokens$/m);
  expect(stderr).toMatch(/sent 8 {2}done 8 {2}in flight 0 {2}failed 0 {2}lag [\d.]+ ms/);
  expect(stdout + stderr).not.toContain('\x1b');
  const [folder] = readdirSync(join(cwd, 'bench-results'));
  const files = readdirSync(join(cwd, 'bench-results', folder));
  expect(files).toEqual(expect.arrayContaining(['records.jsonl', 'run.json', 'summary.json', 'timeline.jsonl']));
});

test('every flag reaches the plan, and --json prints summary.json and nothing else', async () => {
  const flags = [
    '--api COMPLETIONS -m simulated-model --header X-A:1 --header X-B=2 --extra-body {"top_p":0.9} --temperature 1',
    '--no-ignore-eos --timeout 90 --isl 1_000 --osl 8 --num-turns 2 --hit-rate 0.6 --shared-system-prompt-ratio 0.9',
    '--history-tokens 6 --request-rate 50 --arrival gamma --gamma-shape 2 --burst 90 --max-in-flight 9 --duration 60',
    '--num-sessions 2 --think-time 0.01 --warm-up 0 --ramp-interval -1 --grace 50 --max-total-tokens 99999 -fc 3',
    '--slo TTFT=90000ms,e2el:99000 --slo-attainment 0.9 --max-error-rate 0.1 --seed 7 --tokenizer gpt2 --workers 1',
    '--output-dir out/run --json',
  ];
  const { stdout, cwd, received } = await direct(flags.join(' '));
  const summary = JSON.parse(stdout);
  expect(summary).toEqual(readJson(cwd, 'out/run/summary.json'));
  expect(summary.plan).toMatchObject({
    endpoint: { api: 'completions', ignoreEos: false, timeoutSeconds: 90 },
    workload: { isl: 1000, osl: 8, numTurns: 2, hitRate: 0.6, sharedSystemPromptRatio: 0.9, historyTokens: 6 },
    load: { requestRate: 50, arrival: 'gamma', gammaShape: 2, burst: 90, maxInFlight: 9, durationSeconds: 60 },
    slo: { ttft: 90_000, e2e: 99_000 },
    ...{ sloAttainment: 0.9, maxErrorRate: 0.1, firstChunkThreshold: 3, seed: 7, tokenizer: 'gpt2', workers: 1 },
  });
  const load = { numSessions: 2, thinkTimeSeconds: 0.01, warmUp: 0, graceSeconds: 50, maxTotalTokens: 99_999 };
  expect(summary.plan.load).toMatchObject(load);
  expect(received[0]).toMatchObject({ headers: { 'x-a': '1', 'x-b': '2' }, body: { top_p: 0.9, temperature: 1 } });
  expect(received[0].body).not.toHaveProperty('ignore_eos');
});

describe('--config', () => {
  test('a flag beats the file, even on the kind of loop, the server and the key', async () => {
    const config = `
      simulated: true
      endpoint: { apiKey: from-file, headers: { X-A: file, X-B: file } }
      workload: { isl: 70, osl: 3 }
      load: { requestRate: 5, arrival: poisson, numSessions: 2, warmUp: 0 }`;
    const flags = '--osl 2 --concurrency 1 --header x-b:flag --api-key-env MY_KEY --json';
    const { stdout, received } = await direct(flags, { apiKey: 'from-env' }, { config, env: { MY_KEY: 'from-env' } });
    const { plan } = JSON.parse(stdout);
    expect(plan).toMatchObject({ simulated: false, workload: { isl: 70, osl: 2, numTurns: 1 } });
    expect(plan.load).toEqual({ concurrency: 1, numSessions: 2, warmUp: 0, thinkTimeSeconds: 0 });
    expect(received.map(({ headers }) => [headers['x-a'], headers['x-b']])).toEqual(Array(2).fill(['file', 'flag']));
  });

  test('a saved summary sends the same prompts again', async () => {
    const first = await direct(`${SHORT} --json`);
    const again = await direct('--json', {}, { config: first.stdout });
    const bodiesOf = ({ received }) => received.map(({ body }) => JSON.stringify(body.messages)).sort();
    expect(bodiesOf(first)).toHaveLength(4);
    expect(bodiesOf(again)).toEqual(bodiesOf(first));
  });

  test('a file may have a BOM, old line ends, quoted numbers and capitals', async () => {
    const config = '\ufeff# A plan\rendpoint:\r  api: Completions\rload:\r  concurrency: "2"\r  numSessions: 1\r';
    const { plan } = JSON.parse((await direct('--dry-run --json', {}, { config })).stdout);
    expect(plan).toMatchObject({ endpoint: { api: 'completions' }, load: { concurrency: 2 } });
  });

  test.each([
    ['load: { concurrency: many }', /^bench-cli: --concurrency \(from plan\.yaml\): expected number/],
    ['laod: {}', /^bench-cli: `laod` is not an option\n$/],
    ['load: [', /^bench-cli: plan\.yaml is not valid YAML or JSON: .*line 1/],
  ])('%s is refused', async (config, message) => {
    expect(await direct('--duration 1', {}, { config })).toMatchObject({
      code: 2,
      stderr: expect.stringMatching(message),
    });
  });
});

describe('exit codes', () => {
  const failOnce = { faults: [{ kind: 'http-status', limit: 1 }] };

  test('1 when a request fails, unless that rate is allowed', async () => {
    const { code, stdout } = await direct(SHORT, failOnce);
    expect([code, stdout]).toEqual([1, expect.stringMatching(/1 × http-500: .*The run FAILED\.\n$/s)]);
    expect([0, 3]).toContain((await direct(`${SHORT} --max-error-rate 0.25`, failOnce)).code);
  });

  test('1 when the server cannot be used, with nothing left behind', async () => {
    const { code, stdout, stderr, cwd } = await direct(SHORT, { apiKey: 'secret' });
    expect([code, stdout, readdirSync(cwd)]).toEqual([1, '', []]);
    expect(stderr).toMatch(/^bench-cli: .*401.*\n.*--api-key.*\n$/);
  });

  test('3 when the load is not delivered', async () => {
    const line = '--osl 1 --request-rate 1000 --max-in-flight 1 --num-sessions 4 --warm-up 0 --slo ttft=1';
    const { code, stdout } = await direct(line, { ttftMs: 100 });
    expect([code, stdout]).toEqual([3, expect.stringMatching(/! rate-not-delivered: .*--max-in-flight.*INVALID/s)]);
  });

  test('4 when the SLO is missed, if the verdict is valid', async () => {
    const { code, stdout } = await direct(`${SHORT} --osl 1 --slo ttft=50 --json`, { ttftMs: 200 });
    const { slo, verdict } = JSON.parse(stdout);
    expect([code, slo.attainment]).toEqual([verdict.valid ? 4 : 3, 0]);
  });
});

test.each([
  ['--concurency 2', 'Did you mean --concurrency?'],
  ['--concurrency', '--concurrency needs a value'],
  ['--concurrency 2.5 --duration 1', '--concurrency: expected a whole number'],
  ['--concurrency 1 --duration 30s', '--duration: expected a number, not "30s"'],
  ['--concurrency 1 --request-rate 1', 'either --concurrency or --request-rate'],
  [`${SHORT} --slo fast`, '--slo: expected limits in ms'],
  [`${SHORT} --save-result .`, '--save-result: cannot write'],
])('%s exits 2 with one line, before any load', async (line, message) => {
  const { code, stdout, stderr, received, cwd } = await direct(line);
  expect([code, stdout, received, readdirSync(cwd)]).toEqual([2, '', [], []]);
  expect(stderr).toMatch(/^bench-cli: .+\n$/);
  expect(stderr).toContain(message);
});

test('an infeasible workload is answered with flags that work', async () => {
  const { code, stderr } = await direct(`${SHORT} --isl 2000 --hit-rate 0.7 --num-turns 5 --osl 200`);
  expect(code).toBe(2);
  expect(stderr).toMatch(/\n {2}--hit-rate from 0.74 to 0.99\n {2}--isl 3996\n {2}--osl 100\n {2}--num-turns 4\n$/);
});

test("--save-result has the keys of Ray's multi-turn benchmark", async () => {
  const { cwd } = await direct(`${SHORT} --num-turns 2 --hit-rate 0.5 -fc 2 --save-result deep/result.json`);
  const result = readJson(cwd, 'deep/result.json');
  const numbers = (keys: string) => Object.fromEntries(words(keys).map((key) => [key, expect.any(Number)]));
  const latencies = words('ttft fc itl e2e_latency').flatMap((name) =>
    words('avg p50 p90 p99').map((statistic) => `${statistic}_${name}_ms`),
  );
  const turn = numbers('avg_ttft_ms avg_fc_ms avg_itl_ms p50_fc_ms p99_ttft_ms p99_fc_ms p99_itl_ms');
  expect(result).toMatchObject({
    config: { concurrency: 2, request_rate: null },
    first_chunk_threshold: 2,
    benchmark: { total_requests: 8, discarded_warmup_requests: 0, ...numbers('duration_s warmup_s') },
    stats: { avg_input_tokens: 60, avg_output_tokens: 4, ...numbers('measured_request_rate throughput_tok_s') },
    per_turn: [
      { turn: 1, count: 4, avg_isl: 43, ...turn },
      { turn: 2, count: 4, avg_isl: 77, ...turn },
    ],
  });
  expect(result.stats).toMatchObject(numbers(`${latencies.join(' ')} std_itl_ms`));
  expect(result.spec).toEqual({
    ...{ num_sessions: 4, duration_s: null, num_turns: 2, osl: 4, think_time: 0, concurrency: 2, request_rate: null },
    ...{ shared_system_prompt_ratio: 1, user_tokens_per_turn: 30, system_prompt_tokens: 13 },
    ...{ shared_system_prompt: 13, unique_system_prompt: 0, effective_isl: 60, effective_hit_rate: 0.5 },
    per_turn: [
      { turn: 1, total: 43, cached: 13, new: 30, hit_rate: 0.3023 },
      { turn: 2, total: 77, cached: 47, new: 30, hit_rate: 0.6104 },
    ],
  });
  const raw = numbers('turn ttft_ms fc_ms itl_ms e2e_latency_ms input_tokens output_tokens start_time_ms');
  expect(result.raw_metrics).toMatchObject(Array(8).fill({ ...raw, session_id: expect.stringMatching(/^session-/) }));
});

test('simulate serves until it is stopped, and smoke prints the figures of one request to it', async () => {
  const { child, output, ended } = startCli(words('simulate --port 0 --model tiny --stop-after-tokens 20 --itl-ms 0'));
  await vi.waitFor(() => expect(output.stdout).toMatch(/^http:\/\/127\.0\.0\.1:\d+\n$/), 60_000);
  const smoke = ['smoke', '-u', output.stdout.trim()];
  const { code, stdout, cwd } = await runCli([...smoke, '--concurrency', '8']);
  const times = Object.fromEntries(
    words('ttft_ms fc_ms itl_ms e2e_latency_ms').map((key) => [key, expect.any(Number)]),
  );
  expect([code, JSON.parse(stdout), readdirSync(cwd)]).toEqual([
    0,
    { ...times, input_tokens: 12, output_tokens: 20 },
    [],
  ]);
  expect(await runCli([...smoke, '-m', 'huge'])).toMatchObject({
    code: 1,
    stderr: expect.stringMatching(/lists: tiny/),
  });
  child.kill('SIGINT');
  expect(await ended).toMatchObject({ code: 0, stderr: expect.stringContaining('"completed":1') });
});

test('--help lists the commands, and each has examples', async () => {
  expect((await runCli(['--help'])).stdout).toMatch(/bench-cli smoke.*bench-cli direct.*Exit codes/s);
  expect(await runCli(['direct', '--help'])).toMatchObject({
    code: 0,
    stdout: expect.stringMatching(/--hit-rate.*Examples:.*bench-cli direct -u/s),
  });
  expect(await runCli([])).toMatchObject({ code: 2, stderr: expect.stringContaining('Name a command') });
});
