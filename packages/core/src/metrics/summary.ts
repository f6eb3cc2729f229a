import type { Ledger } from './ledger.js';
import type { Series } from './series.js';
import type { Manifest, Milestones, Outcome, Summary, TurnSummary, Window } from './summary-types.js';
import { ratio } from './totals.js';
import { findingsOf } from './verdict.js';

/** A last request this late is a hiccup of a short run, not a lower rate. */
const LATE_FINISH_ALLOWANCE_MS = 100;

function windowOf(ledger: Ledger, { plan: { load } }: Manifest, loadStartMs = 0): Window | null {
  const { start, end } = ledger.spans;
  if (start.fromMs > start.toMs) return null;
  if (typeof load.warmUp !== 'number') {
    const { e2e } = ledger.all.latency;
    const isUnderOneRequest = start.toMs - start.fromMs <= (ratio(e2e.sumMs, e2e.count) ?? 0);
    return { fromMs: start.fromMs, toMs: isUnderOneRequest ? end.toMs : start.toMs };
  }
  const deadlineMs = loadStartMs + (load.durationSeconds ?? Number.POSITIVE_INFINITY) * 1000;
  const ranItsTime = ledger.stopCauses.size === 1 && ledger.stopCauses.has('duration');
  return { fromMs: loadStartMs + load.warmUp * 1000, toMs: ranItsTime ? deadlineMs : Math.min(deadlineMs, end.toMs) };
}

function requestsOf({ all, counts, measured }: Ledger): Summary['requests'] {
  // A killed process or a dead thread leaves requests that were counted as sent and have no record.
  const recorded = all.succeeded + all.failed + all.unfinished;
  const unfinished = all.unfinished + Math.max(0, measured.sent - recorded);
  const sent = Math.max(counts.sent, counts.records + unfinished - all.unfinished);
  return {
    succeeded: all.succeeded,
    failed: counts.failed,
    unfinished,
    warmup: sent - all.succeeded - counts.failed - unfinished,
    sent,
    measured: all.succeeded + all.failed + unfinished,
    unsentTurns: measured.unsentTurns,
    resends: counts.resends,
    conversations: measured.conversations,
  };
}

function loadOf(ledger: Ledger, { pacing }: Manifest, window: Window | null): Summary['load'] {
  const { all, spans, measured, series } = ledger;
  const started = all.succeeded + all.failed + all.unfinished;
  const onTimeShare =
    (spans.due.toMs - spans.due.fromMs + LATE_FINISH_ALLOWANCE_MS) / (spans.start.toMs - spans.due.fromMs);
  const isOpenLoop = pacing.kind !== 'closed' && started > 0;
  const { fromMs, toMs } = spans.start;
  const meanLevel = (amounts: Series): number => (window ? amounts.meanLevel(window.fromMs, window.toMs) : 0);
  return {
    // Unmeasured requests between the measured ones load the server too, and count in its throughput.
    offeredRequestsPerSecond: ratio(series.starts.between(fromMs, toMs) * 1000, toMs - fromMs),
    deliveredShare: isOpenLoop ? Math.min(started / (started + measured.missedSlots), onTimeShare) : null,
    missedSlots: measured.missedSlots,
    idleSlots: measured.idleSlots,
    peakInFlight: ledger.peakInFlight(),
    meanInFlight: window && Math.max(0, meanLevel(series.starts) - meanLevel(series.ends)),
  };
}

function tokensOf({ all, measured, counts }: Ledger, { server }: Manifest): Summary['tokens'] {
  const isPlanned = measured.plannedInputTokens > 0;
  return {
    input: all.inputTokens,
    output: all.outputTokens,
    ...all.meanTokens(),
    meanPlannedInput: isPlanned ? ratio(measured.plannedInputTokens, all.succeeded) : null,
    meanPlannedOutput: ratio(measured.maxTokens, all.succeeded),
    meanTemplate: isPlanned && server.template ? ratio(measured.templateTokens, all.succeeded) : null,
    reasoning: measured.reasoningTokens,
    topUp: measured.topUpTokens,
    estimated: measured.estimated > 0,
    spent: counts.spentTokens + server.checks.tokens,
  };
}

function turnsOf({ byTurn, all }: Ledger): TurnSummary[] {
  return byTurn.flatMap((totals, index) => ({
    turn: index + 1,
    requests: { succeeded: totals.succeeded, failed: totals.failed, unfinished: totals.unfinished },
    tokens: totals.meanTokens(),
    cache: totals.cache(all.reportsCache),
    latencyMs: totals.latencyMs(),
  }));
}

function clientOf({ client, measured, all }: Ledger, { closed }: Milestones): Summary['client'] {
  return {
    scheduleLagMs: client.lag.statistics(),
    firstFrameDelayMs: client.firstFrameDelay.statistics(),
    readDelayMs: client.readDelay.statistics(),
    eventLoopDelayMs: client.timerDelay.statistics(),
    busyShare: ratio(client.busyMs, client.elapsedMs),
    cpuSeconds: closed?.cpuSeconds ?? null,
    gapSampleShare: all.latency.chunkGap.count > 0 ? ratio(measured.withGaps, all.succeeded) : null,
  };
}

function outcomeOf(summary: Omit<Summary, 'outcome'>, isInterrupted: boolean): Outcome {
  if (isInterrupted) return 'interrupted';
  const { requests, errorRate, plan, verdict, slo } = summary;
  const hasBroken = verdict.findings.some(({ code }) => code === 'thread-died' || code === 'not-saved');
  if (hasBroken || requests.succeeded === 0 || (errorRate ?? 0) > plan.maxErrorRate) return 'failed';
  if (!verdict.valid) return 'invalid';
  return slo?.met === false ? 'slo-missed' : 'passed';
}

export function summarize(ledger: Ledger, manifest: Manifest, milestones: Milestones): Summary {
  const { all, series, measured } = ledger;
  const { findings: findingsAtStart, ...known } = manifest;
  const { plan } = manifest;
  const found = milestones.window ?? windowOf(ledger, manifest, milestones.loadStartMs);
  const window = found && found.toMs > found.fromMs ? found : null;
  const perSecond = (amounts: Series): number | null =>
    window && (amounts.between(window.fromMs, window.toMs) * 1000) / (window.toMs - window.fromMs);
  const requests = requestsOf(ledger);
  const attainment = ratio(measured.metSlo, requests.measured);
  const overallErrorRate = ratio(requests.failed + requests.unfinished, requests.sent);
  const measuredErrorRate = ratio(requests.measured - all.succeeded, requests.measured);
  const failures = [...ledger.failures].sort(([a], [b]) => a.localeCompare(b));

  const figures: Omit<Summary, 'outcome' | 'verdict'> = {
    ...known,
    seed: plan.seed,
    partial: !milestones.closed,
    requests,
    errorRate: overallErrorRate && Math.max(overallErrorRate, measuredErrorRate ?? 0),
    failures: Object.fromEntries(failures.map(([reason, { count }]) => [reason, count])),
    failureSamples: Object.fromEntries(failures.map(([reason, { sample }]) => [reason, sample])),
    window,
    throughput: {
      requestsPerSecond: perSecond(series.successes),
      outputTokensPerSecond: perSecond(series.outputTokens),
      inputTokensPerSecond: all.succeeded > 0 && all.withInput === 0 ? null : perSecond(series.inputTokens),
    },
    load: loadOf(ledger, manifest, window),
    slo: plan.slo
      ? { attainment, goodputPerSecond: perSecond(series.sloMet), met: (attainment ?? 0) >= plan.sloAttainment }
      : null,
    latencyMs: all.latencyMs(),
    tokens: tokensOf(ledger, manifest),
    cache: all.cache(),
    speculation:
      measured.verifySteps > 0
        ? { acceptLength: measured.verifiedTokens / measured.verifySteps, verifySteps: measured.verifySteps }
        : null,
    ...(milestones.serverMetrics && { serverMetrics: milestones.serverMetrics }),
    perTurn: turnsOf(ledger),
    drawn: ledger.draws.summary(),
    client: clientOf(ledger, milestones),
  };
  const findings = [...(milestones.findings ?? []), ...findingsOf(figures, ledger), ...findingsAtStart];
  findings.sort((a, b) => Number(b.invalidates ?? false) - Number(a.invalidates ?? false));
  const summary = { ...figures, verdict: { valid: !findings.some(({ invalidates }) => invalidates), findings } };
  return { ...summary, outcome: outcomeOf(summary, milestones.closed?.wasInterrupted ?? true) };
}
