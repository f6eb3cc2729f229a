import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { setTimeout as sleep } from 'node:timers/promises';
import { freePort } from '../../../experiments/src/managed-server.js';

export function requiredVariable(name: 'TURNPACE_TEST_MODEL' | 'TURNPACE_TEST_TOKENIZER') {
  const value = process.env[name];
  if (!value) throw new Error(`Set ${name}: this test needs a GGUF model, and its tokenizer in Hugging Face form.`);
  return value;
}

/** Starts llama.cpp's `llama-server` from PATH, on loopback, and waits until it is ready. The caller closes it. */
export async function startLlamaServer(moreArguments: string[] = []) {
  const port = await freePort();
  const url = `http://127.0.0.1:${port}`;
  const settings = `--host 127.0.0.1 --port ${port} -c 32768 -np 4 -t 1 --metrics --offline`.split(' ');
  const child = spawn('llama-server', ['-m', requiredVariable('TURNPACE_TEST_MODEL'), ...settings, ...moreArguments], {
    stdio: ['ignore', 'ignore', 'pipe'],
  });
  await once(child, 'spawn');
  let log = '';
  child.stderr.on('data', (text) => {
    log = (log + text).slice(-2000);
  });
  const closed = once(child, 'close');
  const close = async () => {
    child.kill('SIGKILL');
    await closed;
  };
  for (const deadline = Date.now() + 90_000; child.exitCode === null && Date.now() < deadline; await sleep(100)) {
    const health = await fetch(`${url}/health`).catch(() => undefined);
    if (health?.ok) return { url, close };
  }
  await close();
  throw new Error(`llama-server did not become ready:\n${log}`);
}
