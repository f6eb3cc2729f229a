import { percent, type Summary } from '../../../core/src/index.js';
import { figuresOf, type Search, type Sweep, type SweepPoint } from '../../../experiments/src/index.js';
import { type Block, type Cell, chartsBlock, joined, type Page, present, type Section } from '../page/page.js';
import { loadText, sloText, timeText } from '../run/run-page.js';
import { nameWithin, runsOf, type Subject } from '../subjects.js';
import type { Wording } from '../wording.js';
import { type Curve, curveCharts, type LoadPoint } from './curves.js';
import { counted, estimateText, groupedNotes, outcomeCell, UNFINISHED } from './notes.js';

type Swept = Subject<'sweep' | 'search'>;
type Verdict = Block & { kind: 'verdict' };

const [USERS, RATE] = ['Concurrency (users)', 'Offered load (requests/s)'];
const LOAD_LABELS: Record<string, string> = {
  'load.concurrency': USERS,
  'load.requestRate': RATE,
  'workload.speed': 'Replay speed (×)',
};
const LIMITS: Record<NonNullable<Search['limitedBy']>, string> = {
  'slo-missed': 'the SLO was missed',
  'queue-grew': 'the queue kept growing',
  'requests-failed': 'requests failed',
  'client-limited': 'the client could not keep up, so the server may take more',
  'slo-unproven': 'buffered replies hid the TPOT, so the server may take more',
  'max-load': 'no higher load was allowed',
};
const FIGURE_HEAD = [
  'Requests/s',
  'Output (tokens/s)',
  'TTFT p50 (ms)',
  'TTFT p99 (ms)',
  'TPOT p50 (ms)',
  'TPOT p99 (ms)',
  'E2E p99 (ms)',
  'Errors',
  'Within SLO',
];

const short = (load: number): string => String(Number(load.toPrecision(6)));

function figureCells(figures: SweepPoint['figures']): Cell[] {
  const names = [
    'requestsPerSecond',
    'outputTokensPerSecond',
    'ttft.p50',
    'ttft.p99',
    'tpot.p50',
    'tpot.p99',
    'e2e.p99',
  ] as const;
  return [
    ...names.map((name) => estimateText(figures[name])),
    percent(figures.errorRate?.mean),
    percent(figures.sloAttainment?.mean),
  ];
}

function sweepCurves({ points, curves, loadAxis }: Sweep): Curve[] {
  const slo = points.flatMap(({ runs }) => runs)[0]?.summary.plan.slo;
  const pointOf = ({ label, values, figures, isKnee, isValid }: SweepPoint): LoadPoint => {
    const load = loadAxis ? Number(values[loadAxis]) : null;
    const text = load === null ? label : short(load);
    const mark = isKnee ? 'ring' : isValid ? undefined : 'cross';
    return { load, figures, name: label, label: isKnee ? `knee: ${text}` : text, mark };
  };
  if (!loadAxis) return [{ name: '', isJoined: false, loadLabel: null, slo, points: points.map(pointOf) }];
  return curves.map(({ label, pointIndexes }) => ({
    name: label,
    isJoined: true,
    loadLabel: LOAD_LABELS[loadAxis] ?? loadAxis,
    slo,
    points: pointIndexes.map((index) => pointOf(points[index] as SweepPoint)),
  }));
}

function searchCurve({ probes, bracket, over, slo }: Search): Curve {
  const loads = [...new Set(probes.map(({ load }) => load))].sort((a, b) => a - b);
  const points = loads.map((load): LoadPoint => {
    const atLoad = probes.filter((probe) => probe.load === load);
    const miss = atLoad.find(({ verdict }) => verdict !== 'met');
    // Two probes of one load make no useful interval.
    const { summary } = miss ?? (atLoad.at(-1) as Search['probes'][number]);
    return {
      load,
      figures: figuresOf([summary]),
      name: `load ${short(load)}, ${miss?.verdict ?? 'met'}`,
      label: load === bracket.met ? `highest: ${short(load)}` : short(load),
      mark: load === bracket.met ? 'ring' : miss && 'cross',
    };
  });
  return { name: '', isJoined: true, loadLabel: over === 'rate' ? RATE : USERS, slo, points };
}

function sweepVerdict({ points, curves, outcome, status }: Sweep, wording: Wording): Verdict {
  const countOf = (wanted: SweepPoint['outcome']): number => points.filter((point) => point.outcome === wanted).length;
  const counts = joined(
    countOf('passed') && `${countOf('passed')} passed`,
    countOf('slo-missed') && `${countOf('slo-missed')} missed the SLO`,
    countOf('invalid') && `${countOf('invalid')} invalid`,
    countOf('failed') && `${countOf('failed')} failed`,
    countOf('pending') && `${countOf('pending')} not finished`,
  );
  const knees = points.filter(({ isKnee }) => isKnee).map(({ label }) => label);
  const outside = curves.flatMap(({ label, knee }) =>
    knee === 'above' || knee === 'below'
      ? {
          about: label,
          key: knee,
          message: `The knee is at or ${knee} the ${knee === 'above' ? 'highest' : 'lowest'} load tried.`,
        }
      : [],
  );
  const notes = points.flatMap(({ label, errors, findings }) => [
    ...errors.map((message) => ({ about: label, message: wording.finding(message) })),
    ...findings.map(({ code, message }) => ({ about: label, key: code, message: wording.finding(message) })),
  ]);
  const kneeText = knees.length > 0 && knees.length <= 3 && `The knee is at ${knees.join(' and at ')}.`;
  return {
    kind: 'verdict',
    tone: outcome === 'passed' ? 'good' : outcome === 'failed' || outcome === 'invalid' ? 'bad' : 'warn',
    headline: present([`${counted(points.length, 'point')}: ${counts}.`, kneeText, UNFINISHED[status]]).join(' '),
    notes: [
      ...groupedNotes(outside, curves.length),
      ...groupedNotes(notes, points.filter(({ runs }) => runs.length > 0).length),
    ],
  };
}

function searchVerdict(search: Search, wording: Wording): Verdict {
  const { bracket, limitedBy, outcome, probes } = search;
  const withUnit = (load: number): string => `${short(load)} ${search.over === 'rate' ? 'requests/s' : 'users'}`;
  const where = bracket.missed === null ? 'Above it' : `At ${withUnit(bracket.missed)}`;
  const findings = probes.flatMap(({ load, summary }) =>
    summary.verdict.findings.map(({ code, message }) => ({
      about: withUnit(load),
      key: code,
      message: wording.finding(message),
    })),
  );
  return {
    kind: 'verdict',
    tone: outcome === 'passed' ? 'good' : outcome === 'interrupted' ? 'warn' : 'bad',
    headline: present([
      bracket.met === null ? 'No load met the SLO.' : `The highest load that met the SLO is ${withUnit(bracket.met)}.`,
      limitedBy && `${where}, ${LIMITS[limitedBy]}.`,
      UNFINISHED[search.status],
    ]).join(' '),
    notes: present([
      search.error,
      bracket.met !== null && !search.isConfirmed && 'No second probe confirmed that load.',
      bracket.met !== null && bracket.missed !== null && !search.isNarrow && 'The bracket is wider than was asked.',
      ...groupedNotes(findings, new Set(probes.map(({ load }) => load)).size),
    ]),
  };
}

function tableOf(subject: Swept): Block {
  if (subject.kind === 'search') {
    const { probes, over } = subject.search;
    const rows = probes.map(({ load, verdict, stoppedEarly, summary }) => [
      short(load),
      outcomeCell(stoppedEarly ? `${verdict}, cut short` : verdict),
      ...figureCells(figuresOf([summary])),
    ]);
    const head = [over === 'rate' ? RATE : USERS, 'Outcome', ...FIGURE_HEAD];
    return {
      kind: 'table',
      head,
      rows,
      textColumns: 2,
      caption: 'Probes in the order in which they ran. The requests that one leaves unfinished count as errors.',
    };
  }
  const { points, repeats } = subject.sweep;
  const rows = points.map(({ label, isKnee, outcome, figures }) => [
    isKnee ? `${label} (knee)` : label,
    outcomeCell(outcome),
    ...figureCells(figures),
  ]);
  const caption =
    repeats > 1
      ? `Means over ${repeats} repeats, ± their 95% confidence interval.`
      : 'One run for each point, so there are no intervals.';
  return { kind: 'table', head: ['Point', 'Outcome', ...FIGURE_HEAD], rows, textColumns: 2, caption };
}

function subtitleOf(summaries: Summary[]): string {
  const [first] = summaries;
  if (!first) return 'No run has finished.';
  const isOneWorkload = summaries.every(({ workload }) => workload.description === first.workload.description);
  const isOneLoad = summaries.every((summary) => loadText(summary) === loadText(first));
  const slo = first.plan.slo && `SLO: ${sloText(first.plan.slo)} for ${percent(first.plan.sloAttainment)} of requests`;
  return present([
    isOneWorkload && first.workload.description,
    isOneLoad && loadText(first),
    slo,
    timeText(first.startedAt),
  ]).join(' · ');
}

/** Sweeps and searches, on shared charts. */
export function sweepPage(subjects: Swept[], comparisons: Section[], wording: Wording): Page {
  const summaries = subjects.flatMap(runsOf).map(({ summary }) => summary);
  const models = [...new Set(summaries.flatMap(({ plan }) => plan.endpoint.model ?? []))].join(', ');
  const curves = subjects.flatMap((subject) =>
    (subject.kind === 'sweep' ? sweepCurves(subject.sweep) : [searchCurve(subject.search)]).map((curve) => ({
      ...curve,
      name: nameWithin(subjects, subject, curve.name),
    })),
  );
  const verdicts = subjects.map((subject) => {
    const verdict =
      subject.kind === 'sweep' ? sweepVerdict(subject.sweep, wording) : searchVerdict(subject.search, wording);
    return subjects.length > 1 ? { ...verdict, headline: `${subject.name}: ${verdict.headline}` } : verdict;
  });
  const has = (kind: Swept['kind']): boolean => subjects.some((subject) => subject.kind === kind);
  const key = present([
    'A label gives the load or settings of its point, where there is room.',
    has('sweep') &&
      'Whiskers are 95% confidence intervals over repeats. A ring is the knee, past which load buys more delay than throughput. A cross is an invalid point.',
    has('search') && 'In a search, a ring is the highest load that met the SLO, and a cross one that did not.',
  ]).join(' ');
  const charts = chartsBlock(curveCharts(curves));
  const what =
    subjects.length > 1 ? subjects.map(({ name }) => name).join(' against ') : has('sweep') ? 'sweep' : 'SLO search';
  return {
    title: joined(models, what),
    subtitle: subtitleOf(summaries),
    sections: [
      { blocks: verdicts },
      { heading: 'Latency and throughput', blocks: [charts && { ...charts, key }] },
      ...comparisons,
      ...subjects.map((subject) => ({
        heading: nameWithin(
          subjects,
          subject,
          subjects.length === 1 && (subject.kind === 'sweep' ? 'Points' : 'Probes'),
        ),
        blocks: [tableOf(subject)],
      })),
    ],
  };
}
