import { readFileSync } from 'node:fs';

export interface LinuxProcess {
  /** A dead process is still listed until its parent reaps it. */
  isAlive: boolean;
  group: number;
  startTicks: string | undefined;
}

/** A file under /proc, if there is one. */
export function procText(path: string): string | undefined {
  try {
    return readFileSync(`/proc/${path}`, 'utf8').trim();
  } catch {
    return undefined;
  }
}

export function linuxProcess(pid: number): LinuxProcess | undefined {
  const stat = procText(`${pid}/stat`);
  if (stat === undefined) return undefined;
  // The fields after the program's name, which may itself hold spaces and brackets.
  const fields = stat.slice(stat.lastIndexOf(')') + 2).split(' ');
  return { isAlive: fields[0] !== 'Z', group: Number(fields[2]), startTicks: fields[19] };
}

/** A negative id means a process group. Signal 0 only asks whether it exists. */
export function sendSignal(id: number, signal: NodeJS.Signals | 0): 'sent' | 'absent' | 'refused' {
  try {
    process.kill(id, signal);
    return 'sent';
  } catch (error) {
    return (error as NodeJS.ErrnoException).code === 'ESRCH' ? 'absent' : 'refused';
  }
}
