import { availableParallelism } from 'node:os';

/** The server has the other half. */
export const MAX_CLIENT_CORES = Math.floor(availableParallelism() / 2);

/** Lists for `taskset`. Without a count of the client's cores, each side has one. */
export const coreListsFor = (clientCores?: number): Record<'server' | 'client', string> =>
  clientCores === undefined
    ? { server: '0', client: '1' }
    : { server: `0-${MAX_CLIENT_CORES - 1}`, client: `${MAX_CLIENT_CORES}-${MAX_CLIENT_CORES + clientCores - 1}` };
