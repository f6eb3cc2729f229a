export type { GpustackFigures, GpustackJobParameters, GpustackResult } from './gpustack/results.js';
export type { Experiment, Job, JobProgress, JobRecord, NextJob, RunJobsOptions } from './jobs.js';
export { ExperimentFileError, FatalJobError, readExperiment, runJobs } from './jobs.js';
