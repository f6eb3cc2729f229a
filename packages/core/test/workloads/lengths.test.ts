import { describe, expect, it } from 'vitest';
import { dryRun } from '../../src/public.js';
import { randomFor } from '../../src/random.js';
import { lengthsOf } from '../../src/workloads/lengths.js';
import { fakeRun } from '../support/fake-run.js';
import { socketRun } from '../support/socket-run.js';
import { firstOf, mean, opened } from './support.js';

function drawn(text: string) {
  const lengths = lengthsOf(text, { min: 1, max: 1e6, isWhole: true });
  const random = randomFor(text);
  return { lengths, values: Array.from({ length: 100_000 }, () => lengths.draw(random)) };
}

describe('distributions', () => {
  it.each([
    ['uniform:1:4', 2.5, 1, 4],
    ['normal:100:100', 100, 1, 500],
    ['Normal:1.5:1', 1.5, 1, 6],
    ['lognormal:1000:2000', 1000, 1, 1e6],
    ['log-normal:1_000:2000:3000', 1000, 1, 3000],
    ['list:10@3:50', 20, 10, 50],
  ])('%s keeps its mean, in whole numbers within its limits', (text, asked, min, max) => {
    const { lengths, values } = drawn(text);
    expect(lengths.mean).toBeCloseTo(asked, 6);
    expect(mean(values) / asked).toBeCloseTo(1, 1.5);
    expect(values.filter((value) => !Number.isInteger(value) || value < min || value > max)).toEqual([]);
  });

  it.each(['normal:1000:200', 'lognormal:1000:200'])('%s has its deviation', (text) => {
    expect(Math.sqrt(mean(drawn(text).values.map((value) => (value - 1000) ** 2))) / 200).toBeCloseTo(1, 1.5);
  });

  it.each([
    ['uniform:5:2', 'MIN is above MAX'],
    ['uniform:0:2', 'from 1 to'],
    ['uniform:1,5', 'expected a number, uniform:MIN:MAX'],
    ['normal:100', 'expected a number, uniform'],
    ['normal:100:-1', 'SD must be'],
    ['lognormal:100:10:50', 'MEAN is above MAX'],
    ['list:5@0', 'weight'],
    ['list:1.5', 'whole number'],
    ['zipf:2', 'not "zipf:2"'],
    [1.5, 'whole number'],
  ])('refuses %s', async (isl, message) => {
    await expect(dryRun({ workload: { isl } })).rejects.toThrow(new RegExp(`\`workload.isl\`.*${message}`));
  });
});

describe('the synthetic workload', () => {
  it.each([
    { numTurns: 'uniform:1:9', hitRate: 0.8 },
    { numTurns: 'lognormal:4:4:20', hitRate: 0.85, sharedSystemPromptRatio: 0.5 },
    { numTurns: 'list:1@3:3', sharedSystemPromptRatio: 0 },
    { numTurns: 3, hitRate: 0.7, historyTokens: 20 },
  ])('keeps the mean input and the hit rate for %o', async (options) => {
    const workload = { isl: 'lognormal:3000:1500', osl: 'uniform:50:150', ...options };
    const run = await dryRun({ workload, load: { numSessions: 30_000 }, seed: 1 });
    expect(run.inputTokens / run.requests / 3000).toBeCloseTo(1, 1.5);
    expect(run.outputTokens / run.requests / 100).toBeCloseTo(1, 1.5);
    expect(run.expectedHitRate).toBeCloseTo(run.plan.workload.hitRate, 1.7);
  });

  it('sends one-turn prompts of exactly the drawn lengths', async () => {
    const workload = { isl: 'list:37:501', osl: 'list:2:5', hitRate: 0.3, sharedSystemPromptRatio: 0.7 };
    const { records } = await socketRun({ workload, load: { concurrency: 4, numSessions: 40 }, seed: 1 });
    expect(new Set(records.map((record) => record.inputTokens))).toEqual(new Set([37, 501]));
    expect(new Set(records.map((record) => record.outputTokens))).toEqual(new Set([2, 5]));
  });

  it('draws prefixes by their skew', async () => {
    const conversations = firstOf(await opened({ numPrefixes: 3, prefixSkew: 1 }), 22_000);
    const shares = ['shared', 'shared1', 'shared2'].map((key) =>
      mean(conversations.map(({ messages }) => Number(messages[0].content[0].key === key))),
    );
    expect(shares).toEqual([6 / 11, 3 / 11, 2 / 11].map((share) => expect.closeTo(share, 1.7)));
  });

  it.each([0, 'auto'] as const)('expects the hits of many prefixes with warm-up %s', async (warmUp) => {
    const workload = { isl: 'uniform:600:1000', osl: 1, hitRate: 0.8, numPrefixes: 30, prefixSkew: 0.5 };
    const { summary } = await socketRun({ workload, load: { concurrency: 1, numSessions: 50, warmUp }, seed: 1 });
    const { expectedHitRate, observedHitRate } = summary.cache;
    expect(observedHitRate).toBeCloseTo(expectedHitRate, 1.5);
    expect(expectedHitRate > 0.75).toBe(warmUp === 'auto');
  });

  it('refuses prefixes that would change nothing', async () => {
    await expect(opened({ hitRate: 0, numPrefixes: 4 })).rejects.toThrow('no shared system prompt');
    await expect(opened({ prefixSkew: 1 })).rejects.toThrow('needs `workload.numPrefixes`');
  });

  it('draws each pause by its conversation and turn, however the load is split', async () => {
    const pausesWith = async (workers: number) => {
      const load = { concurrency: 4, numSessions: 100, thinkTimeSeconds: 'uniform:1:3' };
      const { records } = await fakeRun({ workload: { isl: 60, osl: 2, numTurns: 2 }, load, workers });
      records.sort((a, b) => a.conversation - b.conversation || a.turn - b.turn);
      return records.flatMap(({ turn, startMs }, at) =>
        turn === 1 ? Math.round(startMs - records[at - 1].endMs) : [],
      );
    };
    const pausesMs = await pausesWith(1);
    expect(await pausesWith(2)).toEqual(pausesMs);
    expect(Math.min(...pausesMs)).toBeGreaterThanOrEqual(1000);
    expect(Math.max(...pausesMs)).toBeGreaterThan(2800);
    expect(mean(pausesMs) / 2000).toBeCloseTo(1, 0.7);
  });
});
