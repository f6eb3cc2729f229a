// What the other packages may use. `public.ts` is what users see.

export { ERROR_SHAPES, FAULT_KINDS } from './faults.js';
export { simulatorOptionsSchema } from './options.js';
export * from './public.js';
