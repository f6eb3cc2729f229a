import type { Flag } from '../command.js';
import { asLowerCase } from '../flag-values.js';
import { numberFlag, textFlag } from '../plan-flags.js';

// biome-ignore format: a table
export const KV_WORKLOAD_FLAGS: Record<string, Flag[]> = {
  'long-doc-qa': [
    numberFlag('ldqa-document-length', 'workload.documentLength', 'Tokens in a document [10000]'),
    numberFlag('ldqa-query-per-document', 'workload.queryPerDocument', 'Questions on each document [2]'),
    textFlag('ldqa-shuffle-policy', 'workload.shufflePolicy', 'random, or tile for each question on all documents in turn [random]', { parse: asLowerCase }),
    numberFlag('ldqa-num-inflight-requests', 'workload.numInflightRequests', 'Requests in flight [3]'),
    numberFlag('ldqa-max-output-length', 'workload.maxOutputLength', 'Tokens in an answer [128]'),
  ],
  'multi-round-chat': [
    numberFlag('mrc-shared-prompt-length', 'workload.sharedPromptLength', "Tokens in each user's own system prompt [2000]"),
    numberFlag('mrc-chat-history-length', 'workload.chatHistoryLength', 'Tokens of earlier history [10000]'),
    numberFlag('mrc-user-input-length', 'workload.userInputLength', 'Tokens in a query [50]'),
    numberFlag('mrc-output-length', 'workload.outputLength', 'Tokens in a reply [200]'),
    numberFlag('mrc-qps', 'workload.qps', 'Requests a second, over all users [1]'),
    numberFlag('mrc-duration', 'workload.duration', 'Seconds in which requests are due [60]'),
  ],
  'long-doc-permutator': [
    numberFlag('ldp-num-contexts', 'workload.numContexts', 'Documents in each request [5]'),
    numberFlag('ldp-context-length', 'workload.contextLength', 'Tokens in a document [5000]'),
    numberFlag('ldp-system-prompt-length', 'workload.systemPromptLength', 'Tokens in the system prompt; 0 for none [1000]'),
    numberFlag('ldp-num-permutations', 'workload.numPermutations', 'Orders to send [10]'),
    numberFlag('ldp-num-inflight-requests', 'workload.numInflightRequests', 'Requests in flight [1]'),
    numberFlag('ldp-max-output-length', 'workload.maxOutputLength', 'Tokens in a reply [128]'),
  ],
  'prefix-suffix-tuner': [
    numberFlag('psf-context-length', 'workload.contextLength', 'Tokens in a request [8000]'),
    numberFlag('psf-prefix-ratio', 'workload.prefixRatio', 'Share of it that is the prefix [0.8]'),
    numberFlag('psf-thrash', 'workload.thrash', 'GB of the cache tier to overflow by 5% [20]'),
    numberFlag('psf-rest-seconds', 'workload.restSeconds', 'Pause after warm-up, for eviction to run [5]'),
  ],
  'random-prefill': [
    numberFlag('rp-request-length', 'workload.requestLength', 'Tokens in a request [10000]'),
    numberFlag('rp-num-requests', 'workload.numRequests', 'Requests, all sent at once [50]'),
  ],
};
