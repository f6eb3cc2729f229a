import { leastOf, mostOf, sumOf } from '../basics.js';
import type { Finding, Milestones, Summary, Window } from '../metrics/summary-types.js';
import { MAX_ON_TIME_START_MS } from '../shard.js';
import { nameShards } from './shard-set.js';

/** How one shard went. Times count from the merged run's `startedAt`. */
export interface ShardReport {
  index: number;
  /** When it was told to begin its load, and when it did. */
  askedStartMs: number | undefined;
  loadStartMs: number | undefined;
  window: Window | null;
  ending: 'finished' | 'interrupted' | 'killed';
  /** Requests that its summary counts and its records lack. */
  lostRecords: number;
  /** Those that make it invalid, and those of events in its run. */
  faults: Finding[];
  events: Finding[];
}

const MAX_DISPLACED_SHARE = 0.01;
const MIN_SHARED_SHARE = 0.9;

const seconds = (ms: number): string => `${(ms / 1000).toFixed(1)} s`;
const named = (reports: ShardReport[]): string => nameShards(reports.map(({ index }) => index));
const windowsOf = (reports: ShardReport[]): Window[] => reports.flatMap(({ window }) => window ?? []);

export function reportOf(
  index: number,
  own: Summary,
  milestones: Milestones,
  shiftMs: number,
  records: number,
): ShardReport {
  const { plan, startedAt, window, requests, verdict } = own;
  const { closed, loadStartMs, findings = [] } = milestones;
  const ending = closed ? (closed.wasInterrupted ? 'interrupted' : 'finished') : 'killed';
  // At a low rate, no slot may fall to a shard.
  const hadNoShare = ending === 'finished' && requests.measured === 0 && requests.failed === 0;
  const isOwnFault = ({ code, invalidates }: Finding): boolean =>
    invalidates === true && code !== 'thread-died' && !(hadNoShare && code === 'nothing-measured');
  const hasLostThread = findings.some(({ code }) => code === 'thread-died');
  return {
    index,
    askedStartMs: plan.startAt === undefined ? undefined : Date.parse(plan.startAt) - Date.parse(startedAt) + shiftMs,
    loadStartMs: loadStartMs === undefined ? undefined : loadStartMs + shiftMs,
    window: window && { fromMs: window.fromMs + shiftMs, toMs: window.toMs + shiftMs },
    ending,
    lostRecords: closed && !hasLostThread ? Math.max(0, requests.sent - records) : 0,
    faults: verdict.findings.filter(isOwnFault),
    events: findings.filter(({ code }) => code !== 'late-start'),
  };
}

/** When all shards were measuring. It ends before it begins if they never were. */
function sharedWindowOf(reports: ShardReport[]): Window | undefined {
  const windows = windowsOf(reports);
  if (windows.length === 0) return undefined;
  return { fromMs: mostOf(windows.map(({ fromMs }) => fromMs)), toMs: leastOf(windows.map(({ toMs }) => toMs)) };
}

function lateStart(reports: ShardReport[]): Finding[] {
  const starts = reports.flatMap(({ loadStartMs }) => loadStartMs ?? []).sort((a, b) => a - b);
  const dueMs = leastOf([...starts, ...reports.flatMap(({ askedStartMs }) => askedStartMs ?? [])]);
  const late = reports.filter(({ loadStartMs = dueMs }) => loadStartMs - dueMs > MAX_ON_TIME_START_MS);
  if (late.length === 0) return [];
  // Shards that are all equally late still load the server together.
  const medianMs = starts[starts.length >> 1] as number;
  const displacedMs = sumOf(starts, (startMs) => Math.abs(startMs - medianMs));
  const measuredMs = windowsOf(reports).reduce((sum, { fromMs, toMs }) => sum + toMs - fromMs, 0);
  const invalidates = displacedMs > MAX_DISPLACED_SHARE * measuredMs;
  const effect = invalidates ? ', so some requests were measured under less than the full load' : '';
  const message = `${named(late)} began up to ${seconds(mostOf(starts) - dueMs)} late${effect}. Give every shard the same \`startAt\`, late enough for the slowest to be ready.`;
  return [{ code: 'late-start', message, ...(invalidates && { invalidates }) }];
}

function overlap(reports: ShardReport[], shared: Window | undefined): Finding[] {
  if (!shared) return [];
  const sharedMs = shared.toMs - shared.fromMs;
  const windows = windowsOf(reports);
  if (sharedMs <= 0) {
    const first = reports.find(({ window }) => window?.toMs === shared.toMs)?.index;
    const last = reports.find(({ window }) => window?.fromMs === shared.fromMs)?.index;
    const message = `Shard ${first} had stopped measuring before shard ${last} began, so there is no throughput. Give every shard the same \`startAt\`, check the clocks, or run longer.`;
    return [{ code: 'no-shared-window', message, invalidates: true }];
  }
  const wholeMs = mostOf(windows.map(({ toMs }) => toMs)) - leastOf(windows.map(({ fromMs }) => fromMs));
  const message = `All shards measured together for ${seconds(sharedMs)} of the ${seconds(wholeMs)} in which any did. Throughput covers that part. Latency covers every measured request, and some may have met less than the full load. Run longer, with \`load.durationSeconds\` and \`load.warmUp\` in seconds.`;
  return sharedMs < MIN_SHARED_SHARE * wholeMs ? [{ code: 'short-shared-window', message }] : [];
}

function cutShort(reports: ShardReport[]): Finding[] {
  const cases: [code: string, isSo: (report: ShardReport) => boolean, text: string][] = [
    [
      'shard-killed',
      ({ ending }) => ending === 'killed',
      'killed, or still running. The figures cover what had been saved, and the server met less than the full load after that.',
    ],
    [
      'shard-interrupted',
      ({ ending }) => ending === 'interrupted' && !wereAllInterrupted(reports),
      'interrupted while others went on, so the server met less than the full load after that.',
    ],
    [
      'shard-incomplete',
      ({ lostRecords }) => lostRecords > 0,
      'records.jsonl lacks requests that summary.json counts. Copy the folder again.',
    ],
  ];
  return cases.flatMap(([code, isSo, text]) => {
    const found = reports.filter(isSo);
    return found.length > 0 ? { code, message: `${named(found)}: ${text}`, invalidates: true } : [];
  });
}

/** One finding for each code: the shards that have it, and the words of the first. */
function gathered(
  reports: ShardReport[],
  key: 'faults' | 'events',
): { shards: string; first: number; finding: Finding }[] {
  const byCode = new Map<string, { indices: Set<number>; first: number; finding: Finding }>();
  for (const { index, [key]: findings } of reports) {
    for (const finding of findings) {
      byCode.getOrInsert(finding.code, { indices: new Set(), first: index, finding }).indices.add(index);
    }
  }
  return [...byCode.values()].map(({ indices, ...group }) => ({ ...group, shards: nameShards([...indices]) }));
}

export const wereAllInterrupted = (reports: ShardReport[]): boolean =>
  reports.every(({ ending }) => ending === 'interrupted');

/** What only the shards side by side can show. One overloaded client in a thousand would not move a merged median. */
export function judgeShards(reports: ShardReport[]): Pick<Milestones, 'window' | 'findings' | 'loadStartMs'> {
  const window = sharedWindowOf(reports);
  const invalid = gathered(reports, 'faults').map(
    ({ shards, first, finding }): Finding => ({
      code: 'invalid-shard',
      message: `${shards}: invalid through ${finding.code}. In shard ${first}: ${finding.message}`,
      invalidates: true,
    }),
  );
  const events = gathered(reports, 'events').map(({ shards, finding }) => ({
    ...finding,
    message: `${shards}: ${finding.message}`,
  }));
  const starts = reports.flatMap(({ loadStartMs }) => loadStartMs ?? []);
  return {
    window,
    loadStartMs: starts.length > 0 ? leastOf(starts) : undefined,
    findings: [...cutShort(reports), ...lateStart(reports), ...overlap(reports, window), ...invalid, ...events],
  };
}
