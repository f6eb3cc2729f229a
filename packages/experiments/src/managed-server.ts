import { once } from 'node:events';
import { type AddressInfo, connect, createServer } from 'node:net';
import { setTimeout as sleep } from 'node:timers/promises';
import { anyOf, callServer, PlanError, pause, ServerError, type Target } from '../../core/src/index.js';
import { ORPHAN_GRACE_SECONDS, type ProcessGroup, startProcessGroup } from './process-group.js';
import { openServerLog, type ServerLog, secretsIn } from './server-log.js';

export interface ManagedServerOptions {
  /** The program and its arguments. No shell reads them. */
  command: readonly string[];
  /** Where the server will listen, with any key that it wants. */
  target: Target;
  /** Added to the inherited environment. */
  env?: Record<string, string> | undefined;
  cwd?: string | undefined;
  /** The route that answers 200 once the server is ready. Default `/health`. */
  healthPath?: string | undefined;
  /** Default 600. */
  startTimeoutSeconds?: number | undefined;
  /** From SIGTERM to SIGKILL. Default 30. */
  stopTimeoutSeconds?: number | undefined;
  /** The server's output is appended here, without secrets. */
  logFile?: string | undefined;
  /** Ends the wait for health. */
  signal?: AbortSignal | undefined;
  /** Ends the wait between SIGTERM and SIGKILL. */
  cancelSignal?: AbortSignal | undefined;
}

const MAX_POLL_MS = 1000;
const CONNECT_TIMEOUT_MS = 2000;
const LAST_OUTPUT_MS = 500;

/** A loopback port that is free now: the first from `from` up, or any. */
export async function freePort(from = 0): Promise<number> {
  for (let port = from; ; port++) {
    const server = createServer().listen(port, '127.0.0.1');
    try {
      await once(server, 'listening');
      return (server.address() as AddressInfo).port;
    } catch (error) {
      if ((error as NodeJS.ErrnoException).code !== 'EADDRINUSE') throw error;
    } finally {
      await new Promise((resolve) => server.close(resolve));
    }
  }
}

function isListening(origin: string): Promise<boolean> {
  const { hostname, port, protocol } = new URL(origin);
  const socket = connect(Number(port) || (protocol === 'https:' ? 443 : 80), hostname.replace(/^\[|\]$/g, ''));
  return once(socket, 'connect', { signal: AbortSignal.timeout(CONNECT_TIMEOUT_MS) })
    .then(
      () => true,
      () => false,
    )
    .finally(() => socket.destroy());
}

/** Whatever answers there would pass the health check, and be measured in place of our server. */
async function requireFreePort({ route }: Target, limitMs: number, signal?: AbortSignal): Promise<void> {
  // The server of a run that was just killed may still be on its way out.
  const deadlineMs = performance.now() + Math.min(limitMs, (ORPHAN_GRACE_SECONDS + 1) * 1000);
  while (await isListening(route.origin)) {
    if (performance.now() >= deadlineMs) {
      throw new PlanError(`Something already listens at ${route.origin}. Stop it, or give the server another port.`);
    }
    await sleep(100, undefined, { signal });
  }
}

/** Resolves with nothing once the server is healthy, or at the deadline with what it last said. */
async function waitForHealth(
  target: Target,
  path: string,
  limitMs: number,
  signal: AbortSignal,
): Promise<string | undefined> {
  const startMs = performance.now();
  let lastAnswer = 'no answer';
  for (let waitedMs = 0; waitedMs < limitMs; waitedMs = performance.now() - startMs) {
    try {
      const { status } = await callServer(target, path, { signal, timeoutMs: Math.min(60_000, limitMs - waitedMs) });
      if (status === 200) return undefined;
      lastAnswer = `HTTP ${status}`;
    } catch (error) {
      if (!(error instanceof ServerError)) throw error;
      if (error.reason !== 'timeout') lastAnswer = error.reason;
    }
    await sleep(Math.min(MAX_POLL_MS, 20 + waitedMs / 20), undefined, { signal });
  }
  return lastAnswer;
}

function failureWithLog(reason: string, what: string, log: ServerLog): ServerError {
  const tail = log.tail().replace(/^(?=.)/gm, '  ');
  return new ServerError(reason, `${what} ${tail ? `Its log ends:\n${tail}` : 'It printed nothing.'}`);
}

async function superviseServer<Result>(
  group: ProcessGroup,
  log: ServerLog,
  options: ManagedServerOptions,
  work: (died: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const { target, healthPath = '/health', startTimeoutSeconds = 600, stopTimeoutSeconds = 30, signal } = options;
  const { leader } = group;
  const death = new AbortController();
  leader.once('exit', () => death.abort());
  const closed = new AbortController();
  leader.once('close', () => closed.abort());
  log.follow(leader.stdout);
  log.follow(leader.stderr);

  let isReady = false;
  async function startAndWork(): Promise<Result> {
    const stop = anyOf(death.signal, signal);
    const lastAnswer = await waitForHealth(target, healthPath, startTimeoutSeconds * 1000, stop);
    if (lastAnswer) {
      const what = `The server was not ready within ${startTimeoutSeconds} s (${healthPath}: ${lastAnswer}).`;
      throw failureWithLog('server-not-ready', what, log);
    }
    isReady = true;
    return work(death.signal);
  }
  const [outcome] = await Promise.allSettled([startAndWork()]);
  // A dying server drops its connections a moment before we hear of its exit.
  if (outcome.status === 'rejected' && isReady && !signal?.aborted) await pause(LAST_OUTPUT_MS, closed.signal);
  const hasDied = death.signal.aborted;

  await group.end(stopTimeoutSeconds * 1000, options.cancelSignal);
  // A process that left the group may hold the pipes open.
  await pause(LAST_OUTPUT_MS, closed.signal);
  leader.stdout.destroy();
  leader.stderr.destroy();
  if (hasDied) {
    const how = leader.signalCode ? `was ended by ${leader.signalCode}` : `exited with code ${leader.exitCode}`;
    throw failureWithLog('server-exited', `The server ${how} ${isReady ? 'under load' : 'before it was ready'}.`, log);
  }
  if (outcome.status === 'rejected') throw outcome.reason;
  return outcome.value;
}

/**
 * Starts a server, waits for its health, runs `work`, and ends the server's whole process group whatever happens.
 * If the server dies, `died` is aborted so that `work` can stop early, and the call rejects with the end of the log.
 * A `PlanError` means that nothing was started: the port is taken, or the program is missing.
 */
export async function withManagedServer<Result>(
  options: ManagedServerOptions,
  work: (died: AbortSignal) => Promise<Result>,
): Promise<Result> {
  const { command, target, cwd, startTimeoutSeconds = 600, signal } = options;
  await requireFreePort(target, startTimeoutSeconds * 1000, signal);
  signal?.throwIfAborted();
  const env = { ...process.env, ...options.env };
  const log = openServerLog([...target.secrets, ...secretsIn(command, env)], options.logFile);
  try {
    return await superviseServer(await startProcessGroup(command, { env, cwd }), log, options, work);
  } finally {
    log.close();
  }
}
