import type { Setup } from '../endpoints/preflight.js';
import { type Finding, FORMAT_VERSION, type Manifest } from '../metrics/summary-types.js';
import { shareOf } from '../shard.js';
import type { PreparedRun } from './prepare.js';

const SAMPLING_FIELDS = ['temperature', 'ignore_eos', 'top_p', 'top_k', 'min_p', 'min_tokens', 'seed'];

function plannedRequestsOf({ workload, pacing, plan, conversationLimit, shard }: PreparedRun): number | null {
  const { durationSeconds } = plan.load;
  const inAll = shareOf(conversationLimit, shard) * (workload.shape?.meanTurns ?? Number.POSITIVE_INFINITY);
  const slots = pacing.kind === 'rate' && durationSeconds ? pacing.requestsPerSecond * durationSeconds : inAll;
  const requests = Math.min(inAll, slots === inAll ? inAll : shareOf(slots, shard));
  return Number.isFinite(requests) ? Math.round(requests) : null;
}

function findingsBeforeLoad(run: PreparedRun, setup: Setup): Finding[] {
  const { plan, target, workload, conversationLimit } = run;
  const { concurrency = 0, warmUp } = plan.load;
  const { proxy } = target.route;
  const ratio = setup.serverTokensPerWord;
  const candidates: [code: string, isFound: unknown, message: string][] = [
    ['simulated', plan.simulated, 'These figures come from the built-in simulator, and describe no real server.'],
    [
      'proxy',
      proxy,
      `Requests went through the proxy ${proxy?.origin}, whose delay is in every figure. Set NO_PROXY to avoid it.`,
    ],
    [
      'few-conversations',
      warmUp !== 'auto' && conversationLimit < concurrency,
      `There are only ${conversationLimit} conversations, so \`load.concurrency\` ${concurrency} was never reached. Send more, or use \`load.warmUp\` auto.`,
    ],
    ['insecure', plan.endpoint.insecure, 'TLS certificates were not checked (`endpoint.insecure`).'],
    ['model-unlisted', setup.modelWarning, setup.modelWarning ?? ''],
    ['adapted', setup.adaptations.length > 0, setup.adaptations.join(' ')],
    [
      'checks-failed',
      setup.checks.failed > 0,
      `${setup.checks.failed} check(s) before the load failed and were sent again. See the server's log.`,
    ],
    [
      'lengths-scaled',
      ratio !== 1,
      `Prompts were fitted to ${ratio.toFixed(2)} server tokens a word; \`tokenizer\` makes them exact.`,
    ],
  ];
  const found = candidates.filter(([, isFound]) => isFound).map(([code, , message]) => ({ code, message }));
  return [...found, ...(workload.findings ?? [])];
}

export function manifestOf(
  run: PreparedRun,
  setup: Setup,
  threads: number,
  warmUp?: Manifest['workload']['warmUp'],
): Omit<Manifest, 'startedAt'> {
  const { plan, workload, pacing } = run;
  const { shape = null, description, facts = {} } = workload;
  const { contextTokens, template, serverTokensPerWord, checks, request, closesAfterStream } = setup;
  const plannedRequests = plannedRequestsOf(run);
  const plannedTokens =
    shape && plannedRequests && Math.round(plannedRequests * (shape.meanInputTokens + shape.meanOutputTokens));
  const sent = Object.entries({ ...request.fields, ...request.sampling });
  const sampling = Object.fromEntries(sent.filter(([name]) => SAMPLING_FIELDS.includes(name)));
  return {
    formatVersion: FORMAT_VERSION,
    plan: { ...plan, endpoint: { ...plan.endpoint, model: setup.model } },
    pacing,
    threads,
    workload: { description, shape, facts, plannedRequests, plannedTokens, ...(warmUp && { warmUp }) },
    server: {
      contextTokens,
      template,
      serverTokensPerWord,
      checks,
      sampling,
      ...(closesAfterStream && { closesAfterStream }),
    },
    findings: findingsBeforeLoad(run, setup),
  };
}
