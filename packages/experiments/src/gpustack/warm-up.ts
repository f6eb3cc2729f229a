import { z } from 'zod';
import { ServerError } from '../../../core/src/index.js';
import { type Api, unlessStatus } from './api.js';
import { type Step, sleepSeconds, within } from './session.js';

const MAX_FAILURES = 3;

/** Undefined where a gateway does not pass the list on. */
export async function servedModels(api: Api, step: Step): Promise<string[] | undefined> {
  const schema = z.object({ data: z.array(z.object({ id: z.string() })) });
  return (await unlessStatus(api.call(step, 'GET', '/v1/models', schema), 404))?.data.map(({ id }) => id);
}

/** The name that `/v1` knows the model by. The route opens a moment after the instance runs. */
export function waitForRoute(api: Api, modelName: string, signal: AbortSignal): Promise<string> {
  const { stepSeconds: seconds, pollSeconds } = api.timing;
  const advice = 'Check that the model has a route of its own name, and that the key may use it.';
  return within({ seconds, doing: `waiting for /v1/models to list ${modelName}`, advice, signal }, async (step) => {
    for (; ; await sleepSeconds(pollSeconds, step.signal)) {
      const served = (await servedModels(api, step)) ?? [modelName];
      // An organisation's models are served as "organisation/name".
      const [name, other] = served.filter((id) => id === modelName || id.endsWith(`/${modelName}`));
      if (other) throw new ServerError('no-model', api.scrub(`/v1 serves both ${name} and ${other}. Rename the run.`));
      if (name) return name;
    }
  });
}

export async function warmUp(api: Api, servedName: string, requests: number, signal: AbortSignal): Promise<void> {
  const messages = [{ role: 'user', content: 'Name one colour.' }];
  const body = { model: servedName, messages, temperature: 0, top_p: 1, max_tokens: 8, stream: false };
  const reply = z.object({ choices: z.array(z.unknown()) });
  for (let succeeded = 0, failed = 0; succeeded < requests;) {
    const answer = await api.attempt({ signal }, 'POST', '/v1/chat/completions', reply, body);
    if (!('failure' in answer)) {
      succeeded++;
      continue;
    }
    const { reason, message, retryAfterMs = 0 } = answer.failure;
    if (++failed === MAX_FAILURES)
      throw new ServerError(reason, `${failed} warm-up requests failed. The last: ${message}`);
    const { pollSeconds, stepSeconds } = api.timing;
    await sleepSeconds(Math.max(pollSeconds, Math.min(stepSeconds, retryAfterMs / 1000)), signal);
  }
}
