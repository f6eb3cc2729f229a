import { readFile } from 'node:fs/promises';
import { join } from 'node:path';
import { expect, test } from 'vitest';
import { tempDir } from '../../core/test/support/resources.js';
import { Checkpoints } from '../src/checkpoints.js';

test.each([
  { megabytes: 0.9, jobSeconds: 0, saved: [1, 2, 3, 4, 5] },
  { megabytes: 3, jobSeconds: 0.15, saved: [1, 1, 1, 4, 4] },
  { megabytes: 3, jobSeconds: 1, saved: [1, 2, 3, 4, 5] },
])(
  '$megabytes MB, with jobs of $jobSeconds s, is saved up to jobs $saved',
  async ({ megabytes, jobSeconds, saved }) => {
    const path = join(tempDir(), 'experiment.json');
    const experiment = { padding: 'x'.repeat(megabytes * 1e6), jobs: 0 };
    const checkpoints = new Checkpoints(path, experiment, undefined);
    const onDisk = [];
    while (experiment.jobs++ < saved.length) {
      await checkpoints.afterJob(jobSeconds);
      onDisk.push(JSON.parse(await readFile(path, 'utf8')).jobs);
    }
    expect(onDisk).toEqual(saved);
  },
);
