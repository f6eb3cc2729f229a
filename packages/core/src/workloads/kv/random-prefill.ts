import { inFlight, type KvDesign, singleTurnShape } from './design.js';
import type { KvPlanOf } from './options.js';

export const randomPrefill = ({ requestLength, numRequests }: KvPlanOf<'random-prefill'>): KvDesign => ({
  measured: {
    count: numRequests,
    at: (index) => ({
      id: `prefill_${index}`,
      turns: [{ text: { key: `request${index}`, tokens: requestLength }, maxTokens: 1 }],
    }),
  },
  pacing: inFlight(numRequests),
  shape: singleTurnShape(requestLength, 1),
  description: `${numRequests} prompt(s) of ${requestLength} tokens, all at once`,
  facts: { workingSetTokens: numRequests * requestLength },
});
