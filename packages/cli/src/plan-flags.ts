import type { Flag, FlagGroups } from './command.js';
import {
  asAutoOrNumber,
  asHeader,
  asIsoTime,
  asJson,
  asLength,
  asLowerCase,
  asNumber,
  asPath,
  asShard,
  asSlo,
} from './flag-values.js';

export const textFlag = (name: string, path: string | undefined, describe: string, more: Partial<Flag> = {}): Flag => ({
  name,
  path,
  describe,
  ...more,
});
export const numberFlag: typeof textFlag = (name, path, describe, more) =>
  textFlag(name, path, describe, { parse: asNumber, ...more });
export const switchFlag: typeof textFlag = (name, path, describe, more) =>
  textFlag(name, path, describe, { isSwitch: true, ...more });

export const configFlag = textFlag(
  'config',
  undefined,
  'A plan in YAML or JSON, or a summary.json. Flags beat the file',
  { parse: asPath },
);
const simulateFlag = switchFlag('simulate', 'simulated', 'Run against the built-in simulated server');
export const jsonFlag = switchFlag(
  'json',
  undefined,
  'Print the result as JSON on standard output, and nothing else there',
);
export const outputDirFlag = textFlag(
  'output-dir',
  'outputDir',
  'Folder for the results [a new one under bench-results/]',
);
export const tokenizerFlag = textFlag(
  'tokenizer',
  'tokenizer',
  'tiktoken encoding, local folder or file, or Hugging Face id [cl100k_base]',
  { isFile: true },
);
export const firstChunkFlag = numberFlag(
  'first-chunk-threshold',
  'firstChunkThreshold',
  'Output frame that stops the first-chunk clock [16]',
  { alias: 'fc' },
);

// biome-ignore format: a table
export const serverFlags: Flag[] = [
  textFlag('base-url', 'endpoint.baseUrl', 'Root of the server [http://127.0.0.1:8000]', { alias: 'u' }),
  textFlag('api', 'endpoint.api', 'chat, completions or generate (SGLang) [chat]', { parse: asLowerCase }),
  textFlag('model', 'endpoint.model', 'Needed only if the server lists several', { alias: 'm' }),
  textFlag('api-key', 'endpoint.apiKey', 'Bearer key [OPENAI_API_KEY, for HTTPS and loopback only]'),
  textFlag('api-key-env', 'endpoint.apiKeyEnv', 'Name of the variable that holds the key'),
  textFlag('header', 'endpoint.headers', '"Name: value", sent with each request; may repeat', { repeats: true, parse: asHeader }),
  textFlag('extra-body', 'endpoint.extraBody', 'JSON object merged into each request', { parse: asJson }),
  textFlag('template-variables', 'endpoint.templateVariables', 'JSON object for the chat template', { parse: asJson }),
  numberFlag('temperature', 'endpoint.temperature', 'Sampling temperature [0]'),
  switchFlag('ignore-eos', 'endpoint.ignoreEos', 'Hold replies to their length; --no-ignore-eos lets them end [on]'),
  switchFlag('stream', 'endpoint.stream', '--no-stream asks for whole replies, which have only an E2E time [on]'),
  numberFlag('timeout', 'endpoint.timeoutSeconds', 'Seconds for one request [300]'),
  textFlag('ca-file', 'endpoint.caFile', 'PEM file of further certificate authorities to trust', { isFile: true }),
  switchFlag('insecure', 'endpoint.insecure', 'Skip TLS certificate checks'),
  simulateFlag,
];

// biome-ignore format: a table
export const workloadFlags: Flag[] = [
  textFlag('isl', 'workload.isl', 'Input tokens, averaged over the turns of a conversation; or uniform:MIN:MAX, normal:MEAN:SD, lognormal:MEAN:SD or list:VALUE@WEIGHT:... [1000]', { parse: asLength }),
  textFlag('osl', 'workload.osl', 'Output tokens of each turn, or a distribution [100]', { parse: asLength }),
  textFlag('num-turns', 'workload.numTurns', 'Turns in a conversation, or a distribution [1]', { parse: asLength }),
  numberFlag('hit-rate', 'workload.hitRate', 'Share of input that an ideal prefix cache holds [the feasible one nearest 0.5]'),
  numberFlag('shared-system-prompt-ratio', 'workload.sharedSystemPromptRatio', 'Share of the system prompt common to all [1]'),
  numberFlag('num-prefixes', 'workload.numPrefixes', 'Different shared system prompts [1]'),
  numberFlag('prefix-skew', 'workload.prefixSkew', 'Prefix k is drawn with weight 1 / k^skew [0]'),
  numberFlag('history-tokens', 'workload.historyTokens', 'Tokens of a reply that stay in history; less for a reasoning model [--osl]'),
];

/** Upstream's -1 asks for the default. */
const asRamp = (text: string): number | undefined => (asNumber(text) < 0 ? undefined : asNumber(text));

// biome-ignore format: a table
const loadFlags: Flag[] = [
  numberFlag('concurrency', 'load.concurrency', 'Closed loop: live conversations'),
  numberFlag('request-rate', 'load.requestRate', 'Open loop: requests a second'),
  numberFlag('duration', 'load.durationSeconds', 'Seconds of measured load'),
  numberFlag('num-sessions', 'load.numSessions', 'Conversations to measure'),
  textFlag('think-time', 'load.thinkTimeSeconds', 'Seconds from a reply to the next turn, or a distribution [0]', { parse: asLength }),
  textFlag('warm-up', 'load.warmUp', 'auto, or the leading seconds to leave out; 0 sends exactly the plan [auto]', { parse: asAutoOrNumber }),
  numberFlag('warmup-jitter-max', 'load.warmUpJitterMaxSeconds', 'Longest pause that spreads a closed loop in warm-up [one request time]'),
  textFlag('ramp-interval', 'load.rampIntervalSeconds', 'Seconds between the first conversations [think time / concurrency]', { parse: asRamp }),
  textFlag('arrival', 'load.arrival', 'Gaps between slots: constant, poisson or gamma [constant]', { parse: asLowerCase }),
  numberFlag('gamma-shape', 'load.gammaShape', 'Under 1 is burstier than Poisson, over 1 steadier [0.5]'),
  numberFlag('burst', 'load.burst', 'Slots that may wait; older ones are dropped and counted [no limit]'),
  numberFlag('max-in-flight', 'load.maxInFlight', 'Cap on an open loop'),
  numberFlag('grace', 'load.graceSeconds', 'Seconds for requests in flight once dispatch stops [--timeout; 5 after Ctrl-C]'),
  numberFlag('max-total-tokens', 'load.maxTotalTokens', 'Stop at this many tokens in and out, warm-up included'),
];

// biome-ignore format: a table
const judgingFlags: Flag[] = [
  textFlag('slo', 'slo', 'Limits in ms, such as ttft=500,tpot=50 (also e2e, firstAnswer, ttftFromDue)', { parse: asSlo }),
  numberFlag('slo-attainment', 'sloAttainment', 'Share of requests that must meet the limits [0.99]'),
  numberFlag('max-error-rate', 'maxErrorRate', 'Share of requests that may fail or stay unfinished [0]'),
  firstChunkFlag,
];

// biome-ignore format: a table
const runFlags: Flag[] = [
  configFlag,
  tokenizerFlag,
  numberFlag('seed', 'seed', 'Repeats a run exactly, and so may hit its cache [drawn, and printed]'),
  textFlag('workers', 'workers', 'Threads that send load: auto or a count [auto]', { parse: asAutoOrNumber }),
  switchFlag('batched-reads', 'batchedReads', '--no-batched-reads stamps every frame, even if the client falls behind [on]'),
  textFlag('server-metrics', 'serverMetrics', "Sample the server's Prometheus metrics: alone for its /metrics, or with a URL", { mayBeBare: true, parse: (url) => url || true }),
  outputDirFlag,
  jsonFlag,
];

// biome-ignore format: a table
const previewFlags: Flag[] = [
  switchFlag('dry-run', undefined, 'Show what would be sent, with no server'),
  textFlag('log-prompts', undefined, 'Write each request to this new file, as a line of JSON'),
];

// biome-ignore format: a table
const shardFlags: Flag[] = [
  textFlag('shard', 'shard', 'I/N, from 0: send one share of the load; needs --seed. auto asks Kubernetes or Slurm, and saves in shard-I/ under --output-dir', { parse: asShard }),
  textFlag('start-at', 'startAt', 'When the load begins, in ISO 8601, such as 2030-01-31T12:00:00Z [at once]', { parse: asIsoTime }),
];

/** What every command that makes one run takes, besides its workload. */
export const singleRunFlags: FlagGroups = {
  Load: loadFlags,
  Server: serverFlags,
  Judging: judgingFlags,
  Run: [...runFlags, ...previewFlags],
  'Several machines': shardFlags,
};

/** Flags as one command means them. Null leaves a flag out. */
export const flagsWith = (groups: FlagGroups, changes: Record<string, Partial<Flag> | null>): FlagGroups =>
  Object.fromEntries(
    Object.entries(groups).map(([heading, flags]) => [
      heading,
      flags.filter(({ name }) => changes[name] !== null).map((flag) => ({ ...flag, ...changes[flag.name] })),
    ]),
  );
