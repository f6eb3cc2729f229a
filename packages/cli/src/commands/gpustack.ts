import type { Command } from '../command.js';
import { asAutoOrNumber, asLowerCase, asNames, asNumbers, asPath } from '../flag-values.js';
import { jsonFlag, numberFlag, switchFlag, textFlag } from '../plan-flags.js';

export const gpustack: Command = {
  usage: 'gpustack',
  describe: 'Deploy, benchmark and scale down models on GPUStack',
  // biome-ignore format: a table
  flags: {
    Server: [
      textFlag('gpustack-url', 'gpustackUrl', 'Root of the GPUStack server'),
      textFlag('gpustack-token', 'gpustackToken', 'API key [GPUSTACK_TOKEN]'),
      numberFlag('cluster-id', 'clusterId', 'Cluster to deploy to', { alias: 'gpustack-cluster-id' }),
      textFlag('ca-file', 'caFile', 'PEM file of further certificate authorities to trust'),
      switchFlag('insecure', 'insecure', 'Skip TLS certificate checks'),
    ],
    Plan: [
      textFlag('config', 'config', 'The model and its runs [config.yaml]', { parse: asPath }),
      textFlag('profile', 'profile', 'The benchmark profiles [profile.yaml]', { parse: asPath }),
      textFlag('model', 'model', "Repository id or path [the config's]"),
      textFlag('run-names', 'runNames', 'Comma list of the runs to make [all]', { parse: asNames }),
      textFlag('test-cases', 'testCases', "Comma list of profiles [the config's]", { parse: asNames }),
      textFlag('request-rates', 'requestRates', "Comma list of whole rates; -1 is unlimited [each profile's]", { parse: asNumbers }),
      switchFlag('stop-model-after-run', 'stopModelAfterRun', "--no-stop-model-after-run leaves each model up [the config's, or on]"),
      textFlag('engine', 'engine', "Who sends the load: gpustack, or turnpace through the server's /v1 route [gpustack]", { parse: asLowerCase }),
      textFlag('workers', 'workers', 'Threads for --engine turnpace: auto or a count [auto]', { parse: asAutoOrNumber }),
      numberFlag('max-error-rate', 'maxErrorRate', "Share of a benchmark's requests that may fail [0]"),
    ],
    'Waits, in seconds': [
      numberFlag('benchmark-timeout', 'timing.benchmarkSeconds', 'For one benchmark [7200 more than its profile needs]'),
      numberFlag('collect-timeout', 'timing.collectSeconds', "For a completed benchmark's metrics [180]"),
      numberFlag('scale-down-timeout', 'timing.scaleDownSeconds', 'For the instances to go [300]'),
      numberFlag('rest', 'timing.restSeconds', 'Between a scale-down and the next deploy [15]'),
    ],
    Output: [
      textFlag('output-dir', 'outputDir', "Folder for the results [the config's output_dir, or benchmark_results]"),
      switchFlag('resume', 'resume', 'Keep the finished benchmarks in that folder, and run the rest'),
      switchFlag('dry-run', undefined, 'Check both files and print the plan, without calling the server'),
      switchFlag('verbose', undefined, 'Log each method and URL'),
      jsonFlag,
    ],
  },
  examples: [
    [
      'gpustack --config bench-configs/gpustack/config.yaml --profile bench-configs/gpustack/profile.yaml --dry-run',
      'what would be deployed and measured',
    ],
    [
      'gpustack --gpustack-url https://gpustack.example.com --cluster-id 1 --request-rates 1,4,16',
      'with the key in GPUSTACK_TOKEN',
    ],
  ],
  run: async (invocation) => (await import('./gpustack-run.js')).runGpustackCommand(invocation),
};
