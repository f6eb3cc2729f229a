import { EXIT } from './command.js';
import { log } from './terminal.js';

export interface Interrupts {
  /** Aborted by the first Ctrl-C or SIGTERM. */
  signal: AbortSignal;
  /** Aborted by the second. The third ends the process. */
  cancelSignal: AbortSignal;
}

const SIGNALS = ['SIGINT', 'SIGTERM', 'SIGHUP'] as const;
/** npm passes on a Ctrl-C that the terminal has already sent to us. */
const ECHO_MS = 50;

/** Runs `work` with signals that stop it in two stages. It resolves with an exit code. */
export async function withInterrupts(work: (interrupts: Interrupts) => Promise<number>): Promise<number> {
  const [stop, cancel] = [new AbortController(), new AbortController()];
  let lastMs = Number.NEGATIVE_INFINITY;
  function onSignal(): void {
    if (performance.now() - lastMs < ECHO_MS) return;
    lastMs = performance.now();
    if (cancel.signal.aborted) process.exit(EXIT.interrupted);
    log(
      stop.signal.aborted ? '\nCancelling.' : '\nStopping, and saving the results. Press Ctrl-C again to stop waiting.',
    );
    (stop.signal.aborted ? cancel : stop).abort();
  }
  for (const name of SIGNALS) process.on(name, onSignal);
  try {
    return await work({ signal: stop.signal, cancelSignal: cancel.signal });
  } catch (error) {
    if (stop.signal.aborted && (error as Error)?.name === 'AbortError') return EXIT.interrupted;
    throw error;
  } finally {
    for (const name of SIGNALS) process.off(name, onSignal);
  }
}
