import { latenciesOf, meetsSlo, roundIfKnown, type TurnRecord, visitRun } from '../../../core/src/index.js';
import { type CsvCell, csvOf } from '../../../experiments/src/index.js';
import type { ShownRun } from '../run/run.js';

export type Write = (text: string) => Promise<void>;

type Request = TurnRecord & { latency: ReturnType<typeof latenciesOf>; run: ShownRun };

const REQUEST_COLUMNS: Record<string, (request: Request) => CsvCell> = {
  run: ({ run }) => run.name,
  session_id: ({ sessionId }) => sessionId,
  conversation: ({ conversation }) => conversation,
  turn: ({ turn }) => turn + 1,
  phase: ({ phase }) => phase,
  outcome: ({ outcome }) => outcome.kind,
  due_ms: ({ dueMs }) => roundIfKnown(dueMs),
  sent_ms: ({ sentMs }) => roundIfKnown(sentMs),
  end_ms: ({ endMs }) => roundIfKnown(endMs),
  lag_ms: ({ lagMs }) => roundIfKnown(lagMs),
  ttft_ms: ({ latency }) => roundIfKnown(latency.ttft),
  ttft_from_due_ms: ({ latency }) => roundIfKnown(latency.ttftFromDue),
  first_answer_ms: ({ latency }) => roundIfKnown(latency.firstAnswer),
  first_chunk_ms: ({ latency }) => roundIfKnown(latency.firstChunk),
  tpot_ms: ({ latency }) => roundIfKnown(latency.tpot),
  e2e_ms: ({ latency }) => roundIfKnown(latency.e2e),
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

export const snakeCase = (name: string): string => name.replace(/[A-Z]/g, (letter) => `_${letter.toLowerCase()}`);
