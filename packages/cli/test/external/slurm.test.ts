import { randomBytes } from 'node:crypto';
import { chmodSync, existsSync, mkdirSync, writeFileSync } from 'node:fs';
import { hostname } from 'node:os';
import { join } from 'node:path';
import { expect, test, vi } from 'vitest';
import { tempDir } from '../../../core/test/support/resources.js';
import { clusterFile, expectServersCounts, readJson } from '../cluster-support.js';
import { BIN } from '../support.js';
import { output, startDaemon } from './daemons.js';

/**
 * A cluster of one node that claims eight cores. Slurm listens on every address, so it gets a network namespace
 * that has only loopback. Needs root, iproute2, munge, slurmctld, slurmd and slurm-client.
 */
async function startSlurm(folder: string) {
  const file = (name: string, text: string | Buffer, mode = 0o644) => {
    writeFileSync(join(folder, name), text, { mode });
    return join(folder, name);
  };
  chmodSync(folder, 0o755);
  for (const name of ['state', 'spool']) mkdirSync(join(folder, name));
  const host = hostname().split('.')[0];
  const settings = `ClusterName=test
SlurmctldHost=${host}(127.0.0.1)
AuthInfo=socket=${folder}/munge.socket
StateSaveLocation=${folder}/state
SlurmdSpoolDir=${folder}/spool
SlurmctldPidFile=${folder}/slurmctld.pid
SlurmdPidFile=${folder}/slurmd.pid
SlurmdParameters=config_overrides
ProctrackType=proctrack/linuxproc
SelectType=select/cons_tres
SelectTypeParameters=CR_CPU
MailProg=/bin/true
NodeName=node NodeHostname=${host} NodeAddr=127.0.0.1 CPUs=8
PartitionName=all Nodes=node Default=YES
`;
  const env = {
    PATH: `${process.env.PATH}:/usr/sbin`,
    SLURM_CONF: file('slurm.conf', settings),
    BENCH_CLI: file('bench-cli', `#!/bin/sh\nexec '${process.execPath}' '${BIN}' "$@"\n`, 0o755),
    LEAD_SECONDS: '6',
  };
  const munge = ['--foreground', '--force', `--key-file=${file('munge.key', randomBytes(128), 0o600)}`];
  const mungeFiles = [
    `--socket=${folder}/munge.socket`,
    `--pid-file=${folder}/munge.pid`,
    `--seed-file=${folder}/munge.seed`,
  ];
  const { pid } = await startDaemon('unshare', ['--net', 'munged', ...munge, ...mungeFiles], env);
  await vi.waitUntil(() => existsSync(`${folder}/munge.socket`), { timeout: 30_000 });
  const inside = [`--net=/proc/${pid}/ns/net`];
  const run = (...command: string[]) => output('nsenter', [...inside, ...command], { env, cwd: folder });
  const start = (...command: string[]) => startDaemon('nsenter', [...inside, ...command], env);
  await run('ip', 'link', 'set', 'lo', 'up');
  // Slurm resolves no IPv4 address on a host whose only one is 127.0.0.1.
  await run('ip', 'address', 'add', '127.0.0.2/8', 'dev', 'lo');
  await start('slurmctld', '-D');
  await start('slurmd', '-D', '-N', 'node');
  await vi.waitFor(async () => expect(await run('sinfo', '-h', '-o', '%t')).toBe('idle\n'), {
    timeout: 60_000,
    interval: 500,
  });
  return { run, start, cli: env.BENCH_CLI };
}

test("the sbatch script runs four shards, whose merged counts are the server's", async () => {
  const folder = tempDir();
  const { run, start, cli } = await startSlurm(folder);
  const url = 'http://127.0.0.1:8000';
  const simulator = await start(cli, 'simulate', '--port', '8000', '--ttft-ms', '100', '--itl-ms', '10');
  await vi.waitUntil(() => simulator.output().includes(url), { timeout: 30_000 });

  const load = ['--concurrency', '12', '--num-sessions', '48', '--num-turns', '3', '--osl', '20', '--warm-up', '0'];
  const code = await run('sbatch', '--wait', clusterFile('shards.sbatch'), 'direct', '-u', url, ...load).then(
    () => 0,
    (error) => error.code,
  );
  expect([0, 3]).toContain(code);
  const summary = readJson(join(folder, 'bench-results/slurm-1/merged/summary.json'));
  expect(summary).toMatchObject({ shards: 4, requests: { succeeded: 144, conversations: 48 } });
  expectServersCounts(summary, JSON.parse((await simulator.stop()).trim().split('\n').at(-1)));
});
