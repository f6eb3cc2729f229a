import { existsSync } from 'node:fs';
import { delimiter, join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { type Browser, chromium } from 'playwright-core';
import { afterAll, beforeAll, expect, onTestFinished, test } from 'vitest';
import { readSweep } from '../../../../dist/experiments/src/index.js';
import { writeReport } from '../../../../dist/report/src/public.js';
import { tempDir } from '../../../core/test/support/resources.js';
import {
  edit,
  failedRun,
  HOSTILE,
  killedRun,
  readJson,
  savedGpustack,
  savedRun,
  savedSearch,
  savedSpecSweep,
  savedSweep,
} from '../saved.js';

let browser: Browser;
beforeAll(async () => {
  const executablePath = process.env.PATH.split(delimiter)
    .map((folder) => join(folder, 'chromium'))
    .find(existsSync);
  if (!executablePath) throw new Error('This test needs chromium on PATH.');
  browser = await chromium.launch({ executablePath });
});
afterAll(() => browser?.close());

/** Opens the report, and checks what must hold for every page, wide and narrow. */
async function open(folders) {
  const url = pathToFileURL(await writeReport(folders)).href;
  const page = await browser.newPage({ offline: true });
  const problems = [];
  page.on('console', (message) => problems.push(message.text()));
  page.on('pageerror', (error) => problems.push(error.message));
  page.on('request', (request) => request.url() === url || problems.push(request.url()));
  onTestFinished(async () => {
    await page.close();
    expect(problems).toEqual([]);
  });
  await page.goto(url);
  for (const [width, colorScheme] of [
    [360, 'dark'],
    [1280, 'light'],
  ]) {
    await page.setViewportSize({ width, height: 800 });
    await page.emulateMedia({ colorScheme });
    await expect.poll(() => page.evaluate(() => document.documentElement.scrollWidth), { timeout: 20_000 }).toBe(width);
  }
  // Axes and grids are grey, so only a series leaves coloured pixels.
  const blankCharts = () =>
    page.$$eval('figure', (figures) =>
      figures.flatMap((figure) => {
        const canvas = figure.querySelector('canvas');
        const { data } = canvas.getContext('2d').getImageData(0, 0, canvas.width, canvas.height);
        const hasColor = data.some((red, at) => at % 4 === 0 && data[at + 3] > 99 && Math.abs(red - data[at + 2]) > 60);
        return hasColor ? [] : figure.querySelector('b').textContent;
      }),
    );
  await expect.poll(blankCharts, { timeout: 20_000 }).toEqual([]);
  expect(await page.locator('figure').count()).toBeGreaterThan(0);
  await page.locator('.u-over').first().hover();
  expect(await page.evaluate(() => [window.pwned, document.images.length])).toEqual([undefined, 0]);
  expect(await page.locator('script:not([type="application/json"])').count()).toBe(1);
  expect(await page.innerText('main')).not.toMatch(/undefined|NaN|Infinity|\[object/);
  return page;
}

const rowOf = (page, label) =>
  page.$$eval(
    'tr',
    (rows, wanted) =>
      rows.map((row) => [...row.cells].map((cell) => cell.textContent)).find(([first]) => first.startsWith(wanted)),
    label,
  );

/** The text is the value, to the digits that it shows. */
function expectShown(text, value) {
  const [digits, decimals = ''] = /[\d,]+(?:\.(\d+))?/.exec(text);
  expect(digits.replaceAll(',', '')).toBe(value.toFixed(decimals.length));
}

test("a run shows summary.json's figures, and hostile text as text", async () => {
  const { folder } = await savedRun(
    { serverMetrics: true },
    { model: HOSTILE, faults: [{ kind: 'http-status', every: 40 }] },
  );
  edit(join(folder, 'summary.json'), (text) => {
    const summary = JSON.parse(text);
    summary.verdict.findings.push({ code: 'x', message: HOSTILE });
    return JSON.stringify({ ...summary, failures: { [HOSTILE]: 1 }, failureSamples: { [HOSTILE]: HOSTILE } });
  });
  const { latencyMs, throughput, requests } = readJson(folder, 'summary.json');
  const page = await open(folder);
  const headline = [
    latencyMs.ttft.p50,
    latencyMs.itl.p50,
    latencyMs.e2e.p50,
    throughput.outputTokensPerSecond,
    requests.succeeded,
  ];
  const tiles = await page.locator('.tiles b').allTextContents();
  for (const [at, value] of headline.entries()) expectShown(tiles[at], value);
  for (const metric of ['ttft', 'itl', 'tpot', 'e2e']) {
    const [, ...cells] = await rowOf(page, metric.toUpperCase());
    for (const [at, name] of ['mean', 'p50', 'p90', 'p95', 'p99', 'max', 'count'].entries())
      expectShown(cells[at], latencyMs[metric][name]);
  }
  expect(await page.title()).toContain(HOSTILE);
  expect(await rowOf(page, '=1+1')).toEqual([HOSTILE, '1', HOSTILE]);
  expect(await page.locator('.verdict li').allTextContents()).toContain(HOSTILE);
});

test('dragging over one time chart zooms the others, and a double click undoes it', async () => {
  const page = await open((await savedRun()).folder);
  const chart = (title) => page.locator('figure', { has: page.getByText(title, { exact: true }) });
  const picture = () =>
    chart('Requests in flight')
      .locator('canvas')
      .evaluate((canvas) => canvas.toDataURL());
  const before = await picture();
  const area = chart('TTFT').locator('.u-over');
  await area.hover();
  const { x, y, width } = await area.boundingBox();
  await page.mouse.down();
  await page.mouse.move(x + width * 0.8, y + 50, { steps: 4 });
  await page.mouse.up();
  await expect.poll(async () => (await picture()) === before, { timeout: 20_000 }).toBe(false);
  await area.dblclick();
  await expect.poll(async () => (await picture()) === before, { timeout: 20_000 }).toBe(true);
});

test('a killed run, and one that all failed', async () => {
  expect(await (await open(await killedRun())).innerText('.verdict')).toContain('cut off');
  expect(await (await open((await failedRun()).folder)).innerText('.verdict')).toContain(
    'No measured request succeeded',
  );
});

test('several runs', async () => {
  const name = HOSTILE.replaceAll('/', '');
  const runs = [await savedRun(), await savedRun({}, { ttftMs: 30 }, join(tempDir(), name))];
  const page = await open(runs.map(({ folder }) => folder));
  const [, ...cells] = await rowOf(page, 'TTFT p50');
  for (const [at, { summary }] of runs.entries()) expectShown(cells[at], summary.latencyMs.ttft.p50);
  await page.locator('.u-over').first().hover();
  expect(await page.locator('.readout').first().textContent()).toContain(name);
});

test('a sweep, and two of them', async () => {
  const folder = await savedSweep('--model', HOSTILE);
  const page = await open(folder);
  for (const { label, figures } of (await readSweep(folder)).points)
    expectShown((await rowOf(page, label))[4], figures['ttft.p50'].mean);
  expect(await (await open([folder, await savedSweep()])).innerText('main')).toContain('Baseline (2)');
});

test('a search', async () => {
  const folder = await savedSearch('--model', HOSTILE);
  const { summary } = readJson(folder, 'experiment.json').jobs[0].result;
  expectShown((await rowOf(await open(folder), '20'))[4], summary.latencyMs.ttft.p50);
});

test('a speculative sweep', async () => {
  const folder = await savedSpecSweep();
  edit(join(folder, 'experiment.json'), (text) => text.replaceAll('"MTP steps=3"', () => JSON.stringify(HOSTILE)));
  const speeds = readJson(folder, 'experiment.json').jobs.flatMap(({ parameters, result }) =>
    parameters.concurrency === 1 ? result.outputTokensPerSecond : [],
  );
  expectShown((await rowOf(await open(folder), HOSTILE))[2], speeds[1] / speeds[0]);
});

test('a GPUStack experiment', async () => {
  const folder = await savedGpustack();
  edit(join(folder, 'experiment.json'), (text) =>
    text.replaceAll('"run": "a"', () => `"run": ${JSON.stringify(HOSTILE)}`),
  );
  const { throughput } = readJson(folder, 'experiment.json').jobs[0].result;
  expectShown((await rowOf(await open(folder), HOSTILE))[3], throughput.outputTokensPerSecond);
});
