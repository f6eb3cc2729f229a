import { BodyReader } from '../endpoints/body-reader.js';
import { discoverServer, unusableServer } from '../endpoints/discovery.js';
import { adaptTo, askOnce, assumedSetup, withListedModels } from '../endpoints/preflight.js';
import { promptMaker } from '../endpoints/prompt.js';
import { Reply } from '../endpoints/reply.js';
import { targetOf } from '../endpoints/target.js';
import { httpTransport } from '../endpoints/transport.js';
import { type PlanOptions, parsePlan } from '../plan/plan.js';
import { SystemClock } from '../runners/clock.js';
import { failIfEmpty } from '../runners/settle.js';
import { openTokenizer } from '../text/open-tokenizer.js';
import { WordWriter } from '../text/word-writer.js';

export interface SmokeOptions extends Pick<PlanOptions, 'endpoint' | 'firstChunkThreshold' | 'tokenizer'> {
  signal?: AbortSignal;
}

/** One request's figures. What is unknown is null. */
export interface SmokeResult {
  model: string | null;
  ttftMs: number | null;
  firstChunkMs: number | null;
  /** The mean gap between output frames. */
  chunkGapMs: number | null;
  e2eMs: number;
  inputTokens: number | null;
  outputTokens: number | null;
  /** The server's answer, as it gave it. */
  text: string;
  /** Fields that the server refused before it took the request. */
  adaptations: string[];
  /** Set if the server answered to a model that it does not list. */
  modelWarning: string | null;
}

const SMOKE_TOKENS = 256;
const SMOKE_PROMPT = 'Reply with exactly these words: the server is ready to take load.';

/** Sends one short request. Any failure rejects with a `ServerError`. */
export async function runSmoke({ signal, ...options }: SmokeOptions = {}): Promise<SmokeResult> {
  const plan = parsePlan(options);
  const target = targetOf({ ...plan.endpoint, ignoreEos: false });
  const { renderChat } = await openTokenizer(plan.tokenizer);
  const facts = await discoverServer(target, signal);
  const setup = assumedSetup(target, facts);
  const transport = httpTransport(target, { clock: new SystemClock() });
  try {
    for (;;) {
      const prompt = promptMaker(target.saved, setup.request, new WordWriter([], ''), renderChat)(false);
      prompt.add('user', SMOKE_PROMPT);
      const reply = new Reply(SMOKE_TOKENS, plan.firstChunkThreshold, false);
      const reader = new BodyReader(reply, setup.dialect, true);
      await askOnce(transport, { body: prompt.body(SMOKE_TOKENS), reader, reply, sessionId: '' }, signal);
      failIfEmpty(reply);
      if (reply.failure && adaptTo(reply.failure, setup)) continue;
      if (reply.failure) throw withListedModels(unusableServer(reply.failure, target), facts, target);
      const { sentMs, firstOutputMs, frames } = reply;
      const sinceSent = (atMs: number | null): number | null =>
        atMs === null || !setup.dialect.stream ? null : atMs - (sentMs ?? 0);
      return {
        model: setup.model ?? null,
        ttftMs: sinceSent(firstOutputMs),
        firstChunkMs: sinceSent(reply.firstChunkMs),
        chunkGapMs: frames > 1 ? (reply.lastOutputMs - (firstOutputMs ?? 0)) / (frames - 1) : null,
        e2eMs: (reply.finishMs ?? 0) - (sentMs ?? 0),
        inputTokens: reply.inputTokens,
        outputTokens: reply.outputTokens,
        text: reader.frames.text(),
        adaptations: setup.adaptations,
        modelWarning: setup.modelWarning ?? null,
      };
    }
  } finally {
    await transport.close();
  }
}
