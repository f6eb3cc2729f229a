// What the other packages may use. `public.ts` is what users see.
export { callServer } from './endpoints/discovery.js';
export { errorMessageIn, networkFailure, parseJson, statusFailure } from './endpoints/failures.js';
export { type HttpRequest, type HttpResponse, httpStream, httpText } from './endpoints/http.js';
export { type Route, routeTo } from './endpoints/route.js';
export { parseUrl, type Target, targetOf } from './endpoints/target.js';
export { messageOf } from './errors.js';
export { checkOptions } from './plan/check.js';
export { endpointSchema, parsePlan, tlsFields } from './plan/plan.js';
export { printable, scrubberFor } from './plan/secrets.js';
export { readSettingsFile } from './plan/settings-file.js';
export * from './public.js';
export { randomFor } from './random.js';
export { DATASET_NAMES } from './workloads/dataset/named-sets.js';
export { loadSamples, type Samples } from './workloads/dataset/source.js';
