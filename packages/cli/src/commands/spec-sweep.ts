import type { Command, Flag, FlagGroups } from '../command.js';
import { asNames, asNumber, asNumbers, asPath } from '../flag-values.js';
import { jsonFlag, numberFlag, outputDirFlag, serverFlags, switchFlag, textFlag } from '../plan-flags.js';
import { resumeFlag } from './sweep.js';

const asBlockSize = (text: string): number | 'default' => (/^(default|none)$/i.test(text) ? 'default' : asNumber(text));

function asArguments(text: string): unknown {
  const expected = `expected plain words, since no shell reads them, or a JSON list such as '["a b", "c"]'`;
  if (!text.trimStart().startsWith('[')) {
    if (/["'\\]/.test(text)) throw new Error(expected);
    return text.split(/\s+/).filter(Boolean);
  }
  try {
    return JSON.parse(text);
  } catch {
    throw new Error(expected);
  }
}

const numbers = { parse: asNumbers };
const words = { parse: asArguments };
const sharedFlags = (...names: string[]): Flag[] => serverFlags.filter(({ name }) => names.includes(name));

// biome-ignore format: a table
const flags: FlagGroups = {
  Sweep: [
    textFlag('workloads', 'workloads', 'gsm8k, math500, humaneval, mbpp, mt-bench, files, NAME=FILE for a local copy, or all [gsm8k; made-up prompts with --simulate]', { parse: (text) => asNames(text).map(asPath) }),
    textFlag('target-model', 'targetModel', 'The served model, and the source of the chat template [Qwen/Qwen3.5-397B-A17B]', { alias: 'model' }),
    textFlag('spec-modes', 'specModes', 'mtp, dflash or both [mtp]', { parse: (text) => asNames(text.toLowerCase()) }),
    textFlag('mtp-num-steps', 'mtpNumSteps', 'Draft steps; a mode for each [3]', numbers),
    textFlag('dflash-draft-model', 'dflashDraftModel', 'Needed for dflash'),
    textFlag('dflash-block-sizes', 'dflashBlockSizes', 'A mode for each; default lets the server choose [default]', { parse: (text) => asNames(text).map(asBlockSize) }),
    switchFlag('skip-baseline', 'skipBaseline', 'Run no server without speculation, and so give no speed-up'),
    textFlag('concurrencies', 'concurrencies', 'Conversations at once [1,32]', { ...numbers, alias: 'concurrency' }),
    numberFlag('runs-per-config', 'runsPerConfig', 'Repeats, each on a new server [1]', { alias: 'repeats' }),
  ],
  Requests: [
    switchFlag('enable-thinking', 'enableThinking', 'Sets enable_thinking in the chat template [on]'),
    switchFlag('disable-thinking', undefined, 'Turns it off'),
    numberFlag('max-new-tokens', 'maxNewTokens', 'Limit on each reply [4096; 128 for made-up prompts]'),
    numberFlag('temperature', 'temperature', 'Sampling temperature [0]'),
    numberFlag('top-p', 'topP', 'Above 0, up to 1 [1]'),
    numberFlag('top-k', 'topK', '-1 is no limit [1]'),
    numberFlag('num-samples', 'numSamples', 'Samples to measure, wrapping round [whole copies of the dataset]'),
    numberFlag('min-generation-turns-per-config', 'minGenerationTurnsPerConfig', 'Above concurrency 1, repeat the dataset up to this many turns [1024]'),
    numberFlag('min-warmup-generation-turns', 'minWarmupGenerationTurns', 'Warm-up turns, at least twice the concurrency [8]'),
    textFlag('tokenizer', 'tokenizer', 'Folder or Hugging Face id with the chat template [the target model]', { isFile: true }),
    numberFlag('timeout', 'endpoint.timeoutSeconds', 'Seconds for one request [3600]'),
  ],
  Launch: [
    textFlag('launch-command', 'launch.command', 'Words or a JSON list [python3 -m sglang.launch_server]', words),
    textFlag('tp-size', 'launch.tpSizes', 'GPUs for each server; may be a list [8]', numbers),
    textFlag('attention-backend', 'launch.attentionBackend', '[trtllm_mha from compute capability 10, else flashinfer]'),
    textFlag('draft-attention-backend', 'launch.draftAttentionBackend', "For dflash [fa4 with trtllm_mha, else the server's choice]"),
    switchFlag('trust-remote-code', 'launch.trustRemoteCode', "Let the server run the model's own code"),
    textFlag('model-args', 'launch.modelArgs', 'In place of the dtype, memory and Qwen3.5 arguments; write --model-args=...', words),
    textFlag('server-args', 'launch.serverArgs', 'More arguments for every server; those after -- are added to them', words),
    numberFlag('port', 'launch.port', 'Port of every server [a free one from 20000 up]'),
    numberFlag('start-timeout', 'launch.startTimeoutSeconds', 'Seconds for a server to become healthy [3600]'),
    switchFlag('simulate', 'simulated', "Start the built-in simulator in SGLang's place"),
  ],
  'Running server': [
    textFlag('base-url', 'endpoint.baseUrl', 'Measure this SGLang server and start none. Its cache is flushed', { alias: 'u' }),
    ...sharedFlags('api-key', 'api-key-env', 'header', 'ca-file', 'insecure'),
  ],
  Run: [
    textFlag('config', undefined, 'Options in YAML or JSON. Flags beat the file'),
    switchFlag('dry-run', undefined, "Print each job's command, and start nothing"),
    outputDirFlag,
    resumeFlag,
    textFlag('aggregate', undefined, 'Run nothing, and report these saved sweeps as one', { parse: asNames }),
    textFlag('csv-output', undefined, 'Also write the CSV here'),
    jsonFlag,
  ],
};

export const specSweep: Command = {
  usage: 'spec-sweep',
  describe: 'Speed-up and acceptance length of speculative decoding on SGLang',
  flags,
  examples: [
    ['spec-sweep --workloads gsm8k,mt-bench --mtp-num-steps 3,5', 'a baseline and two MTP modes, on eight GPUs'],
    ['spec-sweep --tp-size 4 --dry-run -- --page-size 64', 'see the commands, with an argument of your own'],
    ['spec-sweep --base-url http://127.0.0.1:30000 --concurrencies 8', 'a server that is already up'],
    ['spec-sweep --simulate --num-samples 20 --concurrencies 2', 'try it with no GPU or network'],
  ],
  run: async (invocation) => (await import('./spec-sweep-run.js')).runSpecSweepCommand(invocation),
};
