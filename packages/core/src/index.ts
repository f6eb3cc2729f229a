// What the other packages may use. `public.ts` is what users see.

export { anyOf, pause } from './abort.js';
export * from './basics.js';
export { differencesOf } from './differences.js';
export { callServer, discoverServer } from './endpoints/discovery.js';
export { errorMessageIn, networkFailure, statusFailure } from './endpoints/failures.js';
export { type HttpRequest, type HttpResponse, httpStream, httpText } from './endpoints/http.js';
export { type Route, routeTo } from './endpoints/route.js';
export { parseUrl, type Target, targetOf } from './endpoints/target.js';
export { Distribution, hasTooFewSamples, roundIfKnown, roundToMicrosecond } from './metrics/distribution.js';
export { Ledger } from './metrics/ledger.js';
export { meetsSlo, type Slo } from './metrics/record.js';
export { FORMAT_VERSION, type Manifest } from './metrics/summary-types.js';
export type { Tick } from './metrics/tick.js';
export { METRICS, type Metric } from './metrics/totals.js';
export { verdictClaim } from './metrics/verdict.js';
export { checkOptions } from './plan/check.js';
export { abortSignal, count, outputFolder, positiveSeconds, seconds, share, workerCount } from './plan/fields.js';
export { endpointSchema, parsePlan, tlsFields } from './plan/plan.js';
export { printable, REDACTED, scrubberFor } from './plan/secrets.js';
export { readSettingsFile } from './plan/settings-file.js';
export * from './public.js';
export { randomFor } from './random.js';
export type { RunHooks } from './run/hooks.js';
export { type PreparedRun, prepareRun } from './run/prepare.js';
export { DEFAULT_GAMMA_SHAPE } from './runners/arrivals.js';
export { SAMPLE_INTERVAL_MS, SampleTotals, type ServerMetrics, type ServerSample } from './server-metrics/sample.js';
export type { Shard } from './shard.js';
export { cannotWrite, RUN_FILES, replaceFile, toJsonFile } from './store/files.js';
export { LineFile } from './store/line-file.js';
export {
  isRunFolder,
  newerFormatProblem,
  readJsonLines,
  readManifest,
  runFolderOf,
  visitRun,
} from './store/run-reader.js';
export type { Samples } from './workloads/dataset/source.js';

/** Loaded when asked for, since the file readers would slow the start of every command. */
export const datasetTools = (): Promise<typeof import('./workloads/dataset/source.js')> =>
  import('./workloads/dataset/source.js');
