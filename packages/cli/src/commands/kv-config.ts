import { isRecord } from '../../../core/src/basics.js';
import { type Plan, PlanError } from '../../../core/src/index.js';
import { type Flag, type Invocation, UsageError } from '../command.js';
import { parseFlag } from '../flag-values.js';
import { type Options, readPlanFile, valueAt, withFlags } from '../plan-options.js';
import { KV_WORKLOAD_FLAGS } from './kv-flags.js';

/** What a config file holds besides its workload's own options. Addresses and keys stay out, to keep it portable. */
const EXPORTED_FLAGS = ['model', 'workload', 'kv-cache-volume', 'tokens-per-gb-kvcache'];
const UNEXPORTED_PATHS =
  /^(endpoint\.(baseUrl|apiKey|headers|extraBody|caFile)|workload\.lmcacheUrl|outputDir|simulated)$/;

const ownerOf = (flag: Flag): string | undefined =>
  Object.keys(KV_WORKLOAD_FLAGS).find((kind) => KV_WORKLOAD_FLAGS[kind]?.includes(flag));

/** LMCache's config file as flag values. Its keys are flag names, with `_` for `-`. */
function valuesIn(file: Options, path: string, flags: Flag[]): Invocation['values'] {
  const entries = Object.entries(file).flatMap(([key, value]) => {
    const name = key.replaceAll('_', '-');
    const flag = flags.find((one) => one.name === name || (one.isSwitch && `no-${one.name}` === name));
    if (!flag || ['config', 'export-config'].includes(name)) throw new PlanError(`${key} in ${path} is not an option.`);
    if (value === null) return [];
    if (!flag.isSwitch) return [[name, typeof value === 'string' ? parseFlag(flag, value) : value]];
    if (typeof value !== 'boolean') throw new PlanError(`${key} in ${path} must be true or false.`);
    return [[flag.name, flag.name === name ? value : !value]];
  });
  return Object.fromEntries(entries);
}

/** The options of a `kv` command line, and the command line with its file's values and only its workload's flags. */
export async function kvOptionsOf(given: Invocation): Promise<{ options: Options; invocation: Invocation }> {
  const path = given.values.config as string | undefined;
  const file = path === undefined ? {} : await readPlanFile(path, given.flags);
  const isPlan = [file.workload, file.endpoint, file.load].some(isRecord);
  const fileValues = isPlan ? {} : valuesIn(file, path ?? '', given.flags);
  const fileKind = isPlan ? valueAt(file, 'workload.kind') : fileValues.workload;
  const kind = given.values.workload ?? fileKind;
  const flags = given.flags.filter((flag) => (ownerOf(flag) ?? kind) === kind);

  const fromFile = isPlan ? file : withFlags({}, { values: fileValues, flags });
  if (isPlan && kind !== fileKind && isRecord(file.workload)) {
    const own = KV_WORKLOAD_FLAGS[String(fileKind)] ?? [];
    const common = Object.entries(file.workload).filter(
      ([key]) => !own.some((flag) => flag.path === `workload.${key}`),
    );
    fromFile.workload = Object.fromEntries(common);
  }
  const options = withFlags(fromFile, { values: given.values, flags });
  const values = { ...fileValues, ...given.values };

  const kinds = Object.keys(KV_WORKLOAD_FLAGS);
  const needsServer = !options.simulated && !values['dry-run'] && !values['export-config'];
  const problems = [
    needsServer && !valueAt(options, 'endpoint.baseUrl') && 'Give --base-url, or --simulate.',
    !kinds.includes(kind as string) && `Give --workload as one of: ${kinds.join(', ')}.`,
    ...given.flags
      .filter((flag) => kind && flag.name in given.values && !flags.includes(flag))
      .map((flag) => `--${flag.name} belongs to ${ownerOf(flag)}, not to ${kind}.`),
  ].filter(Boolean);
  if (problems.length > 0) throw new UsageError(problems.join('\n'));
  return { options, invocation: { values, flags } };
}

/** A resolved plan as LMCache's config file. Of the other options it holds those that were asked for. */
export function flatConfigOf(plan: Plan, asked: Options, flags: Flag[]): Options {
  const entries = flags.flatMap((flag) => {
    const { name, path } = flag;
    if (!path || UNEXPORTED_PATHS.test(path)) return [];
    const value = valueAt(EXPORTED_FLAGS.includes(name) || ownerOf(flag) ? plan : asked, path);
    return [name === 'warmup' && value !== undefined ? ['no_warmup', !value] : [name.replaceAll('-', '_'), value]];
  });
  return Object.fromEntries(entries);
}
