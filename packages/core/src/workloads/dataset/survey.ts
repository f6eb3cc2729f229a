import type { Conversation } from '../../conversation.js';
import { PlanError } from '../../errors.js';
import type { Sample } from './sample.js';
import { SizeLog, type Sizer, type TurnSize } from './sizer.js';
import { type DatasetSource, MAX_HELD_CHARS, readSamples } from './source.js';

/** A file is checked this far even if the run needs less of it, and kept in memory if the run needs no more. */
const SMALL_FILE_CHARS = 32 * 2 ** 20;
/** About what the objects of a kept turn take, which is most of a file of short prompts. */
const BYTES_A_TURN = 300;
const HEAD_CONVERSATIONS = 256;

/** What one reading of the file, before the clock starts, found in the rows that the run can reach. */
export interface Survey {
  /** Undefined if they were too many to keep. */
  conversations: Conversation[] | undefined;
  head: Conversation[];
  sizes: SizeLog;
  emptyRows: number;
  rowsWithLostParts: number;
  isWholeFile: boolean;
}

function conversationOf({ messages, turns, raw }: Sample, sizes: TurnSize[]): Conversation {
  return {
    messages,
    raw,
    turns: sizes.map(({ maxTokens, stringTokens, cachedPercent }, at) => ({
      text: turns[at]?.text ?? '',
      maxTokens,
      stringTokens,
      cachedShare: cachedPercent > 0 ? cachedPercent / 100 : undefined,
    })),
  };
}

export async function surveyDataset(
  source: DatasetSource,
  sizer: Sizer,
  wanted: number,
  signal: AbortSignal | undefined,
): Promise<Survey> {
  const survey: Survey = {
    conversations: [],
    head: [],
    sizes: new SizeLog(),
    emptyRows: 0,
    rowsWithLostParts: 0,
    isWholeFile: true,
  };
  const take = (sample: Sample, charsRead: number): void => {
    const heldSize = charsRead + BYTES_A_TURN * sizer.tally.requests;
    if (heldSize > SMALL_FILE_CHARS && !source.file.isParquet) survey.conversations = undefined;
    // Parquet is always kept, because decoding a row group would hold up the clock.
    if (heldSize > MAX_HELD_CHARS && survey.conversations) {
      throw new PlanError(
        `${source.file.path} is over the limit of 1 GiB in memory. Set \`load.numSessions\`, or use JSON Lines.`,
      );
    }
    const sizes = sizer.sizesOf(sample);
    survey.sizes.add(sizes);
    if (sample.turns.length === 0) survey.emptyRows++;
    if (sizes.length === 0) return;
    if (sample.lostParts) survey.rowsWithLostParts++;
    const conversation = conversationOf(sample, sizes);
    survey.conversations?.push(conversation);
    if (survey.head.length < HEAD_CONVERSATIONS) survey.head.push(conversation);
  };
  for await (const { rows, charsRead } of readSamples(source, { signal })) {
    for (const sample of rows) {
      if (sizer.tally.conversations < wanted) take(sample, charsRead);
      else survey.isWholeFile = false;
    }
    if (!survey.isWholeFile && charsRead > SMALL_FILE_CHARS) break;
  }
  return survey;
}

/** The surveyed conversations again, from their file, in slices too short to delay a reply's timestamp. */
export async function* rereadDataset(source: DatasetSource, survey: Survey): AsyncGenerator<Conversation> {
  const log = survey.sizes[Symbol.iterator]();
  const changed = new PlanError(`${source.file.path} changed during the run.`);
  for await (const { rows } of readSamples(source, { gently: true })) {
    for (const sample of rows) {
      const { done, value: sizes } = log.next();
      if (done) return;
      if (sizes.length > sample.turns.length) throw changed;
      if (sizes.length > 0) yield conversationOf(sample, sizes);
    }
  }
  if (!log.next().done) throw changed;
}
