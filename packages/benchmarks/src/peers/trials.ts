import { startSimulator } from '../../../simulator/src/index.js';
import { MAX_CLIENT_CORES } from './cores.js';
import { type Finished, RATE_RUN_SECONDS, runMiddle, runTool, runWhole, type Work } from './measure.js';
import { median, type Sheet } from './sheet.js';
import { CLI, cliWith, FLOOR, PARSING_FLOOR, type Tool } from './tools.js';
import { verdicts } from './verdict-trial.js';
import { type Pace, type Truth, USUAL_PACE } from './yardstick.js';

export interface Sitting {
  tools: Tool[];
  repeats: number;
  sheet: Sheet;
}

type Trial = (sitting: Sitting) => Promise<void>;

const CHAT: Work = { api: 'chat', requests: 1, inputTokens: 200, outputTokens: 100 };
const REPLIES_PER_STREAM = 4;
const HELD_ERROR_MS = 5;
const START_LIMIT_MS = 20_000;
const isPython = ({ kind }: Tool): boolean => kind === 'Python peer';
const cliAndNativePeers = ({ tools }: Sitting): Tool[] => [CLI, ...tools.filter(({ kind }) => kind === 'native peer')];
const streamsOf = (streams: number, replies = REPLIES_PER_STREAM): Work => ({
  ...CHAT,
  streams,
  requests: streams * replies,
});

const rateOf = (rate: number): Work => ({ ...CHAT, rate, requests: rate * RATE_RUN_SECONDS, outputTokens: 2 });
const rateErrorPercent = (truth: Truth | undefined, rate: number): number | undefined =>
  truth && Math.abs(100 * (truth.arrival_rate / rate - 1));

/** Every tool in turn, again and again, so that a drift of the machine favours none. */
async function alternate({ tools, repeats }: Sitting, run: (tool: Tool) => Promise<unknown>): Promise<void> {
  for (let repeat = 0; repeat < repeats; repeat++) for (const tool of tools) await run(tool);
}

const startUpCpu = new Map<Tool, number>();

/** CPU seconds of a run, less those of a run of a few short requests. With one stream, Ray never ends its warm-up. */
async function netCpuSeconds(tool: Tool, cpuSeconds: number): Promise<number> {
  if (!startUpCpu.has(tool)) {
    const seconds: number[] = [];
    while (seconds.length < 3) {
      seconds.push((await runWhole(tool, { ...streamsOf(2), outputTokens: 2 }))?.cpuSeconds ?? Number.NaN);
    }
    startUpCpu.set(tool, median(seconds) as number);
  }
  return cpuSeconds - (startUpCpu.get(tool) as number);
}

async function noteErrors(sheet: Sheet, label: string, tool: Tool, work: Work, pace?: Pace) {
  const run = await runWhole(tool, work, pace);
  if (!run?.truth.ttft) return undefined;
  const { reported, truth } = run;
  for (const at of ['p50', 'p99'] as const) {
    sheet.add(`${label}: TTFT error ${at}, ms`, tool.name, Math.abs(reported[at] - run.truth.ttft[at]));
  }
  // A client that looks accurate because it sent less has failed, and a server that fell behind proves nothing.
  const meanStreams = (truth.arrival_rate * (truth.e2e?.p50 ?? 0)) / 1000;
  const { ttftMs, itlMs } = pace ?? USUAL_PACE;
  // By p90: the median stays on pace when the streams pile up once, and the client then sends less.
  const isFair = truth.backed_up === 0 && run.truth.ttft.p90 < 1.05 * ttftMs && (truth.tpot?.p90 ?? 0) < 1.05 * itlMs;
  sheet.add(`${label}: the server's own TTFT p50, ms`, tool.name, run.truth.ttft.p50);
  const isHeld = isFair && reported.isValid !== false && truth.peak_in_flight >= 0.99 * (work.streams ?? meanStreams);
  return { ...run, isHeld, errorMs: Math.abs(reported.p50 - run.truth.ttft.p50) };
}

async function noteCost(sheet: Sheet, label: string, tool: Tool, run?: Finished & { truth: Truth }): Promise<void> {
  if (!run) return;
  const cpuSeconds = await netCpuSeconds(tool, run.cpuSeconds);
  sheet.add(`${label}: CPU per token, µs`, tool.name, (cpuSeconds * 1e6) / run.truth.tokens);
  sheet.add(`${label}: peak memory, MB`, tool.name, run.peakMegabytes);
}

/** Climbs a ladder of stream counts. A tool leaves it once it fails a rung, and is past the rungs that compare it. */
const streams: Trial = async (sitting) => {
  const { sheet } = sitting;
  const held = new Map<Tool, number>();
  const fallen = new Set<Tool>();
  for (const count of [25, 50, 100, 200, 500, 700, 1000, 1400, 2000, 2800]) {
    const isCompared = (tool: Tool): boolean => count === 100 || (!isPython(tool) && [500, 1000].includes(count));
    const climbs = (tool: Tool): boolean => !fallen.has(tool) && (isPython(tool) ? count <= 500 : count >= 100);
    const tools = sitting.tools.filter((tool) => isCompared(tool) || climbs(tool));
    const errors = new Map(tools.map((tool) => [tool, [] as number[]]));
    await alternate({ ...sitting, tools }, async (tool) => {
      const label = `${count} streams`;
      const run = await noteErrors(sheet, label, tool, streamsOf(count));
      errors.get(tool)?.push(run?.isHeld ? run.errorMs : Number.POSITIVE_INFINITY);
      if (isCompared(tool)) await noteCost(sheet, label, tool, run);
    });
    for (const [tool, values] of errors) {
      if ((median(values) as number) >= HELD_ERROR_MS) fallen.add(tool);
      else if (!fallen.has(tool)) held.set(tool, count);
    }
  }
  for (const [tool, count] of held) sheet.add('Most streams held within 5 ms', tool.name, count);
};

const rates: Trial = async (sitting) => {
  const { sheet } = sitting;
  let tools = sitting.tools.filter(({ kind }) => kind !== 'floor');
  const delivered = new Map<Tool, number>();
  for (const rate of [1000, 5000, 7000, 10_000, 14_000, 20_000]) {
    const row = `${rate} requests/s: rate error, %`;
    await alternate({ ...sitting, tools }, async (tool) => {
      const truth = await runMiddle(tool, rateOf(rate));
      sheet.add(row, tool.name, rateErrorPercent(truth, rate));
      if (rate > 1000) return;
      for (const at of ['p50', 'p90'] as const)
        sheet.add(`1000 requests/s: gap error ${at}, ms`, tool.name, truth?.gap_error?.[at]);
    });
    tools = tools.filter((tool) => (median(sheet.values(row, tool.name)) ?? 1) <= 0.1);
    for (const tool of tools) delivered.set(tool, rate);
  }
  for (const [tool, rate] of delivered) sheet.add('Highest rate within 0.1%, requests/s', tool.name, rate);
};

const requestCost: Trial = (sitting) =>
  alternate(sitting, async (tool) => {
    const run = await runWhole(
      tool,
      { ...streamsOf(100, isPython(tool) ? 40 : 400), outputTokens: 2 },
      { ttftMs: 5, itlMs: 1 },
    );
    const cpuSeconds = run && (await netCpuSeconds(tool, run.cpuSeconds));
    sitting.sheet.add('CPU per request, µs', tool.name, run && ((cpuSeconds as number) * 1e6) / run.truth.requests);
  });

/** To the first prompt of full length, so that a tool's own checks count as its start-up. */
const start: Trial = (sitting) =>
  alternate({ ...sitting, tools: sitting.tools.filter(({ kind }) => kind !== 'floor') }, async (tool) => {
    for (const requests of tool.kind === 'turnpace' ? [100, 100_000] : [100_000]) {
      const row = `Start to first request, ${requests} prompts of 8192 tokens, ms (at most ${START_LIMIT_MS})`;
      if (sitting.sheet.values(row, tool.name).includes(START_LIMIT_MS)) continue;
      const arrived = new AbortController();
      const onRequest = ({ body }: { body: unknown }): void => {
        if (JSON.stringify(body ?? '').length > 2 * 8192) arrived.abort(performance.now());
      };
      const server = await startSimulator({ model: 'paced', ttftMs: 0, itlMs: 0, onRequest });
      const startMs = performance.now();
      const timer = setTimeout(() => arrived.abort(startMs + START_LIMIT_MS), START_LIMIT_MS);
      await runTool(tool, { ...CHAT, url: server.url, streams: 8, requests, inputTokens: 8192 }, arrived.signal);
      clearTimeout(timer);
      sitting.sheet.add(row, tool.name, Math.round(arrived.signal.reason - startMs));
      await server.close();
    }
  });

/** Ten times as long as the rung of 1,000 streams, so that what a run pays once counts for little. */
const longRun: Trial = (sitting) =>
  alternate({ ...sitting, tools: cliAndNativePeers(sitting) }, async (tool) => {
    const replies = 10 * REPLIES_PER_STREAM;
    const label = `1000 streams of ${replies} replies`;
    await noteCost(sitting.sheet, label, tool, await noteErrors(sitting.sheet, label, tool, streamsOf(1000, replies)));
  });

const cumulative: Trial = (sitting) =>
  alternate({ ...sitting, tools: [CLI, FLOOR, PARSING_FLOOR] }, async (tool) => {
    const run = await runWhole(
      tool,
      { ...streamsOf(8), api: 'generate', outputTokens: 4000 },
      { ttftMs: 50, itlMs: 1 },
    );
    const cpuSeconds = run && (await netCpuSeconds(tool, run.cpuSeconds));
    sitting.sheet.add(
      'Cumulative /generate, 4000 tokens: CPU per token, µs',
      tool.name,
      run && ((cpuSeconds as number) * 1e6) / run.truth.tokens,
    );
  });

/** The cost of a token in other servers' frames, which the simulator imitates. It is too slow for more streams. */
const shapes: Trial = async (sitting) => {
  const tools = cliAndNativePeers(sitting);
  const work = { ...streamsOf(200), outputTokens: 170 };
  for (const frameShape of ['vllm', 'sglang', 'llamacpp'] as const) {
    const server = await startSimulator({ model: 'paced', frameShape, ttftMs: 50, itlMs: 8, maxBatch: 200 });
    await alternate({ ...sitting, tools }, async (tool) => {
      const run = await runTool(tool, { ...work, url: server.url });
      const microseconds = run && (await netCpuSeconds(tool, run.cpuSeconds)) * 1e6;
      sitting.sheet.add(
        `${frameShape} frames, 200 streams: CPU per token, µs`,
        tool.name,
        microseconds && microseconds / (work.requests * work.outputTokens),
      );
    });
    await server.close();
  }
};

/** Our own errors on other work than single turns, to be read beside those at the same number of streams. */
const otherWork: Trial = async (sitting) => {
  const workloads: [string, number, string][] = [
    [
      '32 turns to 100,000 tokens, 64 streams',
      64,
      'direct --num-turns 32 --isl 51500 --osl 10 --hit-rate 0.94 --num-sessions 64',
    ],
    [
      '32 turns to 1,000 tokens, 64 streams',
      64,
      'direct --num-turns 32 --isl 510 --osl 10 --hit-rate 0.96 --num-sessions 64',
    ],
    [
      '3 turns of 237 tokens on completions, 300 streams',
      300,
      'direct --api completions --num-turns 3 --isl 1700 --osl 237 --num-sessions 300',
    ],
  ];
  for (const [label, count, flags] of workloads) {
    const tools = [cliWith(() => [...flags.split(' '), '--concurrency', count])];
    await alternate({ ...sitting, tools }, (tool) => noteErrors(sitting.sheet, label, tool, streamsOf(count)));
  }
};

/** The same load for each core, on more and more of them. The yardstick must use all the cores that it is given. */
const threads: Trial = async (sitting) => {
  const { sheet } = sitting;
  const tools = sitting.tools.filter((tool) => tool.kind !== 'floor' && !isPython(tool));
  for (let cores = 1; cores <= MAX_CLIENT_CORES; cores *= 2) {
    const [count, rate] = [1000 * cores, 5000 * cores];
    await alternate({ ...sitting, tools }, async (tool) => {
      const label = `${count} streams on ${cores}`;
      await noteCost(sheet, label, tool, await noteErrors(sheet, label, tool, { ...streamsOf(count), cores }));
      const truth = await runMiddle(tool, { ...rateOf(rate), cores });
      sheet.add(`${rate} requests/s on ${cores}: rate error, %`, tool.name, rateErrorPercent(truth, rate));
    });
  }
};

export const TRIALS: Record<string, Trial> = {
  streams,
  rates,
  requestCost,
  start,
  longRun,
  cumulative,
  shapes,
  otherWork,
  threads,
  verdicts,
};
