import { generateKeyPairSync, randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { tempDir } from '../../../core/test/support/resources.js';
import { clusterFile } from '../cluster-support.js';
import { freePorts, output, startDaemon } from './daemons.js';

/** Needs etcd, kube-apiserver and kubectl on PATH. There is no node, so no pod runs. */
async function startApiServer() {
  const folder = tempDir();
  const [clientPort, peerPort, port] = await freePorts(3);
  const [client, peer] = [`http://127.0.0.1:${clientPort}`, `http://127.0.0.1:${peerPort}`];
  const [key, tokens, token] = [join(folder, 'key.pem'), join(folder, 'tokens.csv'), randomUUID()];
  const { privateKey } = generateKeyPairSync('rsa', { modulusLength: 2048 });
  writeFileSync(key, privateKey.export({ type: 'pkcs1', format: 'pem' }));
  writeFileSync(tokens, `${token},admin,admin,system:masters\n`);
  await startDaemon('etcd', [
    `--data-dir=${folder}/etcd`,
    `--listen-client-urls=${client}`,
    `--advertise-client-urls=${client}`,
    `--listen-peer-urls=${peer}`,
    `--initial-advertise-peer-urls=${peer}`,
    `--initial-cluster=default=${peer}`,
  ]);
  await startDaemon('kube-apiserver', [
    `--etcd-servers=${client}`,
    '--bind-address=127.0.0.1',
    '--advertise-address=127.0.0.1',
    '--endpoint-reconciler-type=none',
    `--secure-port=${port}`,
    `--cert-dir=${folder}`,
    `--token-auth-file=${tokens}`,
    `--service-account-key-file=${key}`,
    `--service-account-signing-key-file=${key}`,
    `--service-account-issuer=https://127.0.0.1:${port}`,
    '--service-cluster-ip-range=10.0.0.0/24',
  ]);
  const access = [
    `--server=https://127.0.0.1:${port}`,
    `--token=${token}`,
    `--certificate-authority=${folder}/apiserver.crt`,
  ];
  const env = { PATH: process.env.PATH, HOME: folder };
  const kubectl = (args: string[], input = '') =>
    output('kubectl', [...access, '--warnings-as-errors', ...args], { env, input });
  await vi.waitFor(() => kubectl(['get', 'namespace', 'default']), { timeout: 90_000, interval: 1000 });
  return kubectl;
}

test('an API server accepts the manifests, with the commands of the manual, under the restricted pod policy', async () => {
  const kubectl = await startApiServer();
  await kubectl(['label', 'namespace', 'default', 'pod-security.kubernetes.io/warn=restricted']);
  await kubectl(['create', 'secret', 'generic', 'turnpace', '--from-literal=api-key=key']);
  await kubectl(['create', 'configmap', 'turnpace-plan', `--from-file=${clusterFile('plan.yaml')}`]);
  await kubectl(['apply', '-f', clusterFile('volume.yaml')]);
  const create = async (file: string, ...variables: string[]) => {
    const filled = await kubectl(['set', 'env', '--local', '-f', clusterFile(file), '-o', 'yaml', ...variables]);
    return JSON.parse(await kubectl(['create', '--validate=strict', '-o', 'json', '-f', '-'], filled)).spec;
  };
  // `set env` drops a misspelt field, so the files are also checked as they are.
  for (const file of ['job.yaml', 'merge-job.yaml']) {
    await kubectl(['create', '--validate=strict', '--dry-run=server', '-f', clusterFile(file)]);
  }

  const job = await create('job.yaml', 'SEED=7', 'START_AT=2030-01-31T12:00:00Z');
  expect(job).toMatchObject({ completionMode: 'Indexed', backoffLimitPerIndex: 0 });
  expect(job.template.spec.containers[0].env).toEqual([
    { name: 'JOB_COMPLETIONS', value: `${job.completions}` },
    { name: 'SEED', value: '7' },
    { name: 'START_AT', value: '2030-01-31T12:00:00Z' },
    { name: 'API_KEY', valueFrom: { secretKeyRef: { name: 'turnpace', key: 'api-key' } } },
  ]);
  expect((await create('merge-job.yaml', 'SEED=7')).template.spec.containers[0].env).toEqual([
    { name: 'SEED', value: '7' },
  ]);
});
