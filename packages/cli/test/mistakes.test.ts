import { createServer } from 'node:http';
import { expect, test } from 'vitest';
import { listening } from '../../core/test/support/resources.js';
import { simulated } from '../../core/test/support/socket-run.js';
import { main } from '../src/main.js';
import { capture, runCli } from './support.js';

const SHORT = '--isl 60 --osl 1 --concurrency 1 --num-sessions 3 --warm-up 0';
const run = (line: string) => runCli(line.split(' '));

test.each([
  ['dirct', 'There is no command dirct. Did you mean direct?'],
  ['run', 'The commands are smoke, direct,'],
  ['-s -m model', 'use bench-cli smoke'],
  ['direct --smoke', 'use bench-cli smoke'],
  ['-i --client', 'no interactive mode'],
  ['direct --cmd status', 'no interactive mode'],
  ['--concurrency 2 --num-sessions 2', 'use bench-cli direct with those flags'],
  ['direct --num-prompts 3', 'Did you mean --num-sessions?'],
  ['smoke http://127.0.0.1:1', 'Did you mean --base-url?'],
  ['compare before', 'bench-cli compare <baseline> <candidate>'],
])('%s says what to use instead', async (line, message) => {
  const stderr = capture('stderr');
  expect([await main(line.split(' ')), stderr()]).toEqual([2, expect.stringContaining(message)]);
});

test('a missing load and a missing end are named together', async () => {
  expect((await run('direct --simulate')).stderr).toMatch(/--concurrency.*--request-rate.*--duration/);
});

/** Answers to any model, and drops each connection at its second request. */
async function lenientServer(owner: string) {
  const used = new WeakSet();
  const server = createServer((request, response) => {
    if (request.method === 'GET') return response.end(JSON.stringify({ data: [{ id: 'real', owned_by: owner }] }));
    if (used.has(request.socket)) return request.socket.destroy();
    used.add(request.socket);
    response.setHeader('content-type', 'text/event-stream');
    response.end('data: {"choices":[{"delta":{"content":"a"},"finish_reason":"length"}]}\n\ndata: [DONE]\n\n');
  });
  return (await listening(server)).url;
}

test('a model that the server does not list is reported, though the server answers', async () => {
  const url = await lenientServer('vllm');
  const smoke = await run(`smoke -u ${url} -m typo`);
  expect([smoke.code, smoke.stderr]).toEqual([0, expect.stringMatching(/not list typo.*lists: real/)]);
  const { stdout } = await run(`direct -u ${url} -m typo ${SHORT}`);
  expect(stdout).toMatch(/- model-unlisted: The server does not list typo/);
});

test.each([
  ['vllm', true],
  ['llamacpp', false],
])('resends to %s are counted, and are a finding: %s', async (owner, isFinding) => {
  const { stdout } = await run(`direct -u ${await lenientServer(owner)} ${SHORT} --think-time 0.05 --num-turns 2`);
  expect(stdout).toMatch(/^Requests .* sent again$/m);
  expect([stdout.includes('- resends:'), stdout.includes('model-unlisted')]).toEqual([isFinding, false]);
});

test("the plan that is printed before the load has the workload's own warm-up", async () => {
  const { simulator } = await simulated();
  const plan = '--isl 200 --osl 1 --num-prefixes 3 --concurrency 1 --num-sessions 1';
  const { stderr } = await run(`direct -u ${simulator.url} ${plan}`);
  expect(stderr).toMatch(/^Planned .*after 3 request\(s\) of 303 tokens/m);
});
