import { type Command, EXIT } from '../command.js';
import { asLowerCase } from '../flag-values.js';
import { textFlag } from '../plan-flags.js';
import { print } from '../terminal.js';

/** A terminal is kept from control characters. A pipe gets the exact text. */
async function toOutput(text: string): Promise<void> {
  if (!process.stdout.isTTY) await new Promise((resolve) => process.stdout.write(text, resolve));
  else if (text) print(text.trimEnd());
}

export const report: Command = {
  usage: 'report <folders..>',
  describe: 'Draw saved results as one HTML page, or export them',
  flags: {
    Output: [
      textFlag('format', 'format', 'html, markdown, summary-csv, requests-csv, vllm or hdr [html]', {
        parse: asLowerCase,
      }),
      textFlag('output', 'output', 'File or folder to write to, or - for standard output [the first folder]', {
        alias: 'o',
      }),
    ],
  },
  examples: [
    ['report bench-results/my-run', 'writes report.html there; also for a sweep, a search or another experiment'],
    ['report before after -o comparison.html', 'overlaid, and compared with the first'],
    ['report bench-results/my-run --format markdown -o -', 'for a pull request'],
  ],
  async run({ values: { folders, format, output } }) {
    const { makeReport } = await import('../../../report/src/index.js');
    const { WORDING } = await import('./report-wording.js');
    const sink = output === '-' ? toOutput : undefined;
    const options = { format, output } as Parameters<typeof makeReport>[1];
    const path = await makeReport(folders as string[], options, { wording: WORDING, sink });
    if (!sink) print(path);
    return EXIT.passed;
  },
};
