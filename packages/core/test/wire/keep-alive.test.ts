import { expect, test } from 'vitest';
import { KeepAlive } from '../../src/endpoints/keep-alive.js';

test.each([
  [[], 0, false],
  [[0.1], 4, true],
  [[0.1], 6, false],
  [[199], 190, false],
  [[3000, 1], 1400, true],
  [[3000, 1], 1600, false],
])('with answers after %j ms idle, a socket idle for %d ms is known to be kept: %s', (answered, idleMs, isKept) => {
  const keepAlive = new KeepAlive();
  for (const ms of answered) keepAlive.noteAnsweredAfter(ms);
  expect(keepAlive.outlasts(idleMs)).toBe(isKept);
});
