import { readdirSync, readFileSync } from 'node:fs';
import { expect, test } from 'vitest';

const read = (path: string) => readFileSync(new URL(path, import.meta.url), 'utf8');
const allOf = (text: string, ...patterns: RegExp[]) =>
  [...new Set(patterns.flatMap((pattern) => [...text.matchAll(pattern)].map(([, name]) => name)))].sort();

const source = readdirSync(new URL('../../src', import.meta.url), { recursive: true })
  .filter((name) => name.endsWith('.ts'))
  .map((name) => read(`../../src/${name}`))
  .join('\n');
const sections = read('../../../../docs/troubleshooting.md').split('\n## ');
const rowsOf = (heading: string) =>
  allOf(sections.find((section) => section.startsWith(heading)) ?? '', /^\| `([\w-]+)` +\|.*\w.*\|.*\w.*\|$/gm);

test('docs/troubleshooting.md has a row for each finding of a run, and no other', () => {
  const beforeLoad = allOf(read('../../src/run/manifest.ts'), /^ {4}\[\s*'([a-z-]+)',/gm);
  const others = allOf(source, /(?<!addIssue\(\{\s*)code: '([a-z-]+)'/g);
  expect(rowsOf('Findings')).toEqual([...new Set([...beforeLoad, ...others])].sort());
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
