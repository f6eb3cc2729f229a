import { type BenchmarkOptions, type DryRun, dryRun, type RunHooks } from '../../core/src/index.js';
import { EXIT, type Flag, type Invocation } from './command.js';
import type { Options } from './plan-options.js';
import { labelled, loadText } from './summary-text.js';
import { figure, findingText, percent, print, printJson } from './terminal.js';

const EXTENT_LABELS: Record<DryRun['extent'], string> = {
  exact: '',
  scaled: 'about ',
  sample: 'a sample, since the plan does not fix how many: ',
};

function dryRunText(run: DryRun, flags: Flag[]): string {
  const { plan, pacing, requests, inputTokens, outputTokens, warmUp, firstRequest } = run;
  const tokens = (total: number, way: string): string =>
    `${figure(total, 0)} ${way} (${figure(requests > 0 ? total / requests : null, 1)} a request)`;
  const lines = [
    labelled('Workload', run.workload.description),
    pacing && loadText({ plan, pacing, threads: 1 }),
    labelled(
      'Requests',
      `${EXTENT_LABELS[run.extent]}${figure(requests, 0)} in ${figure(run.conversations, 0)} conversation(s)`,
    ),
    labelled('Tokens', tokens(inputTokens, 'in'), tokens(outputTokens, 'out')),
    labelled('Longest', `${figure(run.longestTokens, 0)} tokens with its reply`),
    labelled('Cache hits', `${percent(run.expectedHitRate)} planned`),
    warmUp.requests > 0 &&
      labelled(
        'Warm-up',
        `${figure(warmUp.requests, 0)} more request(s)`,
        `${figure(warmUp.inputTokens, 0)} tokens in`,
      ),
    firstRequest && `\nFirst request, for ${figure(firstRequest.maxTokens, 0)} token(s):`,
    ...(firstRequest?.messages ?? []).map(
      ({ role, tokens, start }) => `  ${role.padEnd(10)}${figure(tokens, 0).padStart(7)}  ${JSON.stringify(start)}`,
    ),
    ' ',
    ...run.findings.map((finding) => findingText(finding, '', flags)),
    'Dry run: nothing was sent.',
  ];
  return lines.filter(Boolean).join('\n').replace('\n \n', '\n\n');
}

/** Prints what a command line would send. */
export async function showDryRun(
  options: Options,
  { values, flags }: Invocation,
  onPrompt: RunHooks['onPrompt'],
): Promise<number> {
  const { simulator: _settings, ...plan } = options;
  const run = await dryRun({ ...plan, onPrompt } as BenchmarkOptions);
  if (values.json) printJson(run);
  else print(dryRunText(run, flags));
  return EXIT.passed;
}
