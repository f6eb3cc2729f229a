import { gzipSync } from 'node:zlib';
import * as fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { PlanError } from '../../src/errors.js';
import { csvRows } from '../../src/files/csv-rows.js';
import { inspectFile } from '../../src/files/input-file.js';
import { jsonRows } from '../../src/files/json-rows.js';
import { readRows } from '../../src/files/read-rows.js';
import { numberIn, tokenCountIn } from '../../src/files/values.js';
import { folder, jsonl, parquet, save } from './support.js';

const layout = { columns: new Set(['prompt', 'outputtokens']), expected: 'a prompt', bareColumn: 'prompt' };

async function read(path) {
  const found = [];
  const convert = ({ prompt, outputtokens }) => [prompt, tokenCountIn(outputtokens ?? 0, 'the length')];
  for await (const { rows } of readRows(await inspectFile(path), layout, convert)) found.push(...rows);
  return found;
}

const ROWS = [
  { prompt: 'Où, "ça"?\n缓存', output_tokens: 1200 },
  { prompt: 'b', output_tokens: 2 },
];
const CELL = '"Où, ""ça""?\n缓存"';
const CSV = `prompt,output_tokens\n${CELL},1200\nb,2\n`;

describe('a file reads like a clean one', () => {
  test.each([
    ['clean.jsonl', jsonl(ROWS)],
    ['windows.jsonl', `\ufeff${jsonl(ROWS).replaceAll('\n', '\r\n\r\n')}`],
    ['array.json', JSON.stringify(ROWS, null, 2)],
    ['array-named.jsonl', JSON.stringify(ROWS)],
    ['pasted.json', `\`\`\`json\n// note\n${JSON.stringify(ROWS).slice(0, -1)},]\n\`\`\``],
    ['no-extension', jsonl(ROWS)],
    ['keys.jsonl', jsonl(ROWS.map((row) => ({ Prompt: row.prompt, 'Output Tokens': `${row.output_tokens}` })))],
    ['zipped.jsonl.gz', gzipSync(jsonl(ROWS))],
    ['clean.csv', CSV],
    ['zipped.CSV.GZ', gzipSync(CSV)],
    ['mac.csv', CSV.replaceAll('\n', '\r')],
    ['excel.csv', `\ufeffsep=;\r\nMy "title\r\n\r\nOutput Tokens;PROMPT;\r\n1.200;${CELL};\r\n;;\r\n2,0;b;\r\n`],
    ['totals.tsv', `prompt\toutput_tokens\n-\t-\n${CELL}\t1.2E+03\nb\t2\nTotal\t1202`],
    ['groups.parquet', parquet(ROWS, { rowGroupSize: 1 })],
    ['zipped.parquet.gz', gzipSync(parquet(ROWS))],
  ])('%s', async (name, content) => {
    expect(await read(save(name, content))).toEqual(ROWS.map(Object.values));
  });

  test.each([
    ['one-column.csv', 'prompt\nHello, there; you\n'],
    ['lines.txt', '\r\nHello, there; you\r\n'],
    ['strings.json', '["Hello, there; you"]'],
  ])('%s', async (name, content) => {
    expect(await read(save(name, content))).toEqual([['Hello, there; you', 0]]);
  });
});

test.each([
  ['a.jsonl', '{"prompt":"a"}\r\n\r\n{"prompt":b}', /a\.jsonl, line 3: the row is not valid JSON/],
  ['b.jsonl', '{"prompt":"a"}\n{"prompt":"b\n{"prompt":"c"}\n', /line 2: the row never ends/],
  ['c.json', '[\n{"prompt":\n"a"},\n{"output_tokens":-1}]', /line 4: the length is -1/],
  ['d.json', '[{"prompt":"a"},{"output_tokens":1.5}]', /line 1, row 2: the length is 1.5/],
  ['e.json', '[{"prompt":"a"},\n', /line 2: the list has no closing/],
  ['f.jsonl', '{"prompt":"a"}\noops\x1b[2J\n', /line 2: expected a JSON object, but found "oops \[2J"/],
  ['g.json', `[{"prompt":${'['.repeat(1e6)}`, /line 1: the row nests over 200 deep/],
  ['h.csv', `${CSV}c,many\n`, /line 5: the length is "many"/],
  ['i.csv', `${CSV}"open,1\nd,2\n`, /line 5: a double quote is out of place/],
  ['j.csv', 'prompt,output_tokens\na,1,200\n', /line 2: the row has 3 cells and the header 2/],
  ['k.csv', 'name,age\na,1\n', /line 1: "name,age" is not a header; expected a prompt/],
  ['l.csv', 'prompt,Prompt\na,b\n', /line 1: two columns are named "Prompt"/],
  ['m.csv', Buffer.from('prompt\r\nab\r\ncafé au lait\r\n', 'latin1'), /line 3: the text is not UTF-8/],
  ['n.csv', 'prompt\n', /n\.csv has no rows/],
  ['o.jsonl.gz', gzipSync(jsonl(ROWS)).subarray(0, 40), /gzip data is cut/],
  ['p.parquet', parquet([{ output_tokens: 1 }, { output_tokens: -1 }]), /p\.parquet, row 2: the length is -1/],
  ['q.parquet', parquet([{ name: 'a' }]), /its columns are "name"; expected a prompt/],
  ['r.parquet', parquet(ROWS).subarray(0, 60), /Cannot read .*r\.parquet/],
  ['zeroed.parquet', parquet(ROWS).fill(0, 4, 20), /zeroed\.parquet: its column prompt is damaged/],
  ['s.xlsx', 'PK\x03\x04', /save it as CSV/],
])('the fault in %s is named', async (name, content, message) => {
  const error = await read(save(name, content)).catch((thrown) => thrown);
  expect(error).toBeInstanceOf(PlanError);
  expect(error.message).toMatch(message);
});

test('a folder and a missing file are refused', async () => {
  await expect(read(folder)).rejects.toThrow('not a file');
  await expect(read(`${folder}/absent`)).rejects.toThrow('no such file');
});

describe('rows and lines do not depend on where the text is cut', () => {
  const text = fc.string({ unit: fc.constantFrom(...'ab\\"[]{},\n😀'), maxLength: 12 }).map((inner) => `x${inner}x`);
  const cases = [fc.array(text, { minLength: 1 }), fc.integer({ min: 1, max: 9 }), fc.constantFrom('\n', '\r\n', '\r')];

  async function parse(makeParser, content, step) {
    const rows = [];
    const parser = makeParser(({ prompt }, line) => rows.push({ prompt, line }));
    for (let at = 0; at < content.length; at += step) await parser.feed(content.slice(at, at + step));
    await parser.end();
    return rows;
  }

  test('JSON', () =>
    fc.assert(
      fc.property(...cases, async (prompts, step, lineEnd) => {
        const content = JSON.stringify(
          prompts.map((prompt) => ({ prompt })),
          null,
          1,
        ).replaceAll('\n', lineEnd);
        const rows = await parse((onRow) => jsonRows(layout, onRow), content, step);
        expect(rows).toEqual(prompts.map((prompt, at) => ({ prompt, line: 2 + 3 * at })));
      }),
      { seed: 1, numRuns: 300 },
    ));

  test('CSV', () =>
    fc.assert(
      fc.property(...cases, async (prompts, step, lineEnd) => {
        const cells = prompts.map((prompt) => (/[",\n]/.test(prompt) ? `"${prompt.replaceAll('"', '""')}"` : prompt));
        const content = ['id,prompt', ...cells.map((cell) => `1,${cell}`)].join('\n').replaceAll('\n', lineEnd);
        const lineOf = (at) => ['', ...prompts.slice(0, at)].join('\n').split('\n').length + 1;
        const rows = await parse((onRow) => csvRows(content, layout, onRow), content, step);
        expect(rows).toEqual(prompts.map((prompt, at) => ({ prompt, line: lineOf(at) })));
      }),
      { seed: 1, numRuns: 300 },
    ));
});

test('numbers are read as spreadsheets write them, unless they could mean two things', () => {
  const counts = ['1,200', '1.200', '1\u00a0200', '１２００', '1200.0', '1,200.00', '1.200,0'];
  expect(counts.map((text) => tokenCountIn(text, 'it'))).toEqual(counts.map(() => 1200));
  expect(['1.234', '1,5', '1,234.5', '0x10'].map((text) => numberIn(text, 'it'))).toEqual([1.234, 1.5, 1234.5, NaN]);
  expect(() => tokenCountIn('12.000', 'it')).toThrow('thousands or decimals');
  expect(() => numberIn('1,234', 'it')).toThrow('thousands or decimals');
});

describe('Parquet is read a page at a time', () => {
  const optional = { repetition_type: 'OPTIONAL' };
  const schema = [
    { name: 'root', num_children: 2 },
    { name: 'outputtokens', type: 'INT32', ...optional },
    { name: 'prompt', converted_type: 'LIST', num_children: 1, ...optional },
    { name: 'list', repetition_type: 'REPEATED', num_children: 1 },
    { name: 'element', num_children: 2, ...optional },
    { name: 'role', type: 'BYTE_ARRAY', converted_type: 'UTF8', ...optional },
    { name: 'content', type: 'BYTE_ARRAY', converted_type: 'UTF8', ...optional },
  ];
  const message = (row, at) => ({ role: at % 3 ? 'user' : null, content: `${row} ${at} `.repeat(at * 60) });
  const rows = Array.from({ length: 3000 }, (_, row) => ({
    outputtokens: row % 11 ? row : null,
    prompt: row % 13 ? Array.from({ length: row % 5 }, (_, at) => message(row, at)) : null,
  }));

  test.each([
    ['small pages, which end at other rows in each column', { pageSize: 500, rowGroupSize: 2049 }],
    ['a column longer than one read', { pageSize: 200_000, rowGroupSize: 3000, codec: 'UNCOMPRESSED' }],
    ['a page longer than one read', { pageSize: 2 ** 24, rowGroupSize: 3000, codec: 'UNCOMPRESSED' }],
  ])('%s', async (_, options) => {
    const found = await read(save('pages.parquet', parquet(rows, { schema, ...options })));
    expect(found).toEqual(rows.map(({ prompt, outputtokens }) => [prompt, outputtokens ?? 0]));
  });
});
