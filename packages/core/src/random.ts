import seedrandom from 'seedrandom';

/** Draws from 0 up to 1. */
export type Random = () => number;

/** An independent stream for each list of labels. Alea, because it seeds in a microsecond and ARC4 does not. */
export const randomFor = (...labels: (string | number)[]): Random => seedrandom.alea(labels.join('/'));

/** The same as 32-bit integers, for filler text. Tyche-i seeds five times as fast as Alea, and draws twice as fast. */
export const bitsFor = (seedKey: string, label: string | number): (() => number) =>
  seedrandom.tychei(`${seedKey}/${label}`).int32;
