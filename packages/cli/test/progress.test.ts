import { expect, onTestFinished, test } from 'vitest';
import { showProgress } from '../src/progress.js';
import { capture } from './support.js';

const at = (phase, elapsedSeconds) => ({
  phase,
  elapsedSeconds,
  sent: 9,
  done: 6,
  inFlight: 3,
  failed: 1,
  lagMs: 0.25,
  share: 0.5,
});

async function shown(isTTY: boolean, reports) {
  const written = capture('stderr');
  const wasTTY = process.stderr.isTTY;
  process.stderr.isTTY = isTTY;
  onTestFinished(() => {
    process.stderr.isTTY = wasTTY;
  });
  const display = await showProgress();
  for (const report of reports) display.update(report);
  display.stop();
  return written();
}

test('a log gets a line for each phase, and one every five seconds', async () => {
  const reports = [at('warm-up', 1), at('warm-up', 2), at('measured', 3), at('measured', 7), at('measured', 8)];
  const counts = 'sent 9  done 6  in flight 3  failed 1  lag 0.3 ms\n';
  expect(await shown(false, reports)).toBe(
    `warm-up    1 s  ${counts}measured   3 s  ${counts}measured   8 s  ${counts}`,
  );
});

test('a terminal gets a bar, which leaves no line behind', async () => {
  const text = await shown(true, [at('measured', 3)]);
  expect(text).toContain('measured  ██████░░░░░░ 3 s  sent 9  done 6  in flight 3  failed 1  lag 0.3 ms');
  expect(text).not.toContain('\n');
});
