import { roundedTo } from '../../../core/src/basics.js';
import type { SmokeOptions } from '../../../core/src/index.js';
import { type Command, EXIT } from '../command.js';
import { configFlag, firstChunkFlag, serverFlags, tokenizerFlag } from '../plan-flags.js';
import { log, printJson } from '../terminal.js';
import { directFlags } from './direct.js';

const shown = [...serverFlags, configFlag, tokenizerFlag, firstChunkFlag];

export const smoke: Command = {
  usage: 'smoke',
  describe: 'Send one request, to check the URL, key and model',
  // The rest of direct's flags are taken too, so that a command line can be tried by changing one word.
  flags: {
    Server: shown,
    hidden: Object.values(directFlags).flatMap((flags) => flags.filter((flag) => !shown.includes(flag))),
  },
  examples: [['smoke -u http://127.0.0.1:8000', "prints the request's latency as JSON"]],
  async run(invocation) {
    const { runSmoke } = await import('../../../core/src/index.js');
    const { optionsOf } = await import('../plan-options.js');
    const { withSimulation } = await import('../simulation.js');
    const options = await optionsOf(invocation);
    const result = await withSimulation(options, ({ endpoint, tokenizer, firstChunkThreshold }) =>
      runSmoke({ endpoint, tokenizer, firstChunkThreshold } as SmokeOptions),
    );
    for (const adaptation of result.adaptations) log(adaptation);
    if (result.modelWarning) log(result.modelWarning);
    printJson({
      ttft_ms: roundedTo(result.ttftMs, 2),
      fc_ms: roundedTo(result.firstChunkMs, 2),
      itl_ms: roundedTo(result.chunkGapMs, 2),
      e2e_latency_ms: roundedTo(result.e2eMs, 2),
      input_tokens: result.inputTokens,
      output_tokens: result.outputTokens,
      ...(options.simulated === true && { simulated: true }),
    });
    return EXIT.passed;
  },
};
