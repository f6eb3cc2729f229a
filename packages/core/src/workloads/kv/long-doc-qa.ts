import { BLANK_LINE, type Conversation, type Words } from '../../conversation.js';
import { randomFor } from '../../random.js';
import { inFlight, itemsFilling, type KvDesign, refuseTooMany, shuffle, singleTurnShape } from './design.js';
import type { KvPlanOf } from './options.js';

const QUESTION_TOKENS = 9;

export function longDocQa(options: KvPlanOf<'long-doc-qa'>, tokensPerGb: number, seedKey: string): KvDesign {
  const { documentLength, queryPerDocument, maxOutputLength, shufflePolicy, warmup } = options;
  const documents = itemsFilling(options.kvCacheVolume * tokensPerGb, documentLength);
  const requests = documents * queryPerDocument;
  refuseTooMany(requests, 'requests', 'kvCacheVolume');
  const order = new Uint32Array(requests).map((_, at) => at);
  if (shufflePolicy === 'random') shuffle(order, randomFor(seedKey, 'order'));
  const firstAskedAt = new Uint32Array(documents);
  for (let at = requests - 1; at >= 0; at--) firstAskedAt[(order[at] as number) % documents] = at;
  const textOf = (document: number): Words => ({ key: `document${document}`, tokens: documentLength });

  function question(index: number): Conversation {
    const item = order[index] as number;
    const document = item % documents;
    const id = `doc${document}_q${Math.floor(item / documents)}`;
    return {
      id,
      turns: [
        { text: [textOf(document), BLANK_LINE, { key: id, tokens: QUESTION_TOKENS }], maxTokens: maxOutputLength },
      ],
      cachedTokens: warmup || firstAskedAt[document] !== index ? documentLength : 0,
    };
  }
  return {
    measured: { count: requests, at: question },
    warmUp: {
      count: documents,
      at: (index) => ({ id: `warmup_doc${index}`, turns: [{ text: textOf(index), maxTokens: 1 }] }),
    },
    pacing: inFlight(options.numInflightRequests),
    shape: singleTurnShape(documentLength + 1 + QUESTION_TOKENS, maxOutputLength),
    description: `${queryPerDocument} question(s) on each of ${documents} document(s) of ${documentLength} tokens, in ${shufflePolicy} order`,
    facts: { documents, workingSetTokens: documents * documentLength },
  };
}
