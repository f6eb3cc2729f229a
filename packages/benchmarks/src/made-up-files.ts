import { writeFile } from 'node:fs/promises';
import { fileWriter, ParquetWriter } from 'hyparquet-writer';
import { randomFor } from '../../core/src/index.js';

const ROWS_A_WRITE = 10_000;
/** About PyArrow's default. */
const ROWS_A_GROUP = 1_000_000;
const WHOLE_NUMBER = { type: 'INT32', repetition_type: 'OPTIONAL' } as const;
const PROSE =
  'The server keeps each prompt\'s keys and values, so a follow-up "only" pays for its new tokens.\n' +
  'Déjà vu: if (cache[key]) { return cache[key]; } // 缓存命中\n' +
  'Why does the time to the first token grow when many long requests arrive together, and what would you change? ';

/** A ShareGPT array of about `bytes`: one to six turns, and answers about four times as long as questions. */
export async function writeShareGpt(path: string, bytes: number): Promise<void> {
  const random = randomFor('sharegpt');
  const words = PROSE.split(' ');
  const corpus = Array.from({ length: 200_000 }, () => words[Math.floor(random() * words.length)]).join(' ');
  const text = (meanChars: number): string => {
    const start = Math.floor(random() * corpus.length * 0.9);
    return `${start} ${corpus.slice(start, start + Math.ceil(-meanChars * Math.log(1 - random())))}`;
  };
  function* pieces(): Generator<string> {
    for (let written = 0, row = 0; written < bytes; row++) {
      const conversations = Array.from({ length: 1 + Math.floor(random() * 6) }, () => [
        { from: 'human', value: text(400) },
        { from: 'gpt', value: text(1500) },
      ]).flat();
      const json = `${row === 0 ? '[' : ','}\n${JSON.stringify({ id: `row-${row}`, conversations }, null, 2)}`;
      written += Buffer.byteLength(json);
      yield json;
    }
    yield '\n]\n';
  }
  await writeFile(path, pieces());
}

function* inBatches(rows: number, lineOf: (row: number) => string): Generator<string> {
  for (let start = 0; start < rows; start += ROWS_A_WRITE) {
    yield Array.from({ length: Math.min(ROWS_A_WRITE, rows - start) }, (_, at) => lineOf(start + at)).join('');
  }
}

/** An Azure trace of 100 requests a second, in no order at all. */
export async function writeShuffledAzureTrace(path: string, rows: number): Promise<void> {
  const random = randomFor('azure');
  const lineOf = (row: number): string => {
    const time = new Date(Date.UTC(2024, 4, 10) + random() * rows * 10).toISOString().replace('T', ' ').slice(0, -1);
    const header = row === 0 ? 'TIMESTAMP,ContextTokens,GeneratedTokens\n' : '';
    return `${header}${time}123+00:00,${1 + Math.floor(random() * 4000)},${1 + Math.floor(random() * 200)}\n`;
  };
  await writeFile(path, inBatches(rows, lineOf));
}

type MooncakeRow = Record<'timestamp' | 'input_length' | 'output_length', number> & { hash_ids: number[] };

/** 100 requests a second. Half of the rows carry on from a recent one. */
function mooncakeRows(): (row: number) => MooncakeRow {
  const random = randomFor('mooncake');
  const recent: number[][] = [];
  let nextId = 1;
  return (row) => {
    const slot = Math.floor(random() * 1000);
    const ids = random() < 0.5 ? (recent[slot]?.slice(0, -1) ?? [0]) : [0];
    for (let added = 1 + Math.floor(random() * 4); added > 0; added--) ids.push(nextId++);
    recent[slot] = ids;
    const lengths = { input_length: 512 * ids.length - Math.floor(random() * 512), output_length: 1 + (row % 200) };
    return { timestamp: row * 10, ...lengths, hash_ids: ids };
  };
}

export async function writeMooncakeTrace(path: string, rows: number): Promise<void> {
  const rowAt = mooncakeRows();
  await writeFile(
    path,
    inBatches(rows, (row) => `${JSON.stringify(rowAt(row))}\n`),
  );
}

export async function writeMooncakeParquet(path: string, rows: number): Promise<void> {
  const rowAt = mooncakeRows();
  const schema: ConstructorParameters<typeof ParquetWriter>[0]['schema'] = [
    { name: 'root', num_children: 4 },
    ...['timestamp', 'input_length', 'output_length'].map((name) => ({ name, ...WHOLE_NUMBER })),
    { name: 'hash_ids', repetition_type: 'OPTIONAL', converted_type: 'LIST', num_children: 1 },
    { name: 'list', repetition_type: 'REPEATED', num_children: 1 },
    { name: 'element', ...WHOLE_NUMBER },
  ];
  const writer = new ParquetWriter({ writer: fileWriter(path), schema, statistics: false });
  for (let start = 0; start < rows; start += ROWS_A_GROUP) {
    const group = Array.from({ length: Math.min(ROWS_A_GROUP, rows - start) }, (_, at) => rowAt(start + at));
    const names = Object.keys(group[0] as MooncakeRow) as (keyof MooncakeRow)[];
    const columnData = names.map((name) => ({ name, data: group.map((row) => row[name]) }));
    await writer.write({ columnData, rowGroupSize: ROWS_A_GROUP });
  }
  await writer.finish();
}
