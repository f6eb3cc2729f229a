import { type Conversation, type Text, tokensOf, type Words } from '../conversation.js';

/** Makes spare conversations for warm-up and cool-down: the lengths of `samples`, in turn, on filler text. */
export function lookAlikes(
  samples: readonly Conversation[],
  count: (text: string) => number,
): (index: number) => Conversation {
  const lengths = samples.map(({ messages = [], turns }) => ({
    messages: messages.map(({ content }) => tokensOf(content, count)),
    turns: turns.map(({ text }) => tokensOf(text, count)),
  }));
  return (index) => {
    const { messages = [], turns, raw, cachedTokens = 0 } = samples[index % samples.length] as Conversation;
    const tokens = lengths[index % samples.length] as (typeof lengths)[number];
    let part = 0;
    let sharedLeft = cachedTokens;
    // What the sample expects to find cached is common to all spares, so that they load the server as it does.
    const filler = (length = 0): Text => {
      const shared: Words = { key: `spare-shared.${part}`, tokens: Math.min(length, sharedLeft) };
      sharedLeft -= shared.tokens;
      return [shared, { key: `spare${index}.${part++}`, tokens: length - shared.tokens }];
    };
    return {
      raw,
      cachedTokens,
      messages: messages.map(({ role }, at) => ({ role, content: filler(tokens.messages[at]) })),
      turns: turns.map((turn, at) => ({ ...turn, stringTokens: undefined, text: filler(tokens.turns[at]) })),
    };
  };
}
