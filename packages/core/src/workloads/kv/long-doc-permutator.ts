import { BLANK_LINE, type Conversation, type Message } from '../../conversation.js';
import { randomFor } from '../../random.js';
import { inFlight, type KvDesign, refuseTooMany, shuffle, singleTurnShape } from './design.js';
import type { KvPlanOf } from './options.js';

const WARM_UP_TOKENS = 500;

/** An order of documents, one character each, so that orders sort and deduplicate as strings do. */
type Order = string;

/** Rearranges `order` into the next one in lexicographic order. There must be one. */
function advance(order: Uint16Array): void {
  const pivot = order.findLastIndex((item, at) => item < (order[at + 1] ?? 0));
  const successor = order.findLastIndex((item) => item > (order[pivot] as number));
  [order[pivot], order[successor]] = [order[successor] as number, order[pivot] as number];
  order.subarray(pivot + 1).reverse();
}

/** All orders if there are no more than wanted; a random choice if there are many more; else the first ones. */
function ordersOf(documents: number, wanted: number, random: () => number): Order[] {
  const order = new Uint16Array(documents).map((_, at) => at);
  const possible = order.reduce((product, item) => product * (item + 1), 1);
  const count = Math.min(wanted, possible);
  refuseTooMany(count * documents, 'documents in all requests', 'numPermutations');
  const isRandom = possible > 10 * wanted;
  const orders = new Set<Order>();
  while (orders.size < count) {
    if (isRandom) shuffle(order, random);
    else if (orders.size > 0) advance(order);
    orders.add(String.fromCharCode(...order));
  }
  return [...orders].sort();
}

export function longDocPermutator(options: KvPlanOf<'long-doc-permutator'>, seedKey: string): KvDesign {
  const { numContexts, contextLength, systemPromptLength, maxOutputLength } = options;
  const orders = ordersOf(numContexts, options.numPermutations, randomFor(seedKey, 'orders'));
  const messages: Message[] =
    systemPromptLength > 0 ? [{ role: 'system', content: { key: 'system', tokens: systemPromptLength } }] : [];

  function request(index: number): Conversation {
    const documents = (orders[index] as Order).split('');
    const previous = orders[index - 1];
    // In sorted order, no earlier request shares a longer start than the previous one.
    const sharedDocuments = documents.findIndex((document, at) => document !== previous?.[at]);
    const parts = documents.flatMap((document) => [
      BLANK_LINE,
      { key: `document${document.charCodeAt(0)}`, tokens: contextLength },
    ]);
    return {
      id: `perm${index}_req${index}`,
      messages,
      turns: [{ text: parts.slice(1), maxTokens: maxOutputLength }],
      cachedTokens: previous === undefined ? 0 : systemPromptLength + sharedDocuments * (contextLength + 1),
    };
  }
  const inputTokens = systemPromptLength + numContexts * (contextLength + 1) - 1;
  const unrelated = { key: 'warm-up', tokens: Math.min(WARM_UP_TOKENS, inputTokens) };
  return {
    measured: { count: orders.length, at: request },
    warmUp: { count: 1, at: () => ({ id: 'warmup', turns: [{ text: unrelated, maxTokens: 1 }] }) },
    pacing: inFlight(options.numInflightRequests),
    shape: singleTurnShape(inputTokens, maxOutputLength),
    description: `${numContexts} document(s) of ${contextLength} tokens in ${orders.length} order(s), after a ${systemPromptLength}-token system prompt`,
    facts: { permutations: orders.length },
    findings: [
      {
        code: 'reuse-beyond-prefix',
        message:
          'The planned hits are those of a prefix cache. One that reuses documents at any position, such as CacheBlend, serves more.',
      },
    ],
  };
}
