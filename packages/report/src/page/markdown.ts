import { printable } from '../../../core/src/index.js';
import { type Block, isTextColumn, type Page, present, textOf } from './page.js';

/** No escape stops GitHub from linking an address, a mention or an issue number, but a code span does. */
const LINKABLE = /@|:\/\/|www\.|#\d|:[a-z_]+:/i;

function codeSpan(text: string): string {
  return `\`${text.replaceAll('`', "'").replace(/\\*\|/g, '\\|')}\``;
}

/** Text that Markdown shows as it is, on one line. */
const inert = (text: string): string =>
  printable(String(text))
    .replace(/\S+/g, (word) => (LINKABLE.test(word) ? codeSpan(word) : word.replace(/[\\`*_[\]<>|~&$#]/g, '\\$&')))
    .trim()
    .replace(/^(\d+(?=[.)] )|(?=[-+=]+(?: |$)))(?=..)/, '$1\\');

const row = (cells: string[]): string => `| ${cells.join(' | ')} |`;

function blockMarkdown(block: Block): string | undefined {
  switch (block.kind) {
    case 'verdict':
      return [`**${inert(block.headline)}**\n`, ...block.notes.map((note) => `- ${inert(note)}`)].join('\n').trim();
    case 'tiles':
      return [
        row(block.tiles.map(({ label }) => inert(label))),
        row(block.tiles.map(() => '---')),
        row(block.tiles.map(({ value, unit }) => `**${inert(`${value} ${unit}`)}**`)),
        row(block.tiles.map(({ detail }) => inert(detail))),
      ].join('\n');
    case 'table':
      return [
        row(block.head.map(inert)),
        row(block.head.map((_, column) => (isTextColumn(block, column) ? '---' : '--:'))),
        ...block.rows.map((cells) => row(cells.map((cell) => inert(textOf(cell))))),
        ...(block.caption ? ['', inert(block.caption)] : []),
      ].join('\n');
    case 'facts':
      return block.facts.map(([name, value]) => `- **${inert(name)}:** ${inert(value)}`).join('\n');
    case 'note':
      return inert(block.text);
    case 'code': {
      if (block.foldedAs) return undefined;
      const longestRun = (block.text.match(/`+/g) ?? []).reduce((most, run) => Math.max(most, run.length), 2);
      const fence = '`'.repeat(longestRun + 1);
      return [`${fence}sh`, ...block.text.split('\n').map(printable), fence].join('\n');
    }
    case 'charts':
      return undefined;
  }
}

/** The page without its charts, in GitHub's Markdown. */
export function pageMarkdown({ title, subtitle, sections }: Page): string {
  const parts = sections.flatMap(({ heading, blocks }) => {
    const texts = present(present(blocks).map(blockMarkdown));
    return heading && texts.length > 0 ? [`### ${inert(heading)}`, ...texts] : texts;
  });
  return `${[`## ${inert(title)}`, inert(subtitle), ...parts].join('\n\n')}\n`;
}
