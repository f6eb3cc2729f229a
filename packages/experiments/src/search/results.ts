import { z } from 'zod';
import type { Outcome, Slo } from '../../../core/src/index.js';
import { type Experiment, readExperimentOfKind } from '../jobs.js';
import { checkSaved, type SavedRun, savedRunSchema } from '../saved-run.js';
import { bracketOf, isNarrow, type SearchRange } from './bracket.js';

const VERDICTS = ['met', 'slo-missed', 'queue-grew', 'requests-failed', 'client-limited', 'slo-unproven'] as const;
export type ProbeVerdict = (typeof VERDICTS)[number];

/** What one load did to the server. */
export interface Reading {
  /** Requests a second, or users. */
  load: number;
  verdict: ProbeVerdict;
  stoppedEarly: boolean;
  /** It missed by more than one hiccup could explain. */
  isClearMiss: boolean;
  /** For each limit of the SLO, the latency that the chosen share of requests met, over that limit. */
  pressure: Partial<Record<keyof Slo, number>>;
  /** The load that an overloaded server seems able to take. */
  ceiling: number | null;
  /** The median, from due to end. */
  requestSeconds: number | null;
  /** No two requests overlapped, so a lighter load would fare no better. */
  wasIdle: boolean;
}

export type Probe = Reading & SavedRun;

export interface Search {
  kind: 'search';
  status: Experiment['status'];
  /** `slo-missed`: no load met the SLO. `invalid`: the client was the limit, replies were buffered, or the probes ran out. */
  outcome: Outcome;
  seed: number;
  over: SearchRange['over'];
  slo: Slo;
  sloAttainment: number;
  /** The highest load that met the SLO, and the lowest above it that did not. */
  bracket: { met: number | null; missed: number | null };
  /** `bracket.met` met the SLO in two probes. */
  isConfirmed: boolean;
  /** The bracket is as narrow as was asked. */
  isNarrow: boolean;
  /** What went wrong at `bracket.missed`, or `max-load` if the highest load allowed met the SLO. */
  limitedBy: Exclude<ProbeVerdict, 'met'> | 'max-load' | null;
  /** In the order in which they ran. */
  probes: Probe[];
  /** Why the search could not go on. */
  error: string | null;
}

const savedSchema = z.object({
  settings: z.object({
    seed: z.int(),
    over: z.enum(['rate', 'concurrency']),
    precision: z.number(),
    maxLoad: z.number(),
    plan: z.object({ slo: z.record(z.string(), z.number()), sloAttainment: z.number() }),
  }),
  jobs: z.array(
    z.object({ result: savedRunSchema.extend({ load: z.number(), verdict: z.enum(VERDICTS) }).optional() }),
  ),
});

function outcomeOf(search: Omit<Search, 'outcome'>): Outcome {
  const { status, bracket, limitedBy } = search;
  if (status !== 'complete') return status === 'stopped' ? 'failed' : 'interrupted';
  if (limitedBy === 'client-limited' || limitedBy === 'slo-unproven') return 'invalid';
  if (bracket.met === null) return limitedBy === 'requests-failed' ? 'failed' : 'slo-missed';
  return search.isConfirmed && (search.isNarrow || limitedBy === 'max-load') ? 'passed' : 'invalid';
}

/** The answer of a search, from `experiment.json` alone. */
export function analyzeSearch(experiment: Experiment<Probe>): Search {
  const { seed, plan, ...range } = checkSaved(savedSchema, experiment).settings;
  const probes = experiment.jobs.flatMap((job) => (job.status === 'finished' ? job.result : []));
  const { met, missed, isConfirmed } = bracketOf(probes);
  const atMax = met && met.load >= range.maxLoad ? 'max-load' : null;
  const search: Omit<Search, 'outcome'> = {
    kind: 'search',
    status: experiment.status,
    seed,
    over: range.over,
    ...plan,
    bracket: { met: met?.load ?? null, missed: missed?.load ?? null },
    isConfirmed,
    isNarrow: met !== undefined && missed !== undefined && isNarrow(met.load, missed.load, range),
    limitedBy: missed && missed.verdict !== 'met' ? missed.verdict : atMax,
    probes,
    error: experiment.jobs.find((job) => job.status === 'failed')?.error ?? null,
  };
  return { ...search, outcome: outcomeOf(search) };
}

/** Reads a saved search, finished or not, from its folder or its `experiment.json`. */
export const readSearch = async (path: string): Promise<Search> =>
  analyzeSearch(await readExperimentOfKind('search', path));
