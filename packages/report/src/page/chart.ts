/** What the page hands to its script, as JSON. */
export interface Chart {
  title: string;
  note?: string;
  x: Axis;
  y: Axis;
  series: Series[];
  /** Stretches of the x axis to shade. */
  bands?: { from: number; to: number; label: string }[];
  /** Level lines, such as an SLO's limit. */
  limits?: { at: number; label: string }[];
  /** Charts over a run's time share their cursor and zoom. */
  isOverTime?: boolean;
  /** Points stand alone, each with its own x, and the nearest one is read out. Otherwise series are read at one x. */
  isScatter?: boolean;
}

/** Every axis starts at zero, unless it has `min`. */
export interface Axis {
  /** With its unit. */
  label: string;
  min?: number;
  max?: number;
  isWhole?: boolean;
  /** Fixed ticks, with their text. */
  ticks?: [at: number, text: string][];
}

export interface Point {
  x: number;
  /** Null leaves a gap. */
  y: number | null;
  /** Names the point in the read-out. */
  name?: string;
  /** Written beside the point. */
  label?: string;
  xInterval?: [low: number, high: number];
  yInterval?: [low: number, high: number];
  /** `ring` singles a point out, and `cross` marks one that cannot be relied on. */
  mark?: 'ring' | 'cross';
}

/** A number picks from the palette. */
export type Color = number | 'bad' | 'faint';

export interface Series {
  name: string;
  color: Color;
  /** `dots` have no line, and a `cloud` is many small ones. */
  style?: 'dashed' | 'dots' | 'cloud';
  points: Point[];
}
