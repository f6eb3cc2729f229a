import type { SavedRun } from '../../../experiments/src/index.js';
import {
  commandText,
  labelOf,
  launchOf,
  previewSweep,
  runSweep,
  type SweepOptions,
} from '../../../experiments/src/index.js';
import { EXIT, type Invocation, trailingArguments, UsageError } from '../command.js';
import { type Options, optionsOf, valueAt, withValue } from '../plan-options.js';
import { runSeries } from '../series-run.js';
import { figure, print, printJson } from '../terminal.js';
import { sweepText } from './sweep-text.js';

function runText({ summary: { throughput, latencyMs, outcome } }: SavedRun): string {
  const figures = `${figure(throughput.requestsPerSecond)} requests/s, median E2E ${figure(latencyMs.e2e?.p50)} ms`;
  return outcome === 'passed' ? figures : `${figures}, ${outcome}`;
}

async function showPlan({ simulator: _settings, ...options }: Options, isJson: boolean): Promise<number> {
  const { repeats, server, settings, loads } = await previewSweep(options as SweepOptions);
  const commands = server ? settings.map((values) => commandText(launchOf(server, values, '{port}').command)) : [];
  const runs = settings.length * loads.length * repeats;
  const points = loads.map(({ values }) => values);
  const lines = [
    ...commands.map((command) => `Server  ${command}`),
    ...points.map((values) => `Point   ${labelOf(values) || 'as given'}`),
    `Dry run: nothing was sent. The sweep has ${runs} run(s), ${repeats} at each point.`,
  ];
  if (isJson) printJson({ commands, points, repeats, runs });
  else print(lines.join('\n'));
  return EXIT.passed;
}

export async function runSweepCommand(invocation: Invocation): Promise<number> {
  const { values } = invocation;
  const command = trailingArguments(invocation);
  let options = await optionsOf(invocation);
  if (command.length > 0) options = withValue(options, 'server.command', command);
  if (options.server && !valueAt(options, 'server.command')) {
    throw new UsageError("Give the server's command after --, such as: -- llama-server --port {port} -np {slots}");
  }
  if (values['dry-run']) return showPlan(options, values.json === true);
  const run = (plan: Options): ReturnType<typeof runSweep> => runSweep(plan as SweepOptions);
  return runSeries({ kind: 'sweep', run, runText, text: sweepText }, options, invocation);
}
