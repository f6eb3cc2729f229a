import { cpus, loadavg } from 'node:os';

export const machineText = (): string =>
  `Node ${process.version}, ${cpus().length} x ${cpus()[0]?.model}, load average ${loadavg()[0]?.toFixed(1)}`;
