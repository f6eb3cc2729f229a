import { assumedSetup, type Setup } from '../../src/endpoints/preflight.js';
import type { TurnRecord } from '../../src/metrics/record.js';
import type { Tick } from '../../src/metrics/tick.js';
import { splitHooks } from '../../src/run/hooks.js';
import { jobsOf, threadsFor } from '../../src/run/load.js';
import { manifestOf } from '../../src/run/manifest.js';
import { prepareRun } from '../../src/run/prepare.js';
import { Recorder } from '../../src/run/recorder.js';
import type { BenchmarkOptions } from '../../src/run/run.js';
import type { ConversationLoop } from '../../src/runners/conversation-loop.js';
import type { LoopReport } from '../../src/runners/loop-watch.js';
import { startShard, toolsFor } from '../../src/runners/start-shard.js';
import { Dealer, Supply } from '../../src/runners/supply.js';
import { makeShard, shareOf } from '../../src/shard.js';
import { builtInTokenizer } from '../../src/text/built-in.js';
import { demandOf } from '../../src/threads/sizing.js';
import { FakeClock } from './fake-clock.js';
import { reply, type Server, scriptedServer } from './scripted-server.js';

const MAX_RUN_MS = 4 * 3600_000;
// One for all runs, since its encoder takes longer to load than a run takes.
const tokenizer = builtInTokenizer('cl100k_base');
const wordPool = tokenizer.words();

export interface FakeSettings {
  /** What the checks before the load would have found. */
  setup?: Partial<Setup>;
  interruptAtMs?: number;
  clock?: FakeClock;
  takeLoopReport?: () => LoopReport;
}

/**
 * Runs a chat plan on a fake clock that starts at 0, so that every time is exact. `workers` are shards on that one
 * clock. By default the seed is 1, warm-up is 0, and requests have 40 tokens in and 20 out.
 */
export async function fakeRun(options: BenchmarkOptions, server: Server = reply, settings: FakeSettings = {}) {
  const { clock = new FakeClock(), interruptAtMs, takeLoopReport } = settings;
  const defaults = { seed: 1, workload: { isl: 40, osl: 20 } };
  const [hooks, plan] = splitHooks({ ...defaults, ...options, load: { warmUp: 0, ...options.load } });
  const prepared = await prepareRun(plan);
  const { workload, pacing, shard } = prepared;
  const setup = { ...assumedSetup(prepared.target), reportsUsage: true, ...settings.setup };
  const demand = demandOf(pacing, workload.shape, setup, prepared.plan.load.thinkTimeSeconds);
  const run = { ...prepared, setup, wordPool, demand, logsPrompts: hooks.onPrompt !== undefined };
  const jobs = jobsOf(run, threadsFor(run), 0);
  const recorder = new Recorder(manifestOf(run, setup, jobs.length), hooks, undefined);
  const { requests, transport } = scriptedServer(clock, server);
  const { onError, onPrompt } = recorder;
  const main = new Dealer(workload.conversations(shard), shareOf(run.conversationLimit, shard), jobs.length, onError);
  const spares = new Dealer(makeShard(Infinity, shard, workload.spare), Infinity, jobs.length, onError);
  const records: TurnRecord[] = [];
  const ticks: Tick[] = [];
  const measuring = new Set(jobs);
  const running = new Set(jobs);

  const loops: ConversationLoop[] = jobs.map((job) => {
    const onMeasured = () => {
      if (measuring.delete(job) && measuring.size === 0) for (const loop of loops) loop.finish();
    };
    const sink = {
      onRecord: (record: TurnRecord) => void (records.push(record) && recorder.onRecord(record)),
      onTick: (tick: Tick) => void (ticks.push(tick) && recorder.onTick(tick)),
      onFinished: () => void (running.delete(job) && onMeasured()),
      ...{ onMeasured, onError, onPrompt },
    };
    const parts = {
      clock,
      transport: transport((tokens, atMs) => loops[job.thread]?.tally.addTokens(tokens, atMs, atMs)),
      main: new Supply(main.orderFor(job.thread), 1),
      spares: run.schedule.warmUp === 'auto' ? new Supply(spares.orderFor(job.thread), 1) : undefined,
      tools: toolsFor(job, tokenizer),
    };
    return startShard(job, { ...parts, sink, takeLoopReport }, 0);
  });

  recorder.note({ loadStartMs: 0 });
  if (interruptAtMs !== undefined) for (const loop of loops) clock.at(interruptAtMs, () => loop.interrupt());
  while (running.size > 0) {
    // An async source gets its turn before time moves on.
    if (main.isAsync) await new Promise(setImmediate);
    recorder.failure.signal.throwIfAborted();
    if (clock.nowMs() > MAX_RUN_MS) throw new Error('the run never ends');
    if (running.size > 0) clock.step();
  }
  prepared.tokenizer.close();
  const summary = await recorder.close(interruptAtMs !== undefined && interruptAtMs <= clock.nowMs());
  const codes = summary.verdict.findings.map(({ code }) => code);
  return { summary, codes, records, ticks, requests, endMs: clock.nowMs() };
}
