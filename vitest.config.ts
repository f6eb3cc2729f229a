import { defineConfig } from 'vitest/config';

export default defineConfig({
  test: {
    include: ['packages/*/test/**/*.test.ts'],
    // Generous, so that a busy machine fails nothing: no test asserts on speed.
    testTimeout: 120_000,
    hookTimeout: 120_000,
  },
});
