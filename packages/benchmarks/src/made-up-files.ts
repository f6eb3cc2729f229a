import { writeFile } from 'node:fs/promises';
import { randomFor } from '../../core/src/index.js';

const ROWS_A_WRITE = 10_000;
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

/** A Mooncake trace of 100 requests a second. Half of the rows carry on from a recent one. */
export async function writeMooncakeTrace(path: string, rows: number): Promise<void> {
  const random = randomFor('mooncake');
  const recent: number[][] = [];
  let nextId = 1;
  const lineOf = (row: number): string => {
    const slot = Math.floor(random() * 1000);
    const ids = random() < 0.5 ? (recent[slot]?.slice(0, -1) ?? [0]) : [0];
    for (let added = 1 + Math.floor(random() * 4); added > 0; added--) ids.push(nextId++);
    recent[slot] = ids;
    const lengths = { input_length: 512 * ids.length - Math.floor(random() * 512), output_length: 1 + (row % 200) };
    return `${JSON.stringify({ timestamp: row * 10, ...lengths, hash_ids: ids })}\n`;
  };
  await writeFile(path, inBatches(rows, lineOf));
}
