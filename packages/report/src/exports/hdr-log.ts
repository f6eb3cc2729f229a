import { createRequire } from 'node:module';
import {
  Distribution,
  latenciesOf,
  type Metric,
  type Tick,
  type TurnRecord,
  visitRun,
} from '../../../core/src/index.js';
import type { ShownRun } from '../run/run.js';
import type { Write } from './csv.js';

const MAX_INTERVALS = 200;
const US_PER_MS = 1000;

/** The measured latencies as an HdrHistogram log: microseconds, a tag for each metric, by when their requests ended. */
export async function writeHdrLog({ summary, path }: ShownRun, write: Write): Promise<void> {
  const { HistogramLogWriter } = createRequire(import.meta.url)(
    'hdr-histogram-js',
  ) as typeof import('hdr-histogram-js');
  const intervalSeconds = Math.max(1, Math.ceil((summary.window?.toMs ?? 0) / 1000 / MAX_INTERVALS));
  const intervals: Map<Metric, Distribution>[] = [];
  function distributionAt(ms: number, metric: Metric): Distribution {
    const index = Math.max(0, Math.floor(ms / 1000 / intervalSeconds));
    intervals[index] ??= new Map();
    return intervals[index].getOrInsertComputed(metric, () => new Distribution());
  }
  function onRecord(record: TurnRecord): void {
    if (record.phase !== 'measured') return;
    for (const [metric, ms] of Object.entries(latenciesOf(record))) {
      if (ms !== null) distributionAt(record.endMs, metric as Metric).add(ms);
    }
  }
  function onTick({ atMs, gaps }: Tick): void {
    for (const saved of Object.values(gaps)) {
      for (const metric of ['chunkGap', 'itl'] as const) distributionAt(atMs, metric).merge(saved[metric]);
    }
  }
  await visitRun(path, { onRecord, onTick });

  let text = '';
  const log = new HistogramLogWriter((line) => {
    text += line.replaceAll(' ', '');
  });
  const startSeconds = (Date.parse(summary.startedAt) / 1000).toFixed(3);
  // Written here, since the library pads its numbers and leaves blank lines, which other readers refuse.
  await write(
    [
      '#[Histogram log format version 1.3]',
      '#Values are microseconds. Interval_Max is milliseconds.',
      `#[StartTime: ${startSeconds} (seconds since epoch), ${new Date(summary.startedAt).toISOString()}]`,
      `#[BaseTime: ${startSeconds} (seconds since epoch)]`,
      '"StartTimestamp","Interval_Length","Interval_Max","Interval_Compressed_Histogram"\n',
    ].join('\n'),
  );
  for (const [index, interval] of intervals.entries()) {
    for (const [metric, distribution] of interval ?? []) {
      if (distribution.count === 0) continue;
      const histogram = Object.assign(distribution.toHistogram(), { tag: metric });
      log.outputIntervalHistogram(histogram, index * intervalSeconds, (index + 1) * intervalSeconds, US_PER_MS);
    }
    await write(text);
    text = '';
  }
}
