import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { rootCertificates } from 'node:tls';
import { expect, test } from 'vitest';
import { tempDir } from '../../core/test/support/resources.js';
import { simulated } from '../../core/test/support/socket-run.js';
import { CA_FILE, TLS } from '../../core/test/wire/support.js';
import { runCli } from './support.js';

test('--ca-file adds to the authorities of NODE_EXTRA_CA_CERTS', async () => {
  const { simulator } = await simulated({ tls: TLS });
  const unrelated = join(tempDir(), 'unrelated.pem');
  writeFileSync(unrelated, rootCertificates[0]);
  const smoke = (extra) =>
    runCli(['smoke', '-u', simulator.url, '--ca-file', unrelated], { env: { NODE_EXTRA_CA_CERTS: extra } });
  expect((await smoke('')).stderr).toContain('[tls]');
  expect((await smoke(CA_FILE)).code).toBe(0);
});
