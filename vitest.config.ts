import { availableParallelism } from 'node:os';
import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    projects: [
      { extends: true, test: { name: 'unit', include: ['packages/*/test/**/*.test.ts'], exclude: ['**/external/**'] } },
      {
        extends: true,
        test: {
          name: 'external',
          include: ['packages/*/test/external/*.test.ts'],
          globalSetup: 'packages/core/test/support/tiny-model.ts',
        },
      },
    ],
    // Tests mostly wait on timers and sockets, so a small machine runs more files at once than it has cores.
    maxWorkers: Math.max(4, availableParallelism() - 1),
    // Generous, so that a busy machine fails nothing: no test asserts on speed.
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
