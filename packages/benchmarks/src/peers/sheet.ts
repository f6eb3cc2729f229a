const digits = (value: number): string =>
  Math.abs(value) >= 100 ? value.toFixed(0) : String(Number(value.toPrecision(value < 1 ? 2 : 3)));

export const median = (values: number[]): number | undefined => values.toSorted((a, b) => a - b)[values.length >> 1];

/** Repeated measurements, by what was measured and of which tool. */
export class Sheet {
  readonly #rows = new Map<string, Map<string, number[]>>();

  add(row: string, tool: string, value: number | undefined): void {
    if (value === undefined || !Number.isFinite(value)) return;
    this.#rows.getOrInsert(row, new Map()).getOrInsert(tool, []).push(value);
    process.stderr.write(`${row} | ${tool}: ${digits(value)}\n`);
  }

  values(row: string, tool: string): number[] {
    return this.#rows.get(row)?.get(tool) ?? [];
  }

  /** A Markdown table of medians, with the range in brackets. */
  toString(): string {
    const tools = [...new Set([...this.#rows.values()].flatMap((row) => [...row.keys()]))];
    const cell = (values: number[]): string => {
      const range = `${digits(Math.min(...values))}–${digits(Math.max(...values))}`;
      return values.length === 0 ? '' : digits(median(values) as number) + (values.length > 1 ? ` (${range})` : '');
    };
    const rows = [...this.#rows.keys()].map((row) => [row, ...tools.map((tool) => cell(this.values(row, tool)))]);
    return [['', ...tools], ['---', ...tools.map(() => '---')], ...rows]
      .map((cells) => `| ${cells.join(' | ')} |`)
      .join('\n');
  }
}
