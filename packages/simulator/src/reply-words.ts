import seedrandom from 'seedrandom';

/** Each is one token, with its leading space, in the usual tokenizers. */
const COMMON_WORDS = `the of and to in is that for it as with was on be by at this have from or one had not but what all
  were when we there can an your which their said if do will each about how up out them then she many some so these
  would other into has more her two like him see time could no make than first been its who now people my made over did
  down only way find use may water long little very after words called just where most know get through back much
  before go good new write our used me man too any day same right look think also around another came come work three`
  .split(/\s+/)
  .map((word) => ` ${word}`);

export interface ReplyWords {
  /** The next `count` tokens. */
  take(count: number): { text: string; ids: number[] };
}

/** Makes the source of each reply: `replyText` over and over, or else common words drawn from the reply's seed. */
export function createReplyWriter(replyText: string): (seed: string) => ReplyWords {
  const scripted = replyText.match(/\s*\S+/g);
  const vocabulary = scripted ?? COMMON_WORDS;
  const ids = new Map(vocabulary.map((word, index) => [word, index]));
  const seam = /^\s/.test(replyText) ? '' : ' ';

  return (seed) => {
    const random = seedrandom.alea(seed);
    let position = 0;
    return {
      take(count) {
        const taken = { text: '', ids: [] as number[] };
        for (const end = position + count; position < end; position++) {
          const index = scripted ? position % vocabulary.length : Math.floor(random() * vocabulary.length);
          const word = vocabulary[index] ?? '';
          taken.text += scripted && index === 0 && position > 0 ? seam + word : word;
          taken.ids.push(ids.get(word) ?? index);
        }
        return taken;
      },
    };
  };
}
