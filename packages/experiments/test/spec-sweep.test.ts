import { existsSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { join } from 'node:path';
import { describe, expect, onTestFinished, test, vi } from 'vitest';
import { PlanError } from '../../core/src/index.js';
import { listening, tempDir } from '../../core/test/support/resources.js';
import { startSimulator } from '../../simulator/src/index.js';
import { planSpecSweep, readSpecSweeps, runSpecSweep } from '../src/index.js';

vi.setConfig({ testTimeout: 60_000 });

function fileWith(name: string, content: string, folder = tempDir()) {
  writeFileSync(join(folder, name), content, { mode: 0o755 });
  return join(folder, name);
}

const datasetOf = (rows: object[]) => fileWith('prompts.jsonl', rows.map((row) => JSON.stringify(row)).join('\n'));
const questions = (count: number) =>
  datasetOf(Array.from({ length: count }, (_, index) => ({ question: `q${index}` })));

/** A folder with a word-level tokenizer, and a chat template if one is given. */
function modelFolder(template?: string) {
  const folder = tempDir();
  const letters = [...'abcde'];
  const words = letters.flatMap((a) => letters.flatMap((b) => letters.map((c) => a + b + c)));
  const vocab = Object.fromEntries(['[UNK]', ...words].map((word, id) => [word, id]));
  const model = { type: 'WordPiece', vocab, unk_token: '[UNK]', continuing_subword_prefix: '##' };
  const parts = { normalizer: null, pre_tokenizer: { type: 'WhitespaceSplit' }, post_processor: null, decoder: null };
  fileWith('tokenizer.json', JSON.stringify({ ...parts, added_tokens: [], model }), folder);
  fileWith('tokenizer_config.json', JSON.stringify({ chat_template: template }), folder);
  return folder;
}

async function simulated(settings = {}) {
  const seen: string[] = [];
  const bodies: unknown[] = [];
  const simulator = await startSimulator({
    ttftMs: 0,
    itlMs: 0,
    ...settings,
    onRequest({ path, body, isCheck }) {
      if (isCheck || !/generate|flush/.test(path)) return;
      seen.push(String(body?.text ?? path));
      if (body) bodies.push(body);
    },
  });
  onTestFinished(() => simulator.close());
  const options = {
    endpoint: { baseUrl: simulator.url },
    tokenizer: 'cl100k_base',
    concurrencies: [1],
    maxNewTokens: 4,
  };
  return { seen, bodies, options: { ...options, workloads: [questions(3)], minWarmupGenerationTurns: 0 } };
}

test('a resume is refused once the dataset has changed', async () => {
  const options = { ...(await simulated()).options, outputDir: tempDir() };
  await runSpecSweep(options);
  writeFileSync(options.workloads[0], '{"question": "another"}');
  await expect(runSpecSweep({ ...options, resume: true })).rejects.toThrow('prompts.jsonl changed');
});

describe('a job', () => {
  test('is a first request, a flush, the warm-up, a flush, the measured samples and the warm-down', async () => {
    const { seen, options } = await simulated();
    const { rows } = await runSpecSweep(options);
    expect(seen).toEqual(['Hello', '/flush_cache', 'q0', 'q1', '/flush_cache', 'q0', 'q1', 'q2', 'q2']);
    expect(rows).toMatchObject([{ outputTokens: 12, acceptLength: null }]);
    expect(rows[0]?.findings.at(-1)?.code).toBe('no-chat-template');
  });

  test("renders the model's template over the history, and does not stream", async () => {
    const { bodies, options } = await simulated({ replyText: 'yes' });
    const targetModel = modelFolder(
      '{% for m in messages %}<{{ m.role }}>{{ m.content }}{% endfor %}<think={{ enable_thinking }}>',
    );
    const workloads = [`MT-Bench=${datasetOf([{ turns: ['one', 'two', 'three'] }])}`];
    await runSpecSweep({ ...options, tokenizer: undefined, targetModel, workloads, enableThinking: false, topK: -1 });
    expect(bodies.at(-1)).toEqual({
      stream: false,
      text: expect.stringMatching(/^<user>one<assistant> ?yes yes yes yes<user>two<think=false>$/i),
      sampling_params: { temperature: 0, top_p: 1, top_k: -1, max_new_tokens: 4 },
    });
  });

  test.each([1.5, 2.7, 6])('recovers an acceptance length of %d to a fiftieth', async (acceptLength) => {
    const { options } = await simulated({ acceptLength });
    const { rows } = await runSpecSweep({ ...options, maxNewTokens: 512, concurrencies: [4], numSamples: 8 });
    expect(Math.abs(Number(rows[0]?.acceptLength) / acceptLength - 1)).toBeLessThan(0.02);
    expect(rows[0]).toMatchObject({ outputTokens: 8 * 512, datasetCopies: 3 });
    expect(rows[0]?.findings.map(({ code }) => code)).toEqual(
      expect.arrayContaining(['few-samples', 'dataset-copies']),
    );
  });

  test('ends at its first failed request, and the sweep goes on', async () => {
    const { seen, options } = await simulated({ faults: [{ kind: 'http-status', every: 5, limit: 1 }] });
    const { rows } = await runSpecSweep({ ...options, numSamples: 20, runsPerConfig: 2 });
    expect(rows).toMatchObject([
      { status: 'partial_failed', failures: [{ run: 1, error: expect.stringMatching(/^ServerError: .*HTTP 500/) }] },
    ]);
    expect(seen.lastIndexOf('Hello')).toBe(7);
  });

  test.each([
    [{ usage: false }, {}, /no completion_tokens/],
    [{}, { specModes: ['mtp' as const] }, /speculation was off/],
  ])('fails on a server with %o', async (settings, more, message) => {
    const { options } = await simulated(settings);
    expect((await runSpecSweep({ ...options, ...more })).rows[0]?.failures[0]?.error).toMatch(message);
  });
});

test('saved sweeps are read as one only if their text and sampling agree', async () => {
  const { options } = await simulated();
  async function saved(more: object) {
    const outputDir = tempDir();
    await runSpecSweep({ ...options, numSamples: 3, ...more, outputDir });
    return outputDir;
  }
  const first = await saved({});
  expect((await readSpecSweeps([first, await saved({ concurrencies: [2] })])).rows).toHaveLength(2);
  const other = await saved({ topK: 5, workloads: [questions(2)] });
  await expect(readSpecSweeps([first, other])).rejects.toThrow('differ in topK, the text of prompts.jsonl');
  await expect(readSpecSweeps([first, first])).rejects.toThrow('given twice');
});

describe('a running server', () => {
  async function serverSaying(info: object) {
    const server = createServer((_request, response) => response.end(JSON.stringify(info)));
    const { port } = await listening(server);
    return { endpoint: { baseUrl: `127.0.0.1:${port}` }, workloads: [questions(1)] };
  }
  const common = { model_path: 'a/b', tp_size: 2, attention_backend: 'fa3' };

  test.each([
    [{ speculative_algorithm: null }, 'baseline'],
    [{ speculative_algorithm: 'EAGLE', speculative_num_steps: 5, speculative_eagle_topk: 1 }, 'mtp_s5'],
    [{ speculative_algorithm: 'DFLASH', speculative_num_draft_tokens: 16 }, 'dflash_b16'],
    [{ speculative_algorithm: 'NGRAM' }, 'ngram'],
    [{}, 'server'],
  ])('that says %o is labelled %s', async (info, key) => {
    const { jobs } = await planSpecSweep(await serverSaying({ ...common, ...info }));
    expect(jobs[0]?.parameters).toMatchObject({ mode: { key }, tp: 2, backend: 'fa3' });
  });

  test('is not given a label that it denies', async () => {
    const options = await serverSaying({ ...common, speculative_algorithm: null });
    await expect(planSpecSweep({ ...options, specModes: ['mtp'] })).rejects.toThrow('runs Baseline, not MTP');
  });
});

describe('launching', () => {
  function withGpus(count: number, capability: string, visible?: string) {
    const lines = Array.from({ length: count }, (_, index) => `echo "${index}, GPU-${index}abc, ${capability}"`);
    vi.stubEnv('PATH', join(fileWith('nvidia-smi', ['#!/bin/sh', ...lines].join('\n')), '..'));
    vi.stubEnv('CUDA_VISIBLE_DEVICES', visible);
    onTestFinished(() => void vi.unstubAllEnvs());
  }

  test('goes by mode, concurrency and repeat, with the arguments of each', async () => {
    withGpus(8, '10.0');
    const { jobs, problems } = await planSpecSweep({
      workloads: [`gsm8k=${questions(2)}`],
      specModes: ['dflash', 'mtp'],
      dflashDraftModel: 'draft',
      dflashBlockSizes: ['default', 8],
      runsPerConfig: 2,
    });
    expect(problems).toEqual([]);
    expect(jobs.map(({ id }) => id)).toEqual(
      ['baseline', 'dflash', 'dflash_b8', 'mtp_s3'].flatMap((mode) =>
        ['c1-r1', 'c1-r2', 'c32-r1', 'c32-r2'].map((rest) => `${mode}-tp8-gsm8k-${rest}`),
      ),
    );
    expect(jobs[15]?.command?.join(' ')).toBe(
      'python3 -m sglang.launch_server --model-path Qwen/Qwen3.5-397B-A17B --attention-backend trtllm_mha --tp-size 8 ' +
        '--max-running-requests 32 --cuda-graph-max-bs-decode 32 --dtype bfloat16 --mamba-radix-cache-strategy extra_buffer ' +
        '--mamba-ssm-dtype bfloat16 --linear-attn-backend flashinfer --flashinfer-allreduce-fusion-backend auto ' +
        '--mem-fraction-static 0.8 --speculative-algorithm EAGLE --speculative-num-steps 3 --speculative-eagle-topk 1 ' +
        '--speculative-num-draft-tokens 4 --host 127.0.0.1 --port 20000',
    );
    expect(jobs[8]?.command?.join(' ')).toContain(
      'DFLASH --speculative-draft-model-path draft --speculative-draft-attention-backend fa4 --speculative-dflash-block-size 8',
    );
    expect([0, 4, 12].map((at) => jobs[at]?.env?.SGLANG_ENABLE_OVERLAP_PLAN_STREAM)).toEqual(['0', '1', '0']);
  });

  test('leaves out what another model or an older GPU cannot use, and counts only visible GPUs', async () => {
    withGpus(8, '9.0', '0,GPU-3a');
    const options = {
      workloads: [questions(1)],
      targetModel: 'a/b',
      specModes: ['dflash' as const],
      dflashDraftModel: 'd',
    };
    const command = (await planSpecSweep(options)).jobs.at(-1)?.command?.join(' ');
    expect(command).toContain('--attention-backend flashinfer');
    expect(command).not.toMatch(/mamba|fa4|remote-code/);
    await expect(runSpecSweep(options)).rejects.toThrow('needs 8 GPUs, and 2 are visible');
  });

  test('a missing program stops the sweep, and a server that dies fails only its job', async () => {
    const options = { workloads: [questions(1)], tokenizer: 'cl100k_base', concurrencies: [1] };
    const missing = await runSpecSweep({ ...options, launch: { command: [join(tempDir(), 'none')] } });
    expect(missing).toMatchObject({ status: 'stopped', jobs: [{ status: 'failed' }] });
    const dying = await runSpecSweep({ ...options, launch: { command: ['/bin/sh', '-c', 'echo no memory; exit 1'] } });
    expect(dying.jobs).toMatchObject(Array(2).fill({ error: expect.stringMatching(/code 1.*\n {2}no memory/) }));
  });
});

test.each([
  [{ workloads: ['all', 'gsm8k'] }, /all stands alone/],
  [{ workloads: ['gsm9k'] }, /no dataset gsm9k/],
  [{ concurrencies: [1, 1] }, /twice/],
  [{ mtpNumSteps: [1.5] }, /mtpNumSteps/],
  [{ maxNewTokens: 0 }, /maxNewTokens/],
  [{ topK: 0 }, /topK/],
  [{ specModes: ['dflash'] }, /needs `dflashDraftModel`/],
  [{ dflashDraftModel: 'd' }, /no effect without dflash/],
  [{ launch: { serverArgs: ['--tp=2'] } }, /may not hold --tp=2/],
  [{ endpoint: { baseUrl: '127.0.0.1:1' }, launch: { tpSizes: [2] } }, /starts no server/],
])('refuses %j before any launch', async (options, message) => {
  const error = await planSpecSweep(options as object).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(PlanError);
  expect(error.message).toMatch(message);
});

test('a target model with no chat template is refused before any launch', async () => {
  const options = { workloads: [questions(1)], targetModel: modelFolder(), launch: { command: ['false'] } };
  await expect(runSpecSweep(options)).rejects.toThrow('has no chat template');
});

test('a local copy of a named set gets its suffix, and is not discarded when it is wrong', async () => {
  const { seen, options } = await simulated();
  const path = questions(1);
  await runSpecSweep({ ...options, workloads: [`gsm8k=${path}`] });
  expect(seen.at(-1)).toBe('q0\nPlease reason step by step, and put your final answer within \\boxed{}.');
  await expect(runSpecSweep({ ...options, workloads: [`mt-bench=${path}`] })).rejects.toThrow('needs 2 turn');
  expect(existsSync(path)).toBe(true);
});
