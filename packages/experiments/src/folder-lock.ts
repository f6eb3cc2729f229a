import { randomUUID } from 'node:crypto';
import { existsSync, readlinkSync } from 'node:fs';
import { open, readdir, rm, utimes, writeFile } from 'node:fs/promises';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { setTimeout as sleep } from 'node:timers/promises';
import { z } from 'zod';
import { cannotWrite, PlanError, parseJson, TurnpaceError } from '../../core/src/index.js';
import { linuxProcess, procText, sendSignal } from './processes.js';

// Each process that wants a folder writes a file of its own there, and then looks for those of others. So of two,
// at least one sees the other; and no name is used twice, so a dead owner's file can be removed without a race.
// Of those that see each other, the one with the first name waits for the rest to give way.

const LOCK_PREFIX = 'experiment.lock-';
const GIVE_WAY_MS = 5000;
const LOOK_GAP_MS = 20;
const BEAT_MS = 1000;
/** An owner that cannot be looked up, such as one in another container, counts as dead after this long without a beat. */
const SILENCE_MS = 15_000;

const ownerSchema = z.object({
  host: z.string(),
  pid: z.int().positive(),
  /** A process id means the same only within one of these. */
  pidSpace: z.string(),
  /** Tells the owner from a later process with its id. Only Linux gives it. */
  startTicks: z.string().optional(),
});
type Owner = z.output<typeof ownerSchema>;

export interface FolderLock {
  /** Throws if another process took this one for dead, as it may after a long pause. */
  check(): void;
  release(): Promise<void>;
}

function thisProcess(): Owner {
  const [host, namespace] = [hostname(), '/proc/self/ns/pid'];
  const pidSpace = [host, procText('sys/kernel/random/boot_id'), existsSync(namespace) && readlinkSync(namespace)];
  return { host, pid: process.pid, pidSpace: pidSpace.join(' '), startTicks: linuxProcess(process.pid)?.startTicks };
}

/** Undefined if only its beat can tell. */
function isRunning({ pid, pidSpace, startTicks }: Owner, self: Owner): boolean | undefined {
  if (pidSpace !== self.pidSpace) return undefined;
  const found = linuxProcess(pid);
  if (found) return found.isAlive && found.startTicks === startTicks;
  return sendSignal(pid, 0) === 'absent' ? false : undefined;
}

/** Undefined once the file is gone. It is opened each time, which makes NFS give its true age. */
async function readLock(path: string): Promise<{ owner: Owner | undefined; beatMs: number } | undefined> {
  const file = await open(path).catch((error) => (error.code === 'ENOENT' ? undefined : Promise.reject(error)));
  if (!file) return undefined;
  try {
    const { data: owner } = ownerSchema.safeParse(parseJson(await file.readFile('utf8')));
    return { owner, beatMs: (await file.stat()).mtimeMs };
  } finally {
    await file.close();
  }
}

/** Watches for a change and not for an age, since two machines' clocks may differ. */
async function isBeating(path: string, lastBeatMs: number, silenceMs: number): Promise<boolean> {
  for (const deadlineMs = performance.now() + silenceMs; performance.now() < deadlineMs;) {
    await sleep(BEAT_MS / 10);
    const lock = await readLock(path);
    if (lock?.beatMs !== lastBeatMs) return lock !== undefined;
  }
  return false;
}

interface Rival {
  fileName: string;
  description: string;
}

/** The live owner of the first other lock file by name. It removes the files of dead ones. */
async function findRival(folder: string, ownName: string, self: Owner, silenceMs: number): Promise<Rival | undefined> {
  for (const name of (await readdir(folder)).sort()) {
    const path = join(folder, name);
    const lock = name.startsWith(LOCK_PREFIX) && name !== ownName && (await readLock(path));
    if (!lock) continue;
    const { owner, beatMs } = lock;
    if ((owner && isRunning(owner, self)) ?? (await isBeating(path, beatMs, silenceMs))) {
      return { fileName: name, description: owner ? `process ${owner.pid} on ${owner.host}` : 'another process' };
    }
    await rm(path, { force: true });
  }
  return undefined;
}

async function rivalThatStays(
  folder: string,
  ownName: string,
  self: Owner,
  silenceMs: number,
): Promise<Rival | undefined> {
  for (const deadlineMs = performance.now() + GIVE_WAY_MS; ; await sleep(LOOK_GAP_MS)) {
    const rival = await findRival(folder, ownName, self, silenceMs);
    if (!rival || rival.fileName < ownName || performance.now() > deadlineMs) return rival;
  }
}

/** Keeps every other experiment out of an existing folder, until it is released or this process dies. */
export async function lockFolder(folder: string, silenceMs = SILENCE_MS): Promise<FolderLock> {
  // The time comes first, so that a latecomer gives way at once.
  const [name, self] = [`${LOCK_PREFIX}${Date.now()}-${randomUUID()}`, thisProcess()];
  const path = join(folder, name);
  const beat = setInterval(() => utimes(path, new Date(), new Date()).catch(() => {}), BEAT_MS).unref();
  const release = (): Promise<void> => {
    clearInterval(beat);
    return rm(path, { force: true }).catch(() => {});
  };
  const check = (): void => {
    if (existsSync(path)) return;
    throw new TurnpaceError(`${folder} was removed, or taken over by another process, so nothing more is saved there.`);
  };
  const rival = await writeFile(path, JSON.stringify(self))
    .then(() => rivalThatStays(folder, name, self, silenceMs))
    .catch(async (cause) => {
      await release();
      throw cannotWrite(`to ${folder}`, cause, 'outputDir');
    });
  if (!rival) return { check, release };
  await release();
  throw new PlanError(
    `${folder} is in use by ${rival.description}. Wait until that experiment ends, stop it, or give another \`outputDir\`.`,
  );
}
