import type { Chart } from './chart.js';

/** What a report says, whether it is written as HTML or as Markdown. Every string is plain text. */
export interface Page {
  title: string;
  subtitle: string;
  sections: Section[];
}

export interface Section {
  heading?: string;
  blocks: (Block | Absent)[];
}

/** Lets a list leave an item out with `&&`. */
export type Absent = false | '' | 0 | null | undefined;
export type Tone = 'good' | 'warn' | 'bad';
export type Cell = string | { text: string; tone?: Tone /** From 0 to 1: a bar behind the text. */; bar?: number };

export interface Tile {
  label: string;
  value: string;
  unit: string;
  detail: string;
}

export type Block =
  | { kind: 'verdict'; tone: Tone; headline: string; notes: string[] }
  | { kind: 'tiles'; tiles: Tile[] }
  /** Columns hold figures, except the first `textColumns` (default 1) and those in `alsoText`. */
  | { kind: 'table'; caption?: string; head: string[]; rows: Cell[][]; textColumns?: number; alsoText?: number[] }
  | { kind: 'facts'; facts: [name: string, value: string][] }
  | { kind: 'charts'; charts: Chart[] /** Says what their marks mean. */; key?: string }
  | { kind: 'note'; text: string }
  | { kind: 'code'; text: string /** Folds the text away under this title. */; foldedAs?: string };

export const present = <Item>(items: (Item | Absent)[]): Item[] => items.filter(Boolean) as Item[];

export const joined = (...parts: (string | Absent)[]): string => present(parts).join(', ');

export const textOf = (cell: Cell): string => (typeof cell === 'string' ? cell : cell.text);

export const isTextColumn = ({ textColumns = 1, alsoText }: Block & { kind: 'table' }, column: number): boolean =>
  column < textColumns || (alsoText?.includes(column) ?? false);

/** A block of the charts that have something to show, each without its empty series. */
export function chartsBlock(candidates: (Chart | Absent)[]): (Block & { kind: 'charts' }) | undefined {
  const charts = present(candidates)
    .map((chart) => ({ ...chart, series: chart.series.filter(({ points }) => points.some(({ y }) => y !== null)) }))
    .filter(({ series }) => series.length > 0);
  return charts.length > 0 ? { kind: 'charts', charts } : undefined;
}
