import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';

const read = (path: string) => readFileSync(new URL(path, import.meta.url), 'utf8');
const allOf = (text: string, ...patterns: RegExp[]) =>
  [...new Set(patterns.flatMap((pattern) => [...text.matchAll(pattern)].map(([, name]) => name)))].sort();

const source = readdirSync(new URL('../../src', import.meta.url), { recursive: true })
  .filter((name) => name.endsWith('.ts'))
  .map((name) => read(`../../src/${name}`))
  .join('\n');
const sections = ['troubleshooting', 'clusters'].flatMap((page) => read(`../../../../docs/${page}.md`).split('\n## '));
const rowsOf = (heading: string) =>
  allOf(sections.find((section) => section.startsWith(heading)) ?? '', /^\| `([\w-]+)` +\|.*\w.*\|.*\w.*\|$/gm);

test('the manual has a row for each finding of a run or a merge, and no other', () => {
  const beforeLoad = allOf(read('../../src/run/manifest.ts'), /^ {4}\[\s*'([a-z-]+)',/gm);
  const others = allOf(source, /(?<!addIssue\(\{\s*)code: '([a-z-]+)'/g);
  const cutShort = allOf(read('../../src/merge/shard-verdict.ts'), /^ {6}'(shard-[a-z]+)',/gm);
  const rows = [...rowsOf('Findings'), ...rowsOf('Merging')];
  expect(new Set(rows)).toEqual(new Set([...beforeLoad, ...others, ...cutShort]));
});

test('docs/troubleshooting.md has a row for each failure reason, and no other', () => {
  const reasons = allOf(
    source,
    /\.fail\(\s*'([a-z-]+)'/g,
    /\breason(?::| =) '([a-z-]+)'/g,
    /^ {2}\[\/.*\/, '([a-z-]+)',/gm,
  );
  expect(rowsOf('Failure reasons')).toEqual([...reasons, 'http-NNN'].sort());
});
