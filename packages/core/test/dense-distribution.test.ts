import { expect, test } from 'vitest';
import { Distribution } from '../src/metrics/distribution.js';

test('a distribution of very many buckets holds what its small parts hold', () => {
  const whole = new Distribution();
  const expected = new Map();
  // From a microsecond to beyond 31 bits, and back, so that buckets are hit before and after the switch.
  for (let step = -12_000; step <= 12_000; step++) {
    const ms = Math.exp((12_000 - Math.abs(step)) / 500) / 1000;
    const part = new Distribution();
    for (const distribution of [whole, part]) distribution.add(ms, 2);
    const [us] = part.save().buckets;
    expected.set(us, (expected.get(us) ?? 0) + 2);
  }
  const { buckets } = whole.save();
  expect(buckets).toHaveLength(2 * expected.size);
  expect(new Map(buckets.flatMap((us, at) => (at % 2 === 0 ? [[us, buckets[at + 1]]] : [])))).toEqual(expected);
  expect(whole.count).toBe(48_002);
});
