import { writeFile } from 'node:fs/promises';
import { discoverServer, prepareRun, type Summary, TurnpaceError, toJsonFile } from '../../../core/src/index.js';
import { EXIT, type Invocation } from '../command.js';
import { checkWritable } from '../output-paths.js';
import { type Options, valueAt, withDefaults } from '../plan-options.js';
import { runAndReport } from '../single-run.js';
import { labelled } from '../summary-text.js';
import { figure, inFlagTerms, log } from '../terminal.js';
import { flatConfigOf, kvOptionsOf } from './kv-config.js';

async function exportConfig(options: Options, { flags }: Invocation, path: string): Promise<number> {
  await checkWritable(path, 'export-config');
  const { simulator: _settings, outputDir: _folder, ...asked } = options;
  const { plan, target, tokenizer } = await prepareRun(asked, undefined, { isDry: true });
  tokenizer.close();
  const hasServer = valueAt(asked, 'endpoint.baseUrl') !== undefined && !plan.simulated;
  plan.endpoint.model ??= hasServer ? (await discoverServer(target)).model : undefined;
  await writeFile(path, toJsonFile(flatConfigOf(plan, asked, flags)));
  log(`Saved the options to ${path}.`);
  return EXIT.passed;
}

function decodeSection({ latencyMs: { tpot } }: Summary): string[] {
  if (!tpot?.p50) return [];
  const speed = (msPerToken: number): string => `${figure(1000 / msPerToken)} tokens/s`;
  return [
    labelled('Decode', `${speed(tpot.p50)} in the median request`, `${speed(tpot.p99)} or less in the slowest 1%`),
  ];
}

export async function runKv(given: Invocation): Promise<number> {
  const { options, invocation } = await kvOptionsOf(given);
  const { values, flags } = invocation;
  const isQuiet = values.quiet === true;
  async function save(summary: Summary, folder: string): Promise<void> {
    const { writeLmcacheResult } = await import('../../../report/src/index.js');
    await writeLmcacheResult(summary, folder, { writesCsv: values.csv !== false, isQuiet });
  }
  try {
    const exportPath = values['export-config'];
    if (typeof exportPath === 'string') return await exportConfig(options, invocation, exportPath);
    const plan = withDefaults(options, { 'endpoint.ignoreEos': false });
    return await runAndReport(plan, invocation, { sections: decodeSection, save, isQuiet });
  } catch (error) {
    // Workloads share option names, so only the chosen one's flags may stand in for them.
    if (error instanceof TurnpaceError) error.message = inFlagTerms(error.message, flags);
    throw error;
  }
}
