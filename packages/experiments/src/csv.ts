import { stringify } from 'csv-stringify/sync';

export type CsvCell = string | number | boolean | null | undefined;

/** A leading apostrophe keeps a spreadsheet from running text as a formula. */
export const csvOf = (rows: CsvCell[][]): string =>
  stringify(rows, { escape_formulas: true, cast: { boolean: String } });
