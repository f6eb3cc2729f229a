import { type Command, EXIT } from '../command.js';
import { asNumber } from '../flag-values.js';
import { jsonFlag, switchFlag, textFlag } from '../plan-flags.js';

const EXIT_OF = { passed: EXIT.passed, regressed: EXIT.failed, 'cannot-tell': EXIT.invalid } as const;

function asShare(text: string): number {
  const share = text.trim().endsWith('%') ? asNumber(text.trim().slice(0, -1)) / 100 : asNumber(text);
  if (share < 0 || share >= 1) throw new Error(`expected a share under 100%, such as 5% or 0.05, not "${text}"`);
  return share;
}

export const compare: Command = {
  usage: 'compare <baseline> <candidate>',
  describe: 'Say whether runs or a sweep got worse: exit 1 if so, and 3 if it cannot tell',
  flags: {
    Compare: [
      textFlag('tolerance', 'tolerance', 'How much a figure may worsen: 5% or 0.05 [5%]', { parse: asShare }),
      switchFlag('force', 'force', 'Compare even if the workloads differ'),
      jsonFlag,
    ],
  },
  examples: [
    ['compare results/main results/branch', 'two sweeps, two runs, or two folders that hold repeated runs'],
    ['compare before after --tolerance 10%', 'a looser gate'],
  ],
  async run({ values, flags }) {
    const { compare: compareSides } = await import('../../../experiments/src/index.js');
    const { comparisonText } = await import('./compare-text.js');
    const { print, printJson } = await import('../terminal.js');
    const options = { tolerance: values.tolerance as number | undefined, force: values.force as boolean | undefined };
    const comparison = await compareSides(String(values.baseline), String(values.candidate), options);
    if (values.json) printJson(comparison);
    else print(comparisonText(comparison, flags));
    return EXIT_OF[comparison.outcome];
  },
};
