import { decimalsFor, figure } from '../../../core/src/index.js';
import type { Estimate, Experiment, GpustackJobParameters } from '../../../experiments/src/index.js';
import type { Cell, Tone } from '../page/page.js';

const MAX_NAMES = 3;

export const UNFINISHED: Record<Experiment['status'], string> = {
  complete: '',
  running: 'It has not ended, or was killed.',
  interrupted: 'It was interrupted.',
  stopped: 'It stopped after a failure.',
};

export const counted = (count: number, noun: string): string => `${count} ${noun}${count === 1 ? '' : 's'}`;

export function outcomeCell(outcome: string): Cell {
  const tones: Record<string, Tone> = { passed: 'good', met: 'good', ok: 'good', pending: 'warn', interrupted: 'warn' };
  return { text: outcome.replace(/[-_]/g, ' ').replace('slo', 'SLO'), tone: tones[outcome] ?? 'bad' };
}

/** One note for each `key`, with the message of the first thing that it is about. `total` things could have had it. */
export function groupedNotes(notes: { about: string; key?: string; message: string }[], total: number): string[] {
  const groups = new Map<string, { message: string; abouts: Set<string> }>();
  for (const { about, message, key = message } of notes) {
    groups.getOrInsert(key, { message, abouts: new Set() }).abouts.add(about);
  }
  return [...groups].map(([key, { message, abouts }]) => {
    const isSameForAll = notes.every((note) => note.key !== key || note.message === message);
    if (abouts.size >= total && isSameForAll) return message;
    const names = [...abouts];
    const shown = isSameForAll ? MAX_NAMES : 1;
    const more = names.length > shown ? ` (and ${names.length - shown} more)` : '';
    return `${names.slice(0, shown).join('; ')}${more}: ${message}`;
  });
}

export function estimateText(estimate: Estimate | null): string {
  if (!estimate || estimate.high === null) return figure(estimate?.mean);
  return `${figure(estimate.mean)} ±${figure(estimate.high - estimate.mean, decimalsFor(estimate.mean))}`;
}

export const gpustackLoadText = (load: number, loadType: GpustackJobParameters['loadType']): string =>
  load <= 0 ? 'unlimited' : `${load}${loadType === 'rate' ? '/s' : ' at once'}`;
