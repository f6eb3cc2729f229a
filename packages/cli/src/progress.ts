import type { Progress } from '../../core/src/index.js';
import { figure, log } from './terminal.js';

export interface ProgressDisplay {
  update(progress: Progress): void;
  stop(): void;
}

const PLAIN_LINE_SECONDS = 5;

const countsOf = ({ elapsedSeconds, sent, done, inFlight, failed, lagMs }: Progress): string =>
  `${elapsedSeconds.toFixed(0)} s  sent ${sent}  done ${done}  in flight ${inFlight}  failed ${failed}  lag ${figure(lagMs, 1)} ms`;

function plainLines(): ProgressDisplay {
  let last: Progress | undefined;
  return {
    update(progress) {
      if (last?.phase === progress.phase && progress.elapsedSeconds - last.elapsedSeconds < PLAIN_LINE_SECONDS) return;
      last = progress;
      log(`${progress.phase.padEnd(9)}  ${countsOf(progress)}`);
    },
    stop() {},
  };
}

/** A live bar on a terminal, and a line every few seconds elsewhere. Both go to standard error. */
export async function showProgress(): Promise<ProgressDisplay> {
  if (!process.stderr.isTTY) return plainLines();
  const { SingleBar, Presets } = (await import('cli-progress')).default;
  const options = { format: '{phase} {bar} {counts}', barsize: 12, clearOnComplete: true, gracefulExit: false };
  const bar = new SingleBar({ ...options, linewrap: true }, Presets.shades_classic);
  return {
    update(progress) {
      const payload = { phase: progress.phase.padEnd(9), counts: countsOf(progress) };
      if (bar.isActive) bar.update(progress.share ?? 0, payload);
      else bar.start(1, progress.share ?? 0, payload);
    },
    stop: () => bar.stop(),
  };
}
