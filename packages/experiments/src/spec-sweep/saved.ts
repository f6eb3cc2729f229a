import { PlanError } from '../../../core/src/index.js';
import { readExperimentOfKind } from '../jobs.js';
import { aggregateSpecSweep, SPEC_SWEEP_KIND, type SpecJobResult, type SpecSweep } from './results.js';

/** Results that differ in one of these do not belong in one table. */
const SHARED_SETTINGS = [
  'targetModel',
  'simulated',
  'enableThinking',
  'maxNewTokens',
  'temperature',
  'topP',
  'topK',
  'numSamples',
  'minGenerationTurnsPerConfig',
];

/** Reads saved sweeps as one, such as a baseline and a mode that ran on different machines. */
export async function readSpecSweeps([first = '', ...others]: readonly string[]): Promise<SpecSweep> {
  const all = await readExperimentOfKind<SpecJobResult>(SPEC_SWEEP_KIND, first);
  const digests = all.settings.datasetDigests as Record<string, string>;
  for (const folder of others) {
    const { settings, jobs, status } = await readExperimentOfKind<SpecJobResult>(SPEC_SWEEP_KIND, folder);
    const differences = SHARED_SETTINGS.filter((name) => settings[name] !== all.settings[name]);
    for (const [name, digest] of Object.entries(settings.datasetDigests as Record<string, string>)) {
      digests[name] ??= digest;
      if (digests[name] !== digest) differences.push(`the text of ${name}`);
    }
    if (differences.length > 0) {
      throw new PlanError(`${folder} cannot share a table with ${first}: they differ in ${differences.join(', ')}.`);
    }
    if (jobs.some((job) => all.jobs.some(({ id, startedAt }) => id === job.id && startedAt === job.startedAt))) {
      throw new PlanError(`The jobs of ${folder} are given twice.`);
    }
    all.jobs.push(...jobs);
    if (status !== 'complete') all.status = status;
  }
  const rows = aggregateSpecSweep(all.jobs);
  if (others.length === 0) return { ...all, rows };
  const shared = Object.fromEntries(SHARED_SETTINGS.map((name) => [name, all.settings[name]]));
  return { ...all, settings: { ...shared, datasetDigests: digests }, inputDigests: digests, rows };
}
