import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync, readFileSync, rmSync, utimesSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, onTestFinished, test } from 'vitest';
import { tempDir } from '../../core/test/support/resources.js';
import { lockFolder } from '../src/folder-lock.js';
import { readExperiment, runJobs } from '../src/jobs.js';

const BUILT_JOBS = new URL('../../../dist/experiments/src/jobs.js', import.meta.url).href;
const run = (outputDir, work, more = {}) =>
  runJobs({ kind: 'sweep', settings: {}, outputDir, jobs: [{ id: 'a', run: async () => work() }], ...more });
const lockFileIn = (folder) =>
  join(
    folder,
    readdirSync(folder).find((name) => name.includes('lock')),
  );

/** Leaves what a process would that held the folder and was `owner`. */
async function leaveLock(folder, owner) {
  const lock = await lockFolder(folder);
  const own = JSON.parse(readFileSync(lockFileIn(folder), 'utf8'));
  await lock.release();
  writeFileSync(join(folder, 'experiment.lock-0-other'), JSON.stringify({ ...own, ...owner }));
}

test('a folder is refused while its process lives, and resumes once that is killed', async () => {
  const outputDir = tempDir();
  const program = `import { runJobs } from '${BUILT_JOBS}';
    const run = () => new Promise(() => { console.log('running'); process.stdin.resume(); });
    await runJobs({ kind: 'sweep', settings: {}, outputDir: process.argv[1], jobs: [{ id: 'a', run }] });`;
  const child = spawn(process.execPath, ['--input-type=module', '-e', program, outputDir]);
  onTestFinished(() => void child.kill('SIGKILL'));
  await once(child.stdout, 'data');
  for (const resume of [true, false]) {
    await expect(run(outputDir, () => 1, { resume })).rejects.toThrow(`is in use by process ${child.pid} on`);
  }
  child.kill('SIGKILL');
  await once(child, 'close');
  expect(await run(outputDir, () => 2, { resume: true })).toMatchObject({ status: 'complete', jobs: [{ result: 2 }] });
  expect(readdirSync(outputDir)).toEqual(['experiment.json']);
});

test("resumes that start together never overlap, even over a dead owner's lock", async () => {
  const outputDir = tempDir();
  await run(outputDir, () => Promise.reject(new Error('broke')));
  await leaveLock(outputDir, { pid: 2 ** 30 });
  let [running, refusals, finish] = [0, 0, () => {}];
  const othersRefused = new Promise((resolve) => {
    finish = resolve;
  });
  const work = () => (++running > 1 ? finish() : othersRefused);
  const resume = () =>
    run(outputDir, work, { resume: true }).catch((error) => {
      if (++refusals === 2) finish();
      return error.message;
    });
  const outcomes = await Promise.all([resume(), resume(), resume()]);
  expect(running).toBe(1);
  expect(outcomes.filter((outcome) => /is in use/.test(outcome))).toHaveLength(2);
});

test('the folder is held through clean-up, and let go after an error', async () => {
  const outputDir = tempDir();
  const cleanUp = () => lockFolder(outputDir);
  await expect(run(outputDir, () => 1, { cleanUp })).rejects.toThrow('is in use');
  expect(readdirSync(outputDir)).toEqual(['experiment.json']);
});

test.runIf(process.platform === 'linux')("a new process with a dead owner's id does not hold the folder", async () => {
  const folder = tempDir();
  await leaveLock(folder, { startTicks: '1' });
  await (await lockFolder(folder)).release();
  expect(readdirSync(folder)).toEqual([]);
});

test('an owner on another machine holds the folder for as long as it beats, whatever its clock says', async () => {
  const folder = tempDir();
  await leaveLock(folder, { host: 'far', pid: 7, pidSpace: 'far' });
  let seconds = 0;
  const beat = setInterval(() => utimesSync(join(folder, 'experiment.lock-0-other'), ++seconds, seconds), 20);
  await expect(lockFolder(folder).finally(() => clearInterval(beat))).rejects.toThrow('in use by process 7 on far');
  await (await lockFolder(folder, 200)).release();
  expect(readdirSync(folder)).toEqual([]);
});

test('an owner beats, so that one who cannot look it up is refused', async () => {
  const folder = tempDir();
  onTestFinished((await lockFolder(folder)).release);
  writeFileSync(lockFileIn(folder), '');
  await expect(lockFolder(folder)).rejects.toThrow('in use by another process');
});

test('an owner that was taken for dead saves nothing more', async () => {
  const outputDir = tempDir();
  await expect(run(outputDir, () => rmSync(lockFileIn(outputDir)))).rejects.toThrow('taken over by another process');
  expect((await readExperiment(outputDir)).jobs).toEqual([]);
});

test('one of several that ask together gets the folder, even if stalls keep them in step', async () => {
  const folder = tempDir();
  const cell = new Int32Array(new SharedArrayBuffer(4));
  const stalls = setInterval(() => Atomics.wait(cell, 0, 0, 110), 1);
  const asked = await Promise.allSettled([1, 2, 3].map(() => lockFolder(folder)));
  clearInterval(stalls);
  const held = asked.filter(({ status }) => status === 'fulfilled');
  for (const { value } of held) await value.release();
  expect(held).toHaveLength(1);
});
