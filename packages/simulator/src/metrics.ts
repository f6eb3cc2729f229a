import { draftsPerStep } from './engine.js';
import type { Context } from './exchange.js';

function metricValues({ engine, settings }: Context): Record<string, number> {
  const { totals, running, waiting } = engine;
  let usedTokens = 0;
  for (const job of running) usedTokens += job.sequence.tokens + job.progress.outputTokens;
  const poolTokens = settings.cacheTokens || settings.maxContextTokens;
  const kvUse = Math.min(1, usedTokens / poolTokens);
  const drafted = totals.decodeSteps * draftsPerStep(settings);
  const speculationCounters = draftsPerStep(settings) > 0 && {
    spec_decode_num_drafts_total: totals.decodeSteps,
    spec_decode_num_draft_tokens_total: drafted,
    spec_decode_num_accepted_tokens_total: totals.acceptedDrafts,
  };

  // A request keeps its slot until it ends, so the preemption counters stay at zero.
  switch (settings.frameShape) {
    case 'vllm':
      return {
        num_requests_waiting: waiting.size,
        num_requests_running: running.size,
        kv_cache_usage_perc: kvUse,
        prefix_cache_queries_total: totals.promptTokens,
        prefix_cache_hits_total: totals.cachedTokens,
        prompt_tokens_total: totals.promptTokens,
        generation_tokens_total: totals.outputTokens,
        num_preemptions_total: 0,
        ...speculationCounters,
      };
    case 'sglang':
      return {
        num_queue_reqs: waiting.size,
        num_running_reqs: running.size,
        token_usage: kvUse,
        num_used_tokens: usedTokens,
        max_total_num_tokens: poolTokens,
        prompt_tokens_total: totals.promptTokens,
        cached_tokens_total: totals.cachedTokens,
        cache_hit_rate: totals.cachedTokens / (totals.promptTokens || 1),
        generation_tokens_total: totals.outputTokens,
        num_retracted_requests_total: 0,
        spec_accept_length: drafted && 1 + totals.acceptedDrafts / totals.decodeSteps,
        spec_accept_rate: drafted && totals.acceptedDrafts / drafted,
      };
    case 'llamacpp':
      return {
        requests_deferred: waiting.size,
        requests_processing: running.size,
        prompt_tokens_total: totals.promptTokens - totals.cachedTokens,
        prompt_tokens_cached_total: totals.cachedTokens,
        tokens_predicted_total: totals.outputTokens,
        ...speculationCounters,
      };
  }
}

/** Prometheus text, under the names of the server that `frameShape` imitates. */
export function renderMetrics(context: Context): string {
  const { frameShape, model } = context.settings;
  const labels = frameShape === 'llamacpp' ? '' : `{model_name=${JSON.stringify(model)}}`;
  return Object.entries(metricValues(context))
    .map(([suffix, value]) => {
      const name = `${frameShape}:${suffix}`;
      return `# TYPE ${name} ${name.endsWith('_total') ? 'counter' : 'gauge'}\n${name}${labels} ${value}\n`;
    })
    .join('');
}
