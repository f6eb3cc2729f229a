export {
  type ComparedPoint,
  type CompareOptions,
  type Comparison,
  type ComparisonRow,
  compare,
} from './compare/compare.js';
export type { FigureName } from './figures.js';
export type { GpustackOptions, GpustackProgress } from './gpustack/options.js';
export type { GpustackPlan } from './gpustack/plan.js';
export type { GpustackResult } from './gpustack/results.js';
export { type GpustackExperiment, planGpustack, runGpustack } from './gpustack/run.js';
export { type Probe, readSearch, type Search } from './search/results.js';
export { runSearch, type SearchOptions } from './search/search.js';
export { specSweepCsv } from './spec-sweep/csv.js';
export type { SpecSweepOptions, SpecSweepProgress } from './spec-sweep/options.js';
export type { SpecSweep, SpecSweepRow } from './spec-sweep/results.js';
export { planSpecSweep, runSpecSweep, type SpecSweepDryRun } from './spec-sweep/run.js';
export { readSpecSweeps } from './spec-sweep/saved.js';
export type { Estimate } from './statistics.js';
export { readSweep, type Sweep, type SweepCurve, type SweepPoint } from './sweep/results.js';
export { runSweep, type SweepOptions } from './sweep/sweep.js';
