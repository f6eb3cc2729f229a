import { sumOf } from '../basics.js';

/** A fixed number, or a distribution such as `uniform:100:500`. No spelling has a comma, so that lists of them can. */
export type Length = number | string;

export interface Limits {
  min: number;
  max: number;
  isWhole: boolean;
}

export interface Lengths {
  mean: number;
  meanSquare: number;
  draw(random: () => number): number;
}

export const FORMS = 'uniform:MIN:MAX, normal:MEAN:SD[:MAX], lognormal:MEAN:SD[:MAX] or list:VALUE@WEIGHT:VALUE@WEIGHT';
const MAX_LIST_ENTRIES = 10_000;
const BELL_DEVIATIONS = 4;
const BELL_POINTS = 2049;
const BISECTIONS = 48;
const MEAN_TOLERANCE = 1e-6;

/** Draws a position, each as often as its weight says. */
export function weightedIndex(weights: readonly number[]): (random: () => number) => number {
  let total = 0;
  const ends = Float64Array.from(weights, (weight) => {
    total += weight;
    return total;
  });
  return (random) => {
    const point = random() * total;
    let [low, high] = [0, ends.length - 1];
    while (low < high) {
      const middle = (low + high) >>> 1;
      if ((ends[middle] as number) > point) high = middle;
      else low = middle + 1;
    }
    return low;
  };
}

function weighted(values: readonly number[], weights: readonly number[], isWhole: boolean): Lengths {
  const total = sumOf(weights);
  const meanOf = (term: (value: number) => number): number =>
    sumOf(values, (value, at) => term(value) * (weights[at] as number)) / total;
  const pick = weightedIndex(weights);
  return {
    mean: meanOf((value) => value),
    meanSquare: meanOf((value) => value ** 2 + (isWhole ? (value % 1) * (1 - (value % 1)) : 0)),
    draw(random) {
      const value = values[pick(random)] as number;
      return isWhole ? roundAtRandom(value, random) : value;
    },
  };
}

/** Rounds up as often as the fraction says, which keeps the mean where plain rounding would move it. */
export const roundAtRandom = (value: number, random: () => number): number => Math.floor(value + random());

export function uniform(min: number, max: number, isWhole: boolean): Lengths {
  const width = max - min + Number(isWhole);
  const mean = (min + max) / 2;
  return {
    mean,
    meanSquare: mean ** 2 + (width ** 2 - Number(isWhole)) / 12,
    draw: (random) => min + (isWhole ? Math.floor(random() * width) : random() * width),
  };
}

/** A bell curve held within its limits. Holding it there moves its mean, so it is shifted until the mean is the asked one. */
export function bell(form: 'normal' | 'lognormal', mean: number, deviation: number, limits: Limits): Lengths {
  const { min, max, isWhole } = limits;
  if (deviation === 0 || mean === min || mean === max) return weighted([mean], [1], isWhole);
  const scores = Array.from({ length: BELL_POINTS }, (_, at) => BELL_DEVIATIONS * ((2 * at) / (BELL_POINTS - 1) - 1));
  const weights = scores.map((score) => Math.exp(-(score ** 2) / 2));
  const total = sumOf(weights);
  const isLog = form === 'lognormal';
  const sigma = isLog ? Math.sqrt(Math.log1p((deviation / mean) ** 2)) : deviation;
  const valueAt = (centre: number, score: number): number =>
    Math.min(max, Math.max(min, isLog ? mean * Math.exp(centre + sigma * score) : mean + centre + sigma * score));
  let centre = 0;
  for (let step = 1; step <= BISECTIONS; step++) {
    const excess = sumOf(scores, (score, at) => valueAt(centre, score) * (weights[at] as number)) / total - mean;
    if (Math.abs(excess) < MEAN_TOLERANCE * mean) break;
    centre -= (Math.sign(excess) * BELL_DEVIATIONS * sigma) / 2 ** step;
  }
  const values = scores.map((score) => valueAt(centre, score));
  return { ...weighted(values, weights, isWhole), mean };
}

const numberIn = (text: string): number => (text.trim() === '' ? Number.NaN : Number(text.replaceAll('_', '')));

/** Throws what is wrong with the text. */
export function lengthsOf(length: Length, limits: Limits): Lengths {
  const { min, max, isWhole } = limits;
  const checked = (value: number, mayBeFraction = false): number => {
    const mustBeWhole = isWhole && !mayBeFraction;
    if (value >= min && value <= max && (!mustBeWhole || Number.isInteger(value))) return value;
    throw new Error(`expected ${mustBeWhole ? 'a whole number' : 'a number'} from ${min} to ${max}, not ${value}`);
  };
  if (typeof length === 'number') return { mean: checked(length), meanSquare: length ** 2, draw: () => length };

  const [name = '', ...fields] = length.split(':');
  const form = name.toLowerCase().replace(/[\s_-]/g, '');
  const entries = fields.map((field) => field.split('@').map(numberIn));
  const values = entries.map(([value]) => value as number);
  const [first = 0, second = 0, cap = max] = values;
  const isWellFormed = entries.every(
    (entry) => entry.every(Number.isFinite) && entry.length <= (form === 'list' ? 2 : 1),
  );
  if (isWellFormed && form === 'uniform' && values.length === 2) {
    if (checked(first) > checked(second)) throw new Error(`MIN is above MAX in ${length}`);
    return uniform(first, second, isWhole);
  }
  if (isWellFormed && (form === 'normal' || form === 'lognormal') && [2, 3].includes(values.length)) {
    if (second < 0 || second > max) throw new Error(`SD must be from 0 to ${max} in ${length}`);
    if (checked(first, true) > checked(cap)) throw new Error(`MEAN is above MAX in ${length}`);
    return bell(form, first, second, { ...limits, max: cap });
  }
  if (isWellFormed && form === 'list' && values.length > 0) {
    if (values.length > MAX_LIST_ENTRIES) throw new Error(`a list holds at most ${MAX_LIST_ENTRIES} values`);
    const weights = entries.map(([, weight = 1]) => weight);
    if (weights.some((weight) => weight <= 0 || weight > 1e15)) throw new Error('a weight must be above 0, up to 1e15');
    for (const value of values) checked(value);
    return weighted(values, weights, isWhole);
  }
  throw new Error(`expected a number, ${FORMS}, not "${length.slice(0, 80)}"`);
}
