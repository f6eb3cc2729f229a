import { afterAll, beforeAll } from 'vitest';
import { testContract } from './contract.js';
import { startFake, TOKEN } from './fake-server.js';

let fake: Awaited<ReturnType<typeof startFake>>;
beforeAll(async () => {
  fake = await startFake({ hasWorker: false });
});
afterAll(() => fake.close());

testContract(() => ({ url: fake.url, token: TOKEN, clusterId: 1, workerId: 1 }));
