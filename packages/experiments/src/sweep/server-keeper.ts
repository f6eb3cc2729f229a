import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { PlanError, parsePlan, parseUrl, ServerError, targetOf } from '../../../core/src/index.js';
import { freePort, type ManagedServerOptions, withManagedServer } from '../managed-server.js';
import type { PlanOptions, RunSeries } from '../run-series.js';
import type { SavedRun } from '../saved-run.js';
import type { AxisValues } from './grid.js';
import { launchOf, placeholdersIn, type SweptServer } from './server-command.js';

interface HeldServer {
  died: AbortSignal;
  /** Ends the server. Rejects with the end of its log if it had died. */
  release(): Promise<void>;
}

type RunningSetting = HeldServer & { setting: number; endpoint: PlanOptions['endpoint'] };

/** Keeps a server up across jobs, which the job runner calls one by one. */
function holdServer(options: ManagedServerOptions): Promise<HeldServer> {
  const held = Promise.withResolvers<HeldServer>();
  const released = Promise.withResolvers<void>();
  const release = (): Promise<void> => {
    released.resolve();
    return ended;
  };
  const ended = withManagedServer(options, (died) => {
    held.resolve({ died, release });
    return released.promise;
  });
  ended.catch(held.reject);
  return held.promise;
}

/** A dying server drops its connections a moment before its exit is heard of. */
const EXIT_NEWS_MS = 300;

/** Has the server of one setting up at a time, and starts it only when a run needs it. */
export class ServerKeeper {
  readonly #server: SweptServer;
  readonly #series: RunSeries<SavedRun>;
  #current: RunningSetting | undefined;
  /** A setting that did not start is not waited for again at each of its points. */
  readonly #startErrors = new Map<number, unknown>();

  constructor(server: SweptServer, series: RunSeries<SavedRun>) {
    this.#server = server;
    this.#series = series;
  }

  async run(setting: number, values: AxisValues, id: string, textIndex: number, plan: PlanOptions): Promise<SavedRun> {
    if (this.#current?.setting !== setting || this.#current.died.aborted) await this.close();
    this.#current ??= await this.#start(setting, values);
    const { died, endpoint, release } = this.#current;
    const run = this.#series.run(id, textIndex, { ...plan, endpoint }, { cancelSignal: died });
    const hasFailures = await run.then(
      ({ summary }) => summary.requests.failed > 0,
      () => true,
    );
    if (hasFailures) await sleep(EXIT_NEWS_MS);
    if (died.aborted) await release();
    return run;
  }

  async close(): Promise<void> {
    // A death in a run was that run's failure, and one between runs harmed no figure.
    await this.#current?.release().catch(() => {});
    this.#current = undefined;
  }

  async #start(setting: number, values: AxisValues): Promise<RunningSetting> {
    if (this.#startErrors.has(setting)) throw this.#startErrors.get(setting);
    const { plan, signal, options } = this.#series;
    const { command: _command, settings: _settings, ...limits } = this.#server;
    const picksPort = !plan.endpoint?.baseUrl && placeholdersIn(this.#server).includes('port');
    const endpoint = picksPort ? { ...plan.endpoint, baseUrl: `http://127.0.0.1:${await freePort()}` } : plan.endpoint;
    const checked = parsePlan({ endpoint }).endpoint;
    const { port, protocol } = parseUrl(checked.baseUrl, 'endpoint.baseUrl');
    try {
      const held = await holdServer({
        ...limits,
        ...launchOf(this.#server, values, port || (protocol === 'https:' ? 443 : 80)),
        target: targetOf(checked),
        logFile: options.outputDir && join(options.outputDir, 'logs', `server-${setting + 1}.log`),
        signal,
        cancelSignal: options.cancelSignal,
      });
      return { ...held, setting, endpoint };
    } catch (error) {
      if (error instanceof ServerError) this.#startErrors.set(setting, error);
      throw error instanceof PlanError ? this.#series.fatal(error) : error;
    }
  }
}
