import { afterEach, beforeEach, expect, test, vi } from 'vitest';
import { createEngine } from '../src/engine.js';
import { parseOptions } from '../src/options.js';
import { createTimers } from '../src/timers.js';
import { TokenSequence } from '../src/token-sequence.js';
import { words } from './client.js';

beforeEach(() => vi.useFakeTimers());
afterEach(() => vi.useRealTimers());

/** Submits jobs at time 0, and gives the time of each job's steps. With `tickMs`, timers fire late, on that grid. */
function stepTimes(options, prompts, outputTokens, tickMs = 0) {
  const settings = parseOptions({ ttftMs: 100, itlMs: 10, ...options });
  const timers = createTimers();
  const originMs = performance.now();
  const onGrid = (dueMs) => originMs + Math.ceil((dueMs - originMs) / tickMs) * tickMs;
  const engine = createEngine(settings, tickMs ? { at: (dueMs, task) => timers.at(onGrid(dueMs), task) } : timers);
  const times = prompts.map((prompt) => {
    const steps = [];
    const sequence = new TokenSequence(settings);
    sequence.addText(prompt);
    const progress = { cachedTokens: 0, outputTokens: 0, decodeSteps: 0 };
    const onStep = () => steps.push(Math.round(performance.now() - originMs));
    engine.submit({ sequence, arrivedMs: originMs, outputTokens, extraPrefillMs: 0, progress, onStep });
    return steps;
  });
  vi.runAllTimers();
  return times;
}

test('requests past the batch wait their turn', () => {
  const times = stepTimes({ maxBatch: 2 }, ['a', 'b', 'c', 'd', 'e'], 3);
  expect(times.join(' ')).toBe('100,110,120 100,110,120 220,230,240 220,230,240 340,350,360');
});

test('prefill costs time only for uncached tokens', () => {
  const prompt = words(100, 'a');
  expect(stepTimes({ maxBatch: 1, prefillMsPerToken: 2 }, [prompt, prompt], 1)).toEqual([[300], [300 + 108]]);
});

test('a larger batch has longer steps', () => {
  expect(stepTimes({ batchSlowdown: 0.5 }, ['a', 'b', 'c'], 3)[0]).toEqual([100, 120, 140]);
});

test('speculation takes fewer steps of the same length', () => {
  expect(stepTimes({ acceptLength: 3 }, ['a'], 10)).toEqual([[100, 110, 120, 130]]);
});

test('late timers cost no capacity', () => {
  // 20 slots and 2 s a request serve 200 requests in 20 s.
  const times = stepTimes({ maxBatch: 20 }, Array(200).fill('a'), 191, 32);
  expect(times.at(-1).at(-1)).toBe(20_000);
});

test('jitter is seeded, bounded and unbiased', () => {
  const firstTokens = (seed) => stepTimes({ jitter: 0.2, seed, maxBatch: 500 }, Array(500).fill('a'), 1).flat();
  const times = firstTokens(1);
  expect(firstTokens(1)).toEqual(times);
  expect(firstTokens(2)).not.toEqual(times);
  expect(Math.min(...times)).toBeGreaterThanOrEqual(80);
  expect(Math.max(...times)).toBeLessThanOrEqual(121);
  expect(Math.abs(times.reduce((sum, ms) => sum + ms) / times.length - 100)).toBeLessThan(2);
});
