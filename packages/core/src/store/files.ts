/** The files in a run's folder. */
export const RUN_FILES = {
  manifest: 'run.json',
  records: 'records.jsonl',
  timeline: 'timeline.jsonl',
  serverMetrics: 'server-metrics.jsonl',
  summary: 'summary.json',
} as const;

export const toJsonFile = (value: unknown): string => `${JSON.stringify(value, null, 2)}\n`;
