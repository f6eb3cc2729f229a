import { BrokenRow, type Fields, type Layout, quoted } from '../../files/row.js';
import { ambiguousNumber, firstOf, isBlank, listIn, numberIn, tokenCountIn } from '../../files/values.js';
import { hashText } from '../ideal-cache.js';
import { dateReader } from './dates.js';
import type { TracePlan } from './options.js';

export interface TraceRow {
  timeMicros: number;
  inputTokens: number;
  outputTokens: number;
  blockIds: readonly number[];
}

const TIME_COLUMNS = ['timestamp', 'arrivaltime', 'time'];
const INPUT_COLUMNS = ['inputlength', 'contexttokens', 'requesttokens', 'inputtokens', 'prompttokens'];
const OUTPUT_COLUMNS = ['outputlength', 'generatedtokens', 'responsetokens', 'outputtokens', 'completiontokens'];

export const TRACE_LAYOUT: Layout = {
  columns: new Set([...TIME_COLUMNS, ...INPUT_COLUMNS, ...OUTPUT_COLUMNS, 'hashids']),
  expected: 'timestamp, input_length and output_length, or TIMESTAMP, ContextTokens and GeneratedTokens',
};

const MICROS = { s: 1e6, ms: 1e3, us: 1, ns: 1e-3 };
const MAX_TIME_MICROS = 2 ** 52;
const MAX_PLAIN_ID = 2 ** 48;
const MOONCAKE_BLOCK_TOKENS = 512;
const NO_BLOCKS: readonly number[] = [];

/** Ids that are text or 64-bit hashes become numbers small enough to subtract exactly. */
function blockIdOf(id: unknown): number {
  const value = typeof id === 'string' && !/^\d+$/.test(id) ? Number.NaN : Number(id);
  const isId = typeof id === 'string' ? id !== '' : typeof id === 'bigint' || Number.isInteger(id);
  if (!isId) throw new BrokenRow(`one of hash_ids is ${quoted(id)}; expected a whole number or text.`);
  if (value >= 0 && value < MAX_PLAIN_ID) return value;
  return (hashText(String(id), 1) >>> 16) * 2 ** 32 + (hashText(String(id), 2) >>> 0);
}

/** Turns the fields of one file into rows, and works out the size of its blocks, which the file does not state. */
export class TraceRowReader {
  readonly #options: TracePlan;
  readonly #readDate = dateReader();
  /** The sizes that fit every row so far, likeliest first. */
  #blockSizes = [MOONCAKE_BLOCK_TOKENS, ...Array.from({ length: 14 }, (_, power) => 2 ** (13 - power))];
  #narrowedAt = '';
  #lastTimeText = '';
  #hasDates: boolean | undefined;

  constructor(options: TracePlan) {
    this.#options = options;
  }

  get blockTokens(): number {
    return this.#options.blockTokens ?? (this.#blockSizes[0] as number);
  }

  readonly rowOf = (fields: Fields, place: () => string): TraceRow => {
    const input = firstOf(fields, INPUT_COLUMNS);
    const output = firstOf(fields, OUTPUT_COLUMNS);
    if (input === undefined || output === undefined) {
      const missing = input === undefined ? 'input' : 'output';
      throw new BrokenRow(`the row has no ${missing} length; expected ${TRACE_LAYOUT.expected}.`);
    }
    const timeMicros = this.#timeOf(fields);
    const inputTokens = tokenCountIn(input, 'the input length');
    const outputTokens = tokenCountIn(output, 'the output length');
    const blockIds = isBlank(fields.hashids) ? NO_BLOCKS : listIn(fields.hashids, 'hash_ids').map(blockIdOf);
    if (blockIds.length > 0 && inputTokens > 0) this.#fitBlocks(inputTokens, blockIds.length, place);
    return { timeMicros, inputTokens, outputTokens, blockIds };
  };

  #timeOf(fields: Fields): number {
    const value = firstOf(fields, TIME_COLUMNS);
    const isDateText = typeof value === 'string' && value.includes(':');
    if (typeof value === 'string' && !isDateText) this.#refuseThousandsPoint(value);
    const isDate = isDateText || value instanceof Date;
    let micros = isDateText ? this.#readDate(value.trim()) : Number(value instanceof Date && value) * 1000;
    if (!isDate) micros = numberIn(value, 'the timestamp');
    if (!isDate && !Number.isNaN(micros)) micros = Math.round(micros * MICROS[this.#unitOf(fields)]);
    if (!(Math.abs(micros) < MAX_TIME_MICROS)) {
      const expected = 'a number in `workload.timeUnit`, or a date and time such as 2024-01-31 18:15:46.680';
      throw new BrokenRow(`the timestamp is ${quoted(value)}; expected ${expected}.`);
    }
    this.#hasDates ??= isDate;
    if (isDate !== this.#hasDates) throw new BrokenRow('the timestamps mix dates with plain numbers.');
    return micros;
  }

  /** After 950, or after 45,5, a time of 1.180 is likelier to be 1180 than a step back. */
  #refuseThousandsPoint(text: string): void {
    const last = this.#lastTimeText;
    this.#lastTimeText = text;
    if (!/^[1-9]\d{0,2}\.\d{3}$/.test(text) || last.includes('.')) return;
    if (last.includes(',') || Number(last) > Number(text)) throw ambiguousNumber('the timestamp', text);
  }

  /** Mooncake counts milliseconds and BurstGPT seconds. Any other guess could replay a thousand times too fast. */
  #unitOf(fields: Fields): keyof typeof MICROS {
    const isMooncake = fields.inputlength !== undefined || fields.hashids !== undefined;
    const unit = this.#options.timeUnit ?? (isMooncake ? 'ms' : fields.requesttokens !== undefined && 's');
    if (!unit) throw new BrokenRow('the timestamp is a number of no known unit. Set `workload.timeUnit`.');
    return unit;
  }

  #fitBlocks(tokens: number, blocks: number, place: () => string): void {
    const { blockTokens } = this.#options;
    const fits = (size: number): boolean => Math.ceil(tokens / size) === blocks;
    if (blockTokens ? blocks <= Math.ceil(tokens / blockTokens) : this.#blockSizes.every(fits)) return;
    const sizes = blockTokens ? [] : this.#blockSizes.filter(fits);
    if (sizes.length === 0) {
      const size = `${this.blockTokens} tokens${this.#narrowedAt && `, as on ${this.#narrowedAt}`}`;
      throw new BrokenRow(
        `${blocks} hash_ids do not fit an input of ${tokens} tokens in blocks of ${size}. ` +
          'Correct the row, or set `workload.blockTokens`.',
      );
    }
    this.#blockSizes = sizes;
    this.#narrowedAt = place();
  }
}
