import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    projects: [
      { extends: true, test: { name: 'unit', include: ['packages/*/test/**/*.test.ts'], exclude: ['**/external/**'] } },
      { extends: true, test: { name: 'external', include: ['packages/*/test/external/*.test.ts'] } },
    ],
    // Generous, so that a busy machine fails nothing: no test asserts on speed.
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
