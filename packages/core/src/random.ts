import { createRequire } from 'node:module';
import type seedrandom from 'seedrandom';

// The package's main module would load six more generators.
const alea: typeof seedrandom.alea = createRequire(import.meta.url)('seedrandom/lib/alea.js');

/** Spelled out, since users who check our declarations do not have seedrandom's. */
export interface Random {
  /** From 0 up to 1. */
  (): number;
  int32(): number;
}

/** An independent stream for each list of labels. Alea, because it seeds much faster than the default ARC4. */
export const randomFor = (...labels: (string | number)[]): Random => alea(labels.join('/'));
