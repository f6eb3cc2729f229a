import { stringify } from 'csv-stringify/sync';
import { latenciesOf, meetsSlo, type TurnRecord, visitRun } from '../../../core/src/index.js';
import type { ShownRun } from '../run/run.js';

export type Write = (text: string) => Promise<void>;
export type CsvCell = string | number | boolean | null | undefined;

/** A leading apostrophe keeps a spreadsheet from running text as a formula. */
const CSV_OPTIONS = { escape_formulas: true, cast: { boolean: String } };

export const csvOf = (rows: CsvCell[][]): string => stringify(rows, CSV_OPTIONS);

const toMicrosecond = (ms: number | null): number | null => (ms === null ? null : Math.round(ms * 1000) / 1000);

type Request = TurnRecord & { latency: ReturnType<typeof latenciesOf>; run: ShownRun };

const REQUEST_COLUMNS: Record<string, (request: Request) => CsvCell> = {
  run: ({ run }) => run.name,
  session_id: ({ sessionId }) => sessionId,
  conversation: ({ conversation }) => conversation,
  turn: ({ turn }) => turn + 1,
  phase: ({ phase }) => phase,
  outcome: ({ outcome }) => outcome.kind,
  due_ms: ({ dueMs }) => toMicrosecond(dueMs),
  sent_ms: ({ sentMs }) => toMicrosecond(sentMs),
  end_ms: ({ endMs }) => toMicrosecond(endMs),
  lag_ms: ({ lagMs }) => toMicrosecond(lagMs),
  ttft_ms: ({ latency }) => toMicrosecond(latency.ttft),
  ttft_from_due_ms: ({ latency }) => toMicrosecond(latency.ttftFromDue),
  first_answer_ms: ({ latency }) => toMicrosecond(latency.firstAnswer),
  first_chunk_ms: ({ latency }) => toMicrosecond(latency.firstChunk),
  tpot_ms: ({ latency }) => toMicrosecond(latency.tpot),
  e2e_ms: ({ latency }) => toMicrosecond(latency.e2e),
  input_tokens: ({ inputTokens }) => inputTokens,
  cached_tokens: ({ cachedTokens }) => cachedTokens,
  output_tokens: ({ outputTokens }) => outputTokens,
  reasoning_tokens: ({ reasoningTokens }) => reasoningTokens,
  tokens_estimated: ({ estimated }) => estimated,
  frames: ({ frames }) => frames,
  met_slo: (request) => request.run.summary.plan.slo && meetsSlo(request, request.run.summary.plan.slo),
  finish_reason: ({ finishReason }) => finishReason,
  failure_reason: ({ outcome }) => (outcome.kind === 'failed' ? outcome.reason : null),
  failure_message: ({ outcome }) => (outcome.kind === 'failed' ? outcome.message : null),
};

/** A row for each request of any phase, written as the records are read. */
export async function writeRequestsCsv(runs: ShownRun[], write: Write): Promise<void> {
  const columns = Object.values(REQUEST_COLUMNS);
  const rows: CsvCell[][] = [Object.keys(REQUEST_COLUMNS)];
  const flush = (): Promise<void> => write(csvOf(rows.splice(0)));
  for (const run of runs) {
    const onRecord = (record: TurnRecord): void => {
      const request = Object.assign(record, { latency: latenciesOf(record), run });
      rows.push(columns.map((read) => read(request)));
    };
    await visitRun(run.path, { onRecord, onChunk: flush });
  }
  await flush();
}
