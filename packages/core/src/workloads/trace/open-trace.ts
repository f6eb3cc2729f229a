import { basename } from 'node:path';
import { setImmediate as nextLoopTurn } from 'node:timers/promises';
import type { Conversation, Words } from '../../conversation.js';
import { PlanError } from '../../errors.js';
import { inspectFile } from '../../files/input-file.js';
import { readRows } from '../../files/read-rows.js';
import type { Finding } from '../../metrics/summary-types.js';
import { printable } from '../../plan/secrets.js';
import { type Shard, UNSPLIT } from '../../shard.js';
import { chainHash, IdealCache } from '../ideal-cache.js';
import { lookAlikes } from '../look-alike.js';
import { ShapeTally } from '../shape-tally.js';
import type { Workload, WorkloadContext } from '../workload.js';
import type { TracePlan } from './options.js';
import { SortedTrace } from './sorted-trace.js';
import { TRACE_LAYOUT, type TraceRow, TraceRowReader } from './trace-rows.js';

const MAX_PACKED_BYTES = 2 ** 30;
const LOOK_ALIKE_SAMPLES = 256;
const ROWS_BETWEEN_PAUSES = 65_536;

interface LoadedTrace {
  rows: SortedTrace;
  blockTokens: number;
  /** Of all rows, those left out included. The window is measured from here. */
  originMicros: number;
  keptRows: number;
  emptyRows: number;
  longRows: number;
}

/** Reads every row, whatever the run will use, since the earliest may be the file's last. */
async function loadTrace(options: TracePlan, signal: AbortSignal | undefined): Promise<LoadedTrace> {
  const { trace: path, maxContextTokens = Number.POSITIVE_INFINITY } = options;
  const reader = new TraceRowReader(options);
  const rows = new SortedTrace();
  const counts = { originMicros: Number.POSITIVE_INFINITY, keptRows: 0, emptyRows: 0, longRows: 0 };
  for await (const batch of readRows(await inspectFile(path), TRACE_LAYOUT, reader.rowOf, { signal })) {
    for (const row of batch.rows) {
      counts.originMicros = Math.min(counts.originMicros, row.timeMicros);
      if (row.inputTokens === 0 || row.outputTokens === 0) counts.emptyRows++;
      else if (row.inputTokens + row.outputTokens > maxContextTokens) counts.longRows++;
      else {
        counts.keptRows++;
        rows.add(row);
      }
    }
    if (rows.packedBytes > MAX_PACKED_BYTES) {
      throw new PlanError(`${path} is over the limit of 1 GiB in memory, after ${counts.keptRows} rows. Split it.`);
    }
  }
  return { rows, blockTokens: reader.blockTokens, ...counts };
}

/** The tokens in a row's leading blocks that were sent before, behind the same blocks. */
function cachedTokensOf({ inputTokens, blockIds }: TraceRow, blockTokens: number, cache: IdealCache): number {
  let hash = 0;
  let cached = 0;
  for (let at = 0; at < blockIds.length; at++) {
    const id = blockIds[at] as number;
    hash = chainHash(chainHash(hash, id | 0), (id / 2 ** 32) | 0);
    if (cache.touch(hash) && cached === at) cached++;
  }
  return Math.min(inputTokens, cached * blockTokens);
}

/** `toFixed`, since V8 caches the plain text of numbers in the old generation, where millions of them pile up. */
function textOf({ inputTokens, blockIds }: TraceRow, index: number, blockTokens: number): Words[] {
  const parts = blockIds.map((id, at) => ({
    key: `block${id.toFixed(0)}`,
    tokens: Math.min(blockTokens, inputTokens - at * blockTokens),
  }));
  const ownTokens = inputTokens - blockIds.length * blockTokens;
  return ownTokens > 0 ? [...parts, { key: `main${index.toFixed(0)}`, tokens: ownTokens }] : parts;
}

function findingsOf({ emptyRows, longRows }: LoadedTrace): Finding[] {
  const leftOut = [
    emptyRows > 0 && `${emptyRows} row(s) with no input or no output tokens`,
    longRows > 0 && `${longRows} row(s) longer than \`workload.maxContextTokens\``,
  ].filter(Boolean);
  if (leftOut.length === 0) return [];
  return [{ code: 'trace-left-out', message: `Left out of the whole trace: ${leftOut.join('; ')}.` }];
}

function nothingToSend({ trace }: TracePlan, loaded: LoadedTrace): PlanError {
  const { rows, keptRows, originMicros } = loaded;
  if (keptRows === 0) return new PlanError(`No row of ${trace} can be sent. ${findingsOf(loaded)[0]?.message}`);
  const lastSecond = (rows.lastMicros - originMicros) / 1e6;
  return new PlanError(
    `No row of ${trace} lies between \`workload.fromSeconds\` and \`workload.toSeconds\`. Its last is at ${lastSecond} s.`,
  );
}

export async function openTrace(options: TracePlan, { load, signal }: WorkloadContext): Promise<Workload> {
  const { speed, fromSeconds, toSeconds = Number.POSITIVE_INFINITY } = options;
  if (toSeconds <= fromSeconds) throw new PlanError('`workload.toSeconds` must be later than `workload.fromSeconds`.');
  const isTimed = load.concurrency === undefined && load.requestRate === undefined;
  if (!isTimed && speed !== 1) {
    throw new PlanError(
      "`workload.speed` scales the trace's own times, which `load.concurrency` or `load.requestRate` replaces.",
    );
  }
  const loaded = await loadTrace(options, signal);
  const { blockTokens, originMicros } = loaded;
  const at = (seconds: number): number => originMicros + Math.round(seconds * 1e6);
  const rowsInWindow = loaded.rows.window(at(fromSeconds), at(toSeconds));
  const [firstRow] = rowsInWindow();
  if (!firstRow) throw nothingToSend(options, loaded);
  const dueMsOf = ({ timeMicros }: TraceRow): number => (timeMicros - firstRow.timeMicros) / 1000 / speed;

  const cache = new IdealCache();
  const tally = new ShapeTally();
  const endMs = 1000 * ((isTimed && load.durationSeconds) || Number.POSITIVE_INFINITY);
  let cachedTokens = 0;
  let lastRow = firstRow;
  for (const row of rowsInWindow()) {
    const index = tally.requests;
    if (index === load.numSessions || dueMsOf(row) >= endMs) break;
    cachedTokens += cachedTokensOf(row, blockTokens, cache);
    tally.addRequest(row.inputTokens, row.outputTokens, true);
    lastRow = row;
    if (index % ROWS_BETWEEN_PAUSES === 0) await nextLoopTurn().then(() => signal?.throwIfAborted());
  }
  const { requests, inputTokens, outputTokens, shape } = tally;

  function* conversations(shard: Shard, total = requests): Generator<Conversation> {
    const sent = new IdealCache();
    let index = 0;
    for (const row of rowsInWindow()) {
      const cached = cachedTokensOf(row, blockTokens, sent);
      if (index % shard.count === shard.index) {
        const turn = { text: textOf(row, index, blockTokens), maxTokens: row.outputTokens, dueMs: dueMsOf(row) };
        yield { turns: [turn], cachedTokens: cached };
      }
      if (++index === total) return;
    }
  }

  // Copies: if the first conversations live on, V8 makes all later ones in the old generation, where they pile up.
  const samples = Array.from(conversations(UNSPLIT, Math.min(requests, LOOK_ALIKE_SAMPLES)), (sample) =>
    structuredClone(sample),
  );
  const findings = findingsOf(loaded);
  if (requests < (load.numSessions ?? 0) && !load.durationSeconds) {
    const message = `The trace has ${requests} requests, fewer than \`load.numSessions\`. A trace is replayed once.`;
    findings.push({ code: 'trace-ended', message });
  }
  const traceSeconds = (lastRow.timeMicros - firstRow.timeMicros) / 1e6;
  const expectedHitRate = cachedTokens / inputTokens;
  const pace = isTimed ? `at speed ${speed}` : 'without its timestamps';
  return {
    resolved: options,
    count: requests,
    conversations,
    spare: lookAlikes(samples, () => 0),
    pacing: { kind: 'timed' },
    defaultWarmUp: 0,
    shape: { ...shape, meanRequestsPerSecond: requests / Math.max(1, traceSeconds / speed) },
    description:
      `${requests} request(s) over ${Number(traceSeconds.toFixed(1))} s of ${printable(basename(options.trace))}, ${pace}, ` +
      `averaging ${Math.round(shape.meanInputTokens)} tokens in and ${Math.round(shape.meanOutputTokens)} out`,
    facts: { requests, traceSeconds, inputTokens, outputTokens, expectedHitRate, rowsOutOfOrder: loaded.rows.lateRows },
    findings,
  };
}
