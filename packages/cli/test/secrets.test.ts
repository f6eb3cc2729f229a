import { readdirSync, readFileSync, statSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempDir } from '../../core/test/support/resources.js';
import { simulated } from '../../core/test/support/socket-run.js';
import { CA_FILE, handWritten, TLS } from '../../core/test/wire/support.js';
import { runCli } from './support.js';

const LOAD = '--isl 40 --osl 5 --warm-up 0 --concurrency 1 --num-sessions 2'.split(' ');
const CONTROL = /[^\P{Cc}\n]/u;
const SECRET_FLAGS = [
  ...[
    '--api-key',
    'sk-hunter2-key',
    '--header',
    'X-Api-Key: hunter2-header',
    '--header',
    'Cookie: a=hunter2-cookie; b=c',
  ],
  ...['--extra-body', '{"auth": {"api_key": "hunter2-body"}}'],
];

/** All that a command printed and wrote. */
function traces({ stdout, stderr, cwd }) {
  const paths = readdirSync(cwd, { recursive: true }).map((name) => join(cwd, name));
  return [stdout, stderr, ...paths.filter((path) => statSync(path).isFile()).map((path) => readFileSync(path))].join();
}

test.each([
  ['a run', ['direct', ...LOAD, '--log-prompts', 'prompts.jsonl'], false],
  ['worker threads', ['direct', ...LOAD, '--concurrency', '2', '--workers', '2', '--json'], false],
  ['the checks', ['direct', ...LOAD], true],
  ['smoke', ['smoke'], true],
])('secrets reach the server and nowhere else, though it echoes them to %s', async (_name, command, duringChecks) => {
  const { simulator, received, checks } = await simulated({ faults: [{ kind: 'echo-headers', duringChecks }] });
  const result = await runCli([...command, '-u', `${simulator.url}?key=hunter2-query`, ...SECRET_FLAGS]);
  expect([...checks, ...received].at(-1)).toMatchObject({
    headers: { authorization: 'Bearer sk-hunter2-key', 'x-api-key': 'hunter2-header' },
    body: { auth: { api_key: 'hunter2-body' } },
  });
  expect([result.code, result.stdout + result.stderr]).toEqual([1, expect.stringMatching(/Bearer\s+REDACTED/)]);
  expect(traces(result)).not.toContain('hunter2');
  expect(result.stdout + result.stderr).not.toMatch(CONTROL);
});

test('a dry run logs no secret', async () => {
  const result = await runCli(['direct', ...LOAD, '--dry-run', '--log-prompts', 'prompts.jsonl', ...SECRET_FLAGS]);
  expect(traces(result)).toContain('"api_key":"REDACTED"');
  expect(traces(result)).not.toContain('hunter2');
});

test.each([
  ['an error frame', (response, echo) => response.end(`data: ${JSON.stringify({ error: echo })}\n\n`)],
  ['a broken frame', (response, echo) => response.end(`data: ${echo}\n\n`)],
  ['a page', (response, echo) => response.end(`<p>${echo}`)],
  ['a redirect', (response, echo) => response.writeHead(302, { location: `/?to=${encodeURIComponent(echo)}` }).end()],
  [
    'a finish reason',
    (response, echo) => response.end(`data: {"choices":[{"finish_reason":${JSON.stringify(echo)}}]}`),
  ],
])('credentials in the URL stay out when %s echoes them', async (_name, answer) => {
  const { url } = await handWritten((response, { headers: { authorization = '' } }) => {
    answer(response, `\x1b[2J${atob(authorization.split(' ')[1])} ${authorization}`);
  });
  const result = await runCli(['direct', ...LOAD, '-u', url.replace('//', '//me:hunter2%2Fpass@')]);
  expect(result.stdout).toContain('2 failed');
  expect(traces(result)).not.toMatch(new RegExp(`hunter2|${btoa('me:hunter2').slice(0, 12)}`));
  expect(result.stdout + result.stderr).not.toMatch(CONTROL);
});

test("a model's name cannot steer the terminal", async () => {
  const { simulator } = await simulated({ model: 'm\x1b]0;title\x07\x9b2J' });
  const { stdout, stderr } = await runCli(['direct', ...LOAD, '-u', simulator.url]);
  expect(stdout).toContain('2 succeeded');
  expect(stdout + stderr).not.toMatch(CONTROL);
});

test.each([
  [['--api-key', 'hunter2\u00e9\n\u4f60']],
  [['--api-key-env', 'sk-hunter2']],
  [['--header', 'Authorization:', 'Bearer', 'sk-hunter2']],
  [['--extra-body', '{"api_key": hunter2}']],
  [['-u', 'ftp://me:hunter2@127.0.0.1']],
  [['--config', 'plan.yaml']],
])('the mistake %j is refused without quoting the secret', async (flags) => {
  const cwd = tempDir();
  writeFileSync(join(cwd, 'plan.yaml'), 'endpoint:\n  apiKey: hunter2: [\n');
  const { code, stderr } = await runCli(['direct', ...LOAD, '--dry-run', ...flags], { cwd });
  expect([code, stderr]).toEqual([2, expect.not.stringContaining('hunter2')]);
});

test('--ca-file and --insecure are the ways past a private authority', async () => {
  const { simulator } = await simulated({ tls: TLS });
  const smoke = (...flags: string[]) => runCli(['smoke', '-u', simulator.url, ...flags]);
  expect(await smoke()).toMatchObject({ code: 1, stderr: expect.stringMatching(/--ca-file.*--insecure/) });
  expect([(await smoke('--ca-file', CA_FILE)).code, (await smoke('--insecure')).code]).toEqual([0, 0]);
});
