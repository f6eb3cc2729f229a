import seedrandom from 'seedrandom';

/** Spelled out, since users who check our declarations do not have seedrandom's. */
export interface Random {
  /** From 0 up to 1. */
  (): number;
  int32(): number;
}

/** An independent stream for each list of labels. Alea, because it seeds in a microsecond and ARC4 does not. */
export const randomFor = (...labels: (string | number)[]): Random => seedrandom.alea(labels.join('/'));
