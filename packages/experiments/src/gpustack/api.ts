import { createInterface } from 'node:readline';
import { z } from 'zod';
import {
  type HttpRequest,
  httpStream,
  httpText,
  networkFailure,
  PlanError,
  parseJson,
  parseUrl,
  type Route,
  routeTo,
  ServerError,
  scrubberFor,
  statusFailure,
} from '../../../core/src/index.js';
import type { CheckedOptions } from './options.js';
import { type Report, type Step, sleepSeconds } from './session.js';

type Method = 'GET' | 'POST' | 'PUT' | 'PATCH';
type Failure = ReturnType<typeof networkFailure>;

const MAX_BACKOFF_SECONDS = 30;
/** A 500 may be a database hiccup, but more often it is the server's last word. */
const ATTEMPTS_AFTER_500 = 3;
const MAX_WATCH_BYTES = 64 * 2 ** 20;

export const hasStatus = (error: unknown, ...statuses: number[]): boolean =>
  error instanceof ServerError && statuses.some((status) => error.reason === `http-${status}`);

/** Resolves with undefined where the server answers with one of `statuses`. */
export async function unlessStatus<Result>(call: Promise<Result>, ...statuses: number[]): Promise<Result | undefined> {
  try {
    return await call;
  } catch (error) {
    if (hasStatus(error, ...statuses)) return undefined;
    throw error;
  }
}

function adviceFor({ reason }: Failure): string {
  if (reason === 'http-401') return ' Check `gpustackToken`.';
  if (reason === 'http-403') return " The key needs management and inference scope, and its owner's rights.";
  if (reason === 'tls') return ' Check the scheme, trust its authority with `caFile`, or skip checks with `insecure`.';
  return /^(connection-refused|dns|redirect|bad-reply|bad-http)$/.test(reason) ? ' Check `gpustackUrl`.' : '';
}

function tokenIn({ gpustackToken }: CheckedOptions): string {
  const token = (gpustackToken ?? process.env.GPUSTACK_TOKEN)?.trim();
  if (!token) throw new PlanError('Set GPUSTACK_TOKEN to a GPUStack API key, or give `gpustackToken`.');
  if (/[^\x21-\x7e]/.test(token)) throw new PlanError('The GPUStack token holds a space or a character beyond ASCII.');
  return token;
}

/** GPUStack's HTTP API. Its errors hold no secret; text from a reply goes through `scrub` before it is shown. */
export class Api {
  /** The server's root, without credentials. */
  readonly url: string;
  readonly token: string;
  readonly timing: CheckedOptions['timing'];
  readonly report: Report;
  readonly scrub: (text: string) => string;
  readonly secrets: string[];
  readonly #route: Route;
  readonly #pathPrefix: string;
  #hasAnswered = false;

  constructor(options: CheckedOptions, secrets: string[], report: Report) {
    if (options.gpustackUrl === undefined) throw new PlanError('Give the address of the server as `gpustackUrl`.');
    const url = parseUrl(options.gpustackUrl, 'gpustackUrl');
    this.token = tokenIn(options);
    this.timing = options.timing;
    this.report = report;
    this.#route = routeTo(url, options);
    this.#pathPrefix = url.pathname.replace(/(\/v[12])?\/*$/, '');
    this.url = url.origin + this.#pathPrefix;
    this.secrets = [this.token, ...this.#route.secrets, ...secrets].filter(Boolean);
    this.scrub = scrubberFor(this.secrets);
  }

  /** Tries until `step` ends, for as long as the failure may pass. Creates may repeat too: names are unique. */
  async call<Reply>(step: Step, method: Method, path: string, reply: z.ZodType<Reply>, body?: object): Promise<Reply> {
    const { obstacle } = step;
    for (let attempt = 1; ; attempt++) {
      const answer = await this.attempt(step, method, path, reply, body);
      if (!('failure' in answer)) {
        step.obstacle = obstacle;
        return answer.value;
      }
      const { failure } = answer;
      const message = `${method} ${this.url}${path.split('?')[0]}: ${failure.message.replace(/\.$/, '')}`;
      if (!this.#mayPass(failure, attempt)) throw new ServerError(failure.reason, `${message}.${adviceFor(failure)}`);
      if (step.obstacle !== message) this.report({ type: 'note', subject: 'retrying', message });
      step.obstacle = message;
      const backoffSeconds = Math.min(MAX_BACKOFF_SECONDS, this.timing.pollSeconds * 2 ** (attempt - 1));
      await sleepSeconds(Math.min(3600, Math.max(backoffSeconds, (failure.retryAfterMs ?? 0) / 1000)), step.signal);
    }
  }

  async attempt<Reply>(
    step: Step,
    method: Method,
    path: string,
    reply: z.ZodType<Reply>,
    body?: object,
  ): Promise<{ value: Reply } | { failure: Failure }> {
    let failure: Failure;
    try {
      const request = this.#request(step, method, path, this.timing.requestSeconds);
      const response = await httpText(this.#route, { ...request, body: body && JSON.stringify(body) });
      this.#hasAnswered = true;
      if (response.status < 300) {
        const json = parseJson(response.body);
        // The reply itself, not zod's copy, which would reorder the keys of a record that is then saved.
        if (reply.safeParse(json).success) return { value: json as Reply };
        failure = { reason: 'bad-reply', message: `the reply is not GPUStack's: ${response.body}` };
      } else {
        failure = statusFailure(response.status, response.headers, response.body);
      }
    } catch (error) {
      step.signal.throwIfAborted();
      failure = networkFailure(error);
    }
    return { failure: { ...failure, message: this.scrub(failure.message) } };
  }

  async list<Item>(step: Step, path: string, item: z.ZodType<Item>, filters: Record<string, string>): Promise<Item[]> {
    const pageSchema = z.object({ items: z.array(item), pagination: z.object({ totalPage: z.number() }).nullish() });
    const all: Item[] = [];
    for (let page = 1; ; page++) {
      const query = new URLSearchParams({ ...filters, page: String(page), perPage: '100' });
      const { items, pagination } = await this.call(step, 'GET', `${path}?${query}`, pageSchema);
      all.push(...items);
      if (items.length === 0 || page >= (pagination?.totalPage ?? 1)) return all;
    }
  }

  /**
   * Hands each event to `isLast` until it says yes, the stream ends or `timing.watchSeconds` pass.
   * A watch only brings news sooner than the next read would, so its failures are not errors.
   */
  async watch(step: Step, path: string, isLast: (event: unknown) => boolean): Promise<boolean> {
    try {
      const request = this.#request(step, 'GET', path, this.timing.watchSeconds);
      return await httpStream(this.#route, request, async ({ status, body }) => {
        if (status !== 200) return false;
        // The interface repeats the body's errors, also the one that closing the connection raises after the loop.
        const lines = createInterface({ input: body }).on('error', () => {});
        let bytes = 0;
        body.on('data', (chunk: Buffer) => {
          bytes += chunk.length;
          if (bytes > MAX_WATCH_BYTES) body.destroy(new Error('too long'));
        });
        // GPUStack sends bare JSON lines, which an SSE parser would drop. A gateway may add the prefix.
        for await (const line of lines) if (isLast(parseJson(line.replace(/^data:/, '')))) return true;
        return false;
      });
    } catch {
      step.signal.throwIfAborted();
      return false;
    }
  }

  #request({ signal, cutOff = signal }: Step, method: Method, path: string, timeoutSeconds: number): HttpRequest {
    signal.throwIfAborted();
    this.report({ type: 'request', method, url: this.url + path });
    const headers = { authorization: `Bearer ${this.token}`, 'content-type': 'application/json' };
    return { method, path: this.#pathPrefix + path, headers, timeoutMs: timeoutSeconds * 1000, signal: cutOff };
  }

  #mayPass({ reason, message }: Failure, attempt: number): boolean {
    if (reason === 'http-500') return attempt < ATTEMPTS_AFTER_500;
    if (reason.startsWith('http-')) return /^http-(408|429|50[234])$/.test(reason);
    if (reason === 'redirect' || reason === 'bad-reply' || message.includes('over the limit')) return false;
    // Before any answer these mean a wrong address. After one, they mean a server that is restarting.
    return (
      this.#hasAnswered ||
      /^(connection-reset|connection-closed)$/.test(reason) ||
      (reason === 'timeout' && attempt < 2)
    );
  }
}
