// What the other packages may use. `public.ts` is what users see.

export { cellsOf, headingsOf, notesOf, verdictText } from './experiments/comparison-words.js';
export { estimateText, gpustackLoadText } from './experiments/notes.js';
export { writeLmcacheResult } from './lmcache-result.js';
export * from './public.js';
export { writeRayResult } from './ray-result.js';
export { PLAIN_WORDING, type Wording } from './wording.js';
export { makeReport } from './write-report.js';
