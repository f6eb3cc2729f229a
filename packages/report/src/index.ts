// What the other packages may use. `public.ts` is what users see.

export { cellsOf, headingsOf, notesOf, verdictText } from './experiments/comparison-words.js';
export { estimateText, gpustackLoadText } from './experiments/notes.js';
export { writeRayResult } from './ray-result.js';
export { PLAIN_WORDING, type Wording } from './wording.js';

// These two are loaded on use: they bring in every experiment and every page, which takes 50 ms.

export const writeLmcacheResult: typeof import('./lmcache-result.js').writeLmcacheResult = async (...given) =>
  (await import('./lmcache-result.js')).writeLmcacheResult(...given);

export const makeReport: typeof import('./write-report.js').makeReport = async (...given) =>
  (await import('./write-report.js')).makeReport(...given);
