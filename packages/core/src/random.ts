import seedrandom from 'seedrandom';

export type Random = seedrandom.PRNG;

/** An independent stream for each list of labels. Alea, because it seeds in a microsecond and ARC4 does not. */
export const randomFor = (...labels: (string | number)[]): Random => seedrandom.alea(labels.join('/'));
