import { type ChildProcessByStdio, spawn } from 'node:child_process';
import { once } from 'node:events';
import { readdirSync } from 'node:fs';
import type { Readable } from 'node:stream';
import { setTimeout as sleep } from 'node:timers/promises';
import { messageOf, PlanError } from '../../core/src/index.js';
import { linuxProcess, sendSignal } from './processes.js';

export interface ProcessGroup {
  leader: ChildProcessByStdio<null, Readable, Readable>;
  /** SIGTERM, then SIGKILL after the grace or once `hurry` is aborted. Resolves when every member has gone. */
  end(graceMs: number, hurry?: AbortSignal): Promise<void>;
}

const POLL_MS = 50;
/** A killed process may take this long to give back its GPU. */
const KILL_WAIT_MS = 30_000;
export const ORPHAN_GRACE_SECONDS = 3;

// Its input closes when we die, however we die. It then ends the group, whose id cannot be reused while it has members.
const WATCHDOG = `read group || exit; read never; kill -s TERM -- "-$group"; n=0
while kill -s 0 -- "-$group"; do
  [ $n -ge ${ORPHAN_GRACE_SECONDS} ] && { kill -s KILL -- "-$group"; exit; }
  n=$((n + 1)); sleep 1
done`;

const signalGroup = (group: number, signal: NodeJS.Signals | 0): boolean => sendSignal(-group, signal) === 'sent';

function isLiveMember(pid: string, group: number): boolean {
  const found = linuxProcess(Number(pid));
  return found?.group === group && found.isAlive;
}

function hasMembers(group: number): boolean {
  if (!signalGroup(group, 0)) return false;
  // In a container with no init, dead orphans are never reaped and still take signals.
  return process.platform !== 'linux' || readdirSync('/proc').some((pid) => Number(pid) && isLiveMember(pid, group));
}

async function emptiesWithin(group: number, limitMs: number, hurry?: AbortSignal): Promise<boolean> {
  const deadlineMs = performance.now() + limitMs;
  while (hasMembers(group)) {
    if (hurry?.aborted || performance.now() >= deadlineMs) return false;
    await sleep(POLL_MS);
  }
  return true;
}

/** Starts a program, with no shell, as the leader of a new process group that cannot outlive this process. */
export async function startProcessGroup(
  [program = '', ...args]: readonly string[],
  options: { env: NodeJS.ProcessEnv; cwd?: string | undefined },
): Promise<ProcessGroup> {
  if (process.platform === 'win32') throw new PlanError('Starting a server needs Linux or macOS. Start it yourself.');
  const watchdog = spawn('/bin/sh', ['-c', WATCHDOG], { detached: true, stdio: ['pipe', 'ignore', 'ignore'] });
  await once(watchdog, 'spawn');
  watchdog.stdin.on('error', () => {});
  const watchdogClosed = once(watchdog, 'close');
  const dismissWatchdog = async (): Promise<void> => {
    watchdog.kill('SIGKILL');
    await watchdogClosed;
  };

  let leader: ProcessGroup['leader'];
  try {
    leader = spawn(program, args, { ...options, detached: true, stdio: ['ignore', 'pipe', 'pipe'] });
    if (leader.pid) watchdog.stdin.write(`${leader.pid}\n`);
    await once(leader, 'spawn');
  } catch (error) {
    await dismissWatchdog();
    const hint = /\s/.test(program) ? 'Give the program and each argument separately: no shell splits them.' : '';
    throw new PlanError(`Cannot start the server: ${messageOf(error)}. ${hint || 'Check that it is installed.'}`);
  }

  const group = leader.pid as number;
  async function end(graceMs: number, hurry?: AbortSignal): Promise<void> {
    signalGroup(group, 'SIGTERM');
    if (!(await emptiesWithin(group, graceMs, hurry))) {
      signalGroup(group, 'SIGKILL');
      await emptiesWithin(group, KILL_WAIT_MS);
    }
    await dismissWatchdog();
  }
  // Only once: when the group has gone, its id may come to belong to someone else.
  let ending: Promise<void> | undefined;
  return { leader, end: (graceMs, hurry) => (ending ??= end(graceMs, hurry)) };
}
