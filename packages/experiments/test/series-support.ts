import { simulated } from '../../core/test/support/socket-run.js';

/** A fast simulator, and what it has received. */
export async function simulate(options = {}) {
  const received = [];
  const { simulator } = await simulated({ ...options, onRequest: (request) => received.push(request) });
  const loadSent = () => received.filter(({ path, isCheck }) => path.includes('completions') && !isCheck);
  return { endpoint: { baseUrl: simulator.url }, received, loadSent };
}

export const SMALL = { workload: { isl: 200, osl: 3 }, load: { concurrency: 2, numSessions: 4, warmUp: 0 } };
