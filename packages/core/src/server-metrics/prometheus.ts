import { sumOf } from '../basics.js';
import type { Readings } from './sample.js';

const SPECULATION = {
  drafts: ['spec_decode_num_drafts_total'],
  draftTokens: ['spec_decode_num_draft_tokens_total'],
  acceptedTokens: ['spec_decode_num_accepted_tokens_total'],
};

/** For each server's prefix, the names that a reading has had, newest first. */
const NAMES: Record<string, Partial<Record<keyof Readings, string[]>>> = {
  vllm: {
    queued: ['num_requests_waiting'],
    running: ['num_requests_running'],
    kvUse: ['kv_cache_usage_perc', 'gpu_cache_usage_perc'],
    promptTokens: ['prefix_cache_queries_total', 'gpu_prefix_cache_queries_total'],
    cachedTokens: ['prefix_cache_hits_total', 'gpu_prefix_cache_hits_total'],
    preemptions: ['num_preemptions_total'],
    ...SPECULATION,
  },
  sglang: {
    queued: ['num_queue_reqs'],
    running: ['num_running_reqs'],
    kvUse: ['token_usage'],
    promptTokens: ['prompt_tokens_total'],
    cachedTokens: ['cached_tokens_total'],
    preemptions: ['num_retracted_requests_total'],
  },
  llamacpp: {
    queued: ['requests_deferred'],
    running: ['requests_processing'],
    kvUse: ['kv_cache_usage_ratio'],
    promptTokens: ['prompt_tokens_total'],
    cachedTokens: ['prompt_tokens_cached_total'],
    ...SPECULATION,
  },
};

/** A label's value may hold any character, but nothing after the labels holds a brace. */
const SERIES = /^(vllm|sglang|llamacpp)[:_](\w+)(?:[ \t]*\{(.*)\})?[ \t]+(\S+)/gm;
/** The ranks of one model replica each repeat that replica's value. */
const RANK_LABEL = /\b(?:tp|pp|moe_ep)_rank="\d*",?/g;

/** The readings in a page of Prometheus text. Counts are added over replicas and models, and shares are averaged. */
export function readingsIn(text: string): Readings {
  const byName = new Map<string, Map<string, number>>();
  for (const [, server, name, labels = '', number] of text.matchAll(SERIES)) {
    const value = Number(number);
    if (!Number.isFinite(value)) continue;
    const series = byName.getOrInsert(`${server}:${name}`, new Map());
    const replica = labels.replace(RANK_LABEL, '');
    series.set(replica, Math.max(value, series.get(replica) ?? 0));
  }
  for (const [server, names] of Object.entries(NAMES)) {
    const readings: Readings = {};
    for (const [reading, spellings] of Object.entries(names) as [keyof Readings, string[]][]) {
      const series = spellings.map((name) => byName.get(`${server}:${name}`)).find(Boolean);
      if (!series) continue;
      const sum = sumOf([...series.values()]);
      readings[reading] = reading === 'kvUse' ? sum / series.size : sum;
    }
    // llama.cpp counts only the prompt tokens that it computed.
    if (server === 'llamacpp' && readings.promptTokens !== undefined) {
      readings.promptTokens += readings.cachedTokens ?? 0;
    }
    if (Object.keys(readings).length > 0) return readings;
  }
  return {};
}
