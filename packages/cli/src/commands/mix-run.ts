import { isIPv6 } from 'node:net';
import { PlanError, type SentPrompt, type Summary, sumOf } from '../../../core/src/index.js';
import { type Invocation, UsageError } from '../command.js';
import { type Options, readPlanFile, valueAt, withDefaults, withFlags, withValue } from '../plan-options.js';
import type { PromptLog } from '../prompt-log.js';
import { runAndReport } from '../single-run.js';
import { figure, percent, table } from '../terminal.js';

const DEFAULT_DURATION_SECONDS = 600;

/** The options of the workload, by their names in SGLang's file. */
const OPTION_NAMES: Record<string, string> = {
  num_rounds: 'numRounds',
  num_clients: 'numClients',
  round_ratios: 'roundRatios',
  mean_new_tokens_per_round: 'meanNewTokensPerRound',
  mean_return_tokens_per_round: 'meanReturnTokensPerRound',
  mean_inter_round_interval: 'meanInterRoundInterval',
};

function planFromSglang(file: Options, path: string): Options {
  const missing = Object.keys(OPTION_NAMES).filter((key) => !(key in file));
  if (missing.length > 0) throw new PlanError(`${path} lacks ${missing.join(', ')}.`);
  return {
    workload: Object.fromEntries(Object.entries(file).map(([key, value]) => [OPTION_NAMES[key] ?? key, value])),
  };
}

/** Makes a message name the keys of SGLang's file, as the user wrote them. */
const inFileTerms = (message: string, file: Options, path: string): string =>
  message.replace(/`workload\.(\w+)(?:\.(\d+))?`/g, (quoted, option: string, entry?: string) => {
    const key = Object.keys(file).find((name) => (OPTION_NAMES[name] ?? name) === option);
    return key ? `${key}${entry ? `[${entry}]` : ''} in ${path}` : quoted;
  });

function withAddress(options: Options, { values }: Invocation): Options {
  if (values.host === undefined && values.port === undefined) return options;
  if ('base-url' in values) throw new UsageError('Give either --base-url, or --host and --port.');
  const { host = 'localhost', port = 30_000 } = values as { host?: string; port?: number };
  if (!Number.isInteger(port) || port < 1 || port > 65_535) throw new UsageError('--port: expected 1 to 65535');
  return withValue(options, 'endpoint.baseUrl', `${isIPv6(host) ? `[${host}]` : host}:${port}`);
}

function debugLogsOf({ values }: Invocation): PromptLog[] {
  const { 'log-level': level = 'info', 'debug-log-file': path = 'debug.log.jsonl' } = values;
  if (level !== 'info' && level !== 'debug') throw new UsageError('--log-level: expected info or debug');
  if (level === 'info') return [];
  function lineOf({ conversation, turn, turns, maxTokens, body }: SentPrompt): string {
    const { text, prompt, messages } = JSON.parse(body);
    const now = Date.now();
    const user = {
      user_id: conversation,
      current_round: turn,
      total_rounds: turns,
      prompt: text ?? prompt ?? messages,
    };
    return JSON.stringify({
      timestamp: new Date(now),
      user_data: { ...user, return_tokens: maxTokens, start: now / 1000 },
    });
  }
  return [{ path: String(path), flagName: 'debug-log-file', lineOf }];
}

function roundTable({ plan: { workload }, drawn, perTurn, requests }: Summary): string[] {
  if (workload.kind !== 'mix') return [];
  const totalWeight = sumOf(workload.roundRatios);
  const rows = workload.roundRatios.map((weight, round) => {
    const users = drawn.conversationsByTurns[round + 1] ?? 0;
    return [
      String(round + 1),
      figure(users, 0),
      percent(requests.conversations > 0 ? users / requests.conversations : null),
      percent(weight / totalWeight),
      figure(drawn.meanNewTokensByTurn[round], 1),
      figure(workload.meanNewTokensPerRound[round], 1),
      figure(perTurn.find(({ turn }) => turn === round + 1)?.tokens.meanOutput, 1),
      figure(workload.meanReturnTokensPerRound[round], 1),
    ];
  });
  const head = ['Round', 'users drawn', 'share', 'configured', 'new tokens', 'configured', 'returned', 'configured'];
  return [table([head, ...rows])];
}

export async function runMix(invocation: Invocation): Promise<number> {
  const { values, flags } = invocation;
  if ('dataset-path' in values) {
    throw new UsageError('--dataset-path: the mix generates its text and reads no dataset. Leave the flag out.');
  }
  const path = (values.config as string | undefined) ?? process.env.CONFIG_PATH;
  if (!path) throw new UsageError('Name the mix with --config FILE, or in CONFIG_PATH. bench-configs/mix.yaml is one.');
  const file = await readPlanFile(path, flags);
  const isPlan = 'workload' in file;
  const given = withAddress(withFlags(isPlan ? file : planFromSglang(file, path), invocation), invocation);
  const options = withDefaults(given, {
    'workload.kind': 'mix',
    'endpoint.baseUrl': 'http://localhost:30000',
    'endpoint.api': 'generate',
    'load.durationSeconds': valueAt(given, 'load.numSessions') === undefined ? DEFAULT_DURATION_SECONDS : undefined,
  });
  if (valueAt(options, 'workload.kind') !== 'mix') {
    throw new UsageError(`The workload of ${path} is not a mix. Run it with bench-cli direct --config.`);
  }
  try {
    return await runAndReport(options, invocation, { sections: roundTable, promptLogs: debugLogsOf(invocation) });
  } catch (error) {
    throw error instanceof PlanError && !isPlan ? new PlanError(inFileTerms(error.message, file, path)) : error;
  }
}
