import { once } from 'node:events';
import { type Command, EXIT, type Flag, type FlagGroups, trailingArguments } from '../command.js';
import { asJson, asNumber } from '../flag-values.js';
import { withInterrupts } from '../interrupts.js';
import { textFlag } from '../plan-flags.js';
import { log, print } from '../terminal.js';

const DEFAULT_PORT = 8000;

/** A flag for each of the simulator's options, from their one definition. */
async function simulatorFlags(): Promise<FlagGroups> {
  const { simulatorOptionsSchema } = await import('../../../simulator/src/index.js');
  const defaults: Record<string, unknown> = simulatorOptionsSchema.parse({ port: DEFAULT_PORT });
  const flags = Object.entries(simulatorOptionsSchema.shape).map(([path, { description }]): Flag => {
    const name = path.replace(/[A-Z]/g, (letter) => `-${letter.toLowerCase()}`);
    const value = defaults[path];
    if (value === undefined || typeof value === 'object')
      return { name, path, describe: `${description}, as JSON`, parse: asJson };
    const describe = value === '' ? `${description}` : `${description} [${value}]`;
    return {
      name,
      path,
      describe,
      isSwitch: typeof value === 'boolean',
      parse: typeof value === 'number' ? asNumber : undefined,
    };
  });
  return {
    Simulator: [
      textFlag('config', undefined, "The simulator's options in YAML or JSON. Flags beat the file"),
      ...flags,
    ],
  };
}

export const simulate: Command = {
  usage: 'simulate',
  describe: 'Serve a simulated LLM on loopback, until Ctrl-C',
  flags: simulatorFlags,
  examples: [
    ['simulate --port 8000 --ttft-ms 50 --itl-ms 10 --max-batch 32', 'a server with a known capacity'],
    [`simulate --faults '[{"kind": "error-frame", "rate": 0.05}]'`, 'one reply in twenty breaks off'],
    ['simulate -- --port 30000 --speculative-algorithm EAGLE', 'stand in for SGLang, with its arguments after --'],
  ],
  async run(invocation) {
    const { checkOptions } = await import('../../../core/src/index.js');
    const { optionsFromSglangArguments, simulatorOptionsSchema, startSimulator } = await import(
      '../../../simulator/src/index.js'
    );
    const { optionsOf } = await import('../plan-options.js');
    const sglangArguments = trailingArguments(invocation);
    const given = {
      port: DEFAULT_PORT,
      ...(sglangArguments.length > 0 && optionsFromSglangArguments(sglangArguments)),
      ...(await optionsOf(invocation)),
    };
    const options = checkOptions(simulatorOptionsSchema, given);
    return withInterrupts(async ({ signal }) => {
      const simulator = await startSimulator(options);
      log(`Serving ${simulator.model} until Ctrl-C, at`);
      print(simulator.url);
      if (!signal.aborted) await once(signal, 'abort');
      log(JSON.stringify(await simulator.stats()));
      await simulator.close();
      return EXIT.passed;
    });
  },
};
