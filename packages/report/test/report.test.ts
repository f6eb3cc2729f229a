import { copyFileSync, existsSync, mkdirSync, readdirSync, readFileSync, writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse } from 'csv-parse/sync';
import { HistogramLogReader } from 'hdr-histogram-js';
import { describe, expect, test } from 'vitest';
import { writeReport } from '../../../dist/report/src/public.js';
import { tempDir } from '../../core/test/support/resources.js';
import { pageMarkdown } from '../src/page/markdown.js';
import { edit, failedRun, HOSTILE, killedRun, savedGpustack, savedRun, savedSweep } from './saved.js';

const textOf = async (folders, format = 'html') => readFileSync(await writeReport(folders, { format }), 'utf8');
const rowsOf = async (folders, format) => parse(await textOf(folders, format), { columns: true });
const chartsIn = (html) =>
  Object.fromEntries(
    [...html.matchAll(/<script type="application\/json">(.*?)<\/script>/g)].map(([, json]) => {
      const chart = JSON.parse(json);
      return [chart.title, chart];
    }),
  );

/** Replaces a run's records with some of known times. */
function setRecords(folder, changes) {
  const path = join(folder, 'records.jsonl');
  const pattern = {
    ...JSON.parse(readFileSync(path, 'utf8').split('\n')[0]),
    phase: 'measured',
    outcome: { kind: 'ok' },
  };
  writeFileSync(path, changes.map((change) => `${JSON.stringify({ ...pattern, ...change })}\n`).join(''));
}

describe('the page', () => {
  test("draws the summary's own percentiles, window and counts", async () => {
    const { folder, summary } = await savedRun({ serverMetrics: true });
    const charts = chartsIn(await textOf(folder));
    const p90 = charts['TTFT by percentile'].series[0].points.find(({ name }) => name === 'p90');
    expect(p90.y).toBeCloseTo(summary.latencyMs.ttft.p90, 2);
    expect(charts.TTFT.bands[0].to).toBeCloseTo(summary.window.fromMs / 1000, 4);
    expect(charts['Queue and batch'].x).toEqual(charts.TTFT.x);
    const cloud = charts['TTFT against uncached tokens'].series.flatMap(({ points }) => points);
    const uncached = cloud.reduce((sum, { x }) => sum + x, 0);
    expect(uncached).toBeCloseTo(summary.tokens.input * (1 - summary.cache.observedHitRate), 3);
    for (const { x, y } of Object.values(charts)) expect(`${x.label} ${y.label}`).toMatch(/^.+ \(.+\) .+ \(.+\)$/);
  });

  test('is made for a run that was killed, one that all failed, and a lone summary', async () => {
    expect(await textOf(await killedRun())).toContain('The run was cut off');
    const { folder } = await failedRun();
    const html = await textOf(folder);
    expect(html).toContain('No measured request succeeded.');
    expect(
      chartsIn(html)
        ['Requests and failures'].series.at(-1)
        .points.some(({ y }) => y > 0),
    ).toBe(true);
    const lone = join(tempDir(), 'baseline.json');
    copyFileSync(join((await savedRun()).folder, 'summary.json'), lone);
    expect(Object.keys(chartsIn(await textOf(lone)))).toContain('TTFT by percentile');
    await expect(writeReport(lone, { format: 'hdr' })).rejects.toThrow(/needs a run's records/);
    await expect(writeReport(lone, { output: lone })).rejects.toThrow(/is what the report is made from/);
  });

  test('overlays folders under names that tell them apart, with a comparison', async () => {
    const root = tempDir();
    const [a, b] = [join(root, 'a/run'), join(root, 'b/run')];
    await savedRun({}, {}, a);
    await savedRun({ load: { concurrency: 2, numSessions: 4 } }, {}, b);
    const html = await textOf([a, b]);
    expect(chartsIn(html)['TTFT by percentile'].series.map(({ name }) => name)).toEqual(['a/run', 'b/run']);
    expect(html).toContain('Baseline (1)');
    expect(await textOf(join(root, 'a'))).toContain('concurrency 4');
  });

  test("has a sweep's intervals and SLO, and exports its runs", async () => {
    const folder = await savedSweep();
    const { series, limits } = chartsIn(await textOf(folder))['TTFT against throughput'];
    expect(series[1].points.map(({ yInterval }) => yInterval.length)).toEqual([2, 2, 2]);
    expect(limits).toEqual([{ at: 60, label: 'SLO 60 ms' }]);
    expect((await rowsOf(folder, 'summary-csv')).map(({ concurrency }) => concurrency).join('')).toBe('112244');
    expect(await rowsOf(folder, 'requests-csv')).toHaveLength(24);
    await expect(writeReport([folder, (await savedRun()).folder])).rejects.toThrow(/cannot share a page/);
  });
});

test('refuses what is not a run, a newer format and damage, and leaves no file', async () => {
  const empty = tempDir();
  await expect(writeReport(empty)).rejects.toThrow(/has no summary.json, run.json or experiment.json/);
  await expect(writeReport(join(empty, 'absent'))).rejects.toThrow(/does not exist/);
  const { folder } = await savedRun();
  const summaryPath = join(folder, 'summary.json');
  await expect(writeReport(folder, { format: 'pdf' })).rejects.toThrow(/`format`/);
  await expect(writeReport(folder, { output: summaryPath })).rejects.toThrow(/it holds results/);
  edit(summaryPath, (text) => text.replace('"verdict"', '"other"'));
  await expect(writeReport(folder)).rejects.toMatchObject({
    name: 'PlanError',
    message: expect.stringContaining('damaged'),
  });
  edit(summaryPath, (text) => text.replace('"formatVersion": 1', '"formatVersion": 2'));
  await expect(writeReport(folder)).rejects.toThrow(/format 2.*Upgrade/);
  expect(readdirSync(folder).filter((name) => name.startsWith('report'))).toEqual([]);
  mkdirSync(join(empty, 'out'));
  await writeReport((await failedRun()).folder, { output: join(empty, 'out') });
  expect(existsSync(join(empty, 'out/report.html'))).toBe(true);
});

describe('exports', () => {
  test('CSV has every request, and keeps a formula as text', async () => {
    const { folder, summary } = await savedRun({}, { model: HOSTILE });
    const measured = (await rowsOf(folder, 'requests-csv')).filter(({ phase }) => phase === 'measured');
    expect(measured).toHaveLength(36);
    expect(Math.max(...measured.map((row) => Number(row.ttft_ms)))).toBe(summary.latencyMs.ttft.max);
    const [row] = await rowsOf(folder, 'summary-csv');
    expect(row).toMatchObject({ model: `'${HOSTILE}`, e2e_p99_ms: String(summary.latencyMs.e2e.p99) });
    setRecords(folder, [{ sessionId: '@SUM(A1)', outcome: { kind: 'failed', reason: 'x', message: '-2+3,"\n' } }]);
    expect(await rowsOf(folder, 'requests-csv')).toMatchObject([
      { session_id: "'@SUM(A1)", failure_message: `'-2+3,"\n`, ttft_ms: '' },
    ]);
  });

  test("CSV has a row for each of GPUStack's benchmarks", async () => {
    const rows = await rowsOf(await savedGpustack(), 'summary-csv');
    expect(rows.map(({ run, load, ttft_mean_ms }) => `${run} ${load} ${ttft_mean_ms}`)).toEqual([
      'a 1 80',
      'a 4 80',
      'b 1 80',
      'b 4 80',
    ]);
  });

  test('Markdown shows any text as it is', () => {
    const table = { kind: 'table', head: ['a|b'], rows: [['<img src=x>\n# [a](b) *c* @team|x http://a.test']] };
    const blocks = [table, { kind: 'note', text: '1. one' }, { kind: 'code', text: '```\nx' }];
    expect(pageMarkdown({ title: '`t`', subtitle: '- s', sections: [{ blocks }] }).split('\n\n')).toEqual([
      '## \\`t\\`',
      '\\- s',
      '| a\\|b |\n| --- |\n| \\<img src=x\\> \\# \\[a\\](b) \\*c\\* `@team\\|x` `http://a.test` |',
      '1\\. one',
      '````sh\n```\nx\n````\n',
    ]);
  });

  test("vLLM's result follows vLLM's definitions", async () => {
    const { folder } = await savedRun({ load: { concurrency: 3, numSessions: 1, warmUp: 0 }, slo: { tpot: 250 } });
    const reply = (sentMs, ttft, e2e, tokens) => ({
      ...{ startMs: sentMs, sentMs, firstOutputMs: sentMs + ttft, finishMs: sentMs + e2e, endMs: sentMs + e2e },
      ...{ outputTokens: tokens, frames: tokens },
    });
    const warmUp = { ...reply(0, 999, 9999, 2), phase: 'warm-up' };
    setRecords(folder, [reply(0, 100, 500, 5), reply(600, 200, 1400, 5), reply(700, 600, 600, 1), warmUp]);
    expect(JSON.parse(await textOf(folder, 'vllm'))).toMatchObject({
      request_rate: 'inf',
      max_concurrency: 3,
      duration: 2,
      completed: 3,
      request_throughput: 1.5,
      request_goodput: 1,
      mean_ttft_ms: 300,
      median_ttft_ms: 200,
      p99_ttft_ms: expect.closeTo(592),
      mean_tpot_ms: 200,
      std_tpot_ms: 100,
      max_concurrent_requests: 3,
      max_output_tokens_per_s: 6,
    });
  });

  test("an HdrHistogram log reads back to the summary's counts and percentiles", async () => {
    const { folder, summary } = await savedRun({ load: { requestRate: 40, durationSeconds: 1.2, warmUp: 0 } });
    const reader = new HistogramLogReader(await textOf(folder, 'hdr'));
    const byTag = {};
    for (let interval = reader.nextIntervalHistogram(); interval; interval = reader.nextIntervalHistogram()) {
      if (byTag[interval.tag]) Object.assign(byTag[interval.tag], { autoResize: true }).add(interval);
      else byTag[interval.tag] = interval;
    }
    for (const metric of ['ttft', 'itl', 'e2e']) {
      expect(byTag[metric].totalCount).toBe(summary.latencyMs[metric].count);
      expect(byTag[metric].getValueAtPercentile(50) / 1000).toBeCloseTo(summary.latencyMs[metric].p50, 1);
    }
  });
});
