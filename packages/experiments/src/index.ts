// What the other packages may use. `public.ts` is what users see.

export { type CsvCell, csvOf } from './csv.js';
export { figuresOf } from './figures.js';
export type { GpustackFigures, GpustackJobParameters } from './gpustack/results.js';
export { EXPERIMENT_FILE, type Experiment, type JobRecord, readExperiment } from './jobs.js';
export * from './public.js';
export type { SeriesOptions } from './run-series.js';
export type { SavedRun } from './saved-run.js';
export type { ProbeVerdict } from './search/results.js';
export { commandText } from './server-log.js';
export {
  aggregateSpecSweep,
  type SpecJobParameters,
  type SpecJobResult,
  type SpecSweepExperiment,
} from './spec-sweep/results.js';
export { labelOf } from './sweep/grid.js';
export { launchOf } from './sweep/server-command.js';
export { previewSweep } from './sweep/sweep.js';
