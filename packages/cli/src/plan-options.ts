import { existsSync } from 'node:fs';
import { dirname, join } from 'node:path';
import { isRecord } from '../../core/src/basics.js';
import { readSettingsFile } from '../../core/src/index.js';
import type { Flag, Invocation } from './command.js';

export type Options = Record<string, unknown>;

/** What a file loses when a flag makes another choice of the same thing. */
const REPLACED_BY: Record<string, string[]> = {
  'load.concurrency': ['load.requestRate', 'load.arrival', 'load.gammaShape', 'load.burst', 'load.maxInFlight'],
  'load.requestRate': ['load.concurrency', 'load.rampIntervalSeconds'],
  'endpoint.baseUrl': ['simulated'],
  'endpoint.apiKeyEnv': ['endpoint.apiKey'],
};

export const valueAt = (options: Options, path: string): unknown =>
  path.split('.').reduce<unknown>((value, key) => (isRecord(value) ? value[key] : undefined), options);

/** A copy of `options` with `value` at a path such as `load.concurrency`. */
export function withValue(options: Options, path: string, value: unknown): Options {
  const [key = '', ...rest] = path.split('.');
  const inner = options[key];
  return {
    ...options,
    [key]: rest.length > 0 ? withValue(isRecord(inner) ? inner : {}, rest.join('.'), value) : value,
  };
}

/** Fills in a command's own defaults, by path, where nothing else has set a value. */
export const withDefaults = (options: Options, defaults: Options): Options =>
  Object.entries(defaults).reduce(
    (filled, [path, value]) => (valueAt(filled, path) === undefined ? withValue(filled, path, value) : filled),
    options,
  );

/** Text in a file means what it would after the flag: "8" is a number, and Chat is chat. The library refuses the rest. */
function asFlagValue({ parse }: Flag, text: string): unknown {
  try {
    return parse ? parse(text.trim()) : text;
  } catch {
    return text;
  }
}

/** The plan in a file, which may be a saved summary. Paths in it are looked for beside it first. */
export async function readPlanFile(path: string, flags: Flag[]): Promise<Options> {
  const content = await readSettingsFile(path);
  let plan = 'formatVersion' in content && isRecord(content.plan) ? content.plan : content;
  for (const flag of flags) {
    const text = flag.path && valueAt(plan, flag.path);
    if (!flag.path || typeof text !== 'string') continue;
    const beside = join(dirname(path), text);
    plan = withValue(plan, flag.path, flag.isFile && existsSync(beside) ? beside : asFlagValue(flag, text));
  }
  return plan;
}

/** Lays the flags that were given over `base`. */
export function withFlags(base: Options, { values, flags }: Invocation): Options {
  const given = flags.filter(({ name }) => name in values);
  let options = base;
  for (const { path = '', workloadKind } of given) {
    for (const replaced of REPLACED_BY[path] ?? []) {
      if (valueAt(options, replaced) !== undefined) options = withValue(options, replaced, undefined);
    }
    // A file may leave `kind` out, where an option has the kind's name.
    const isSameKind =
      valueAt(options, 'workload.kind') === workloadKind || valueAt(options, `workload.${workloadKind}`);
    if (workloadKind && !isSameKind) {
      options = { ...options, workload: { kind: workloadKind } };
    }
  }
  for (const { name, path, repeats } of given) {
    if (!path) continue;
    const [old, value] = [valueAt(options, path), values[name]];
    options = withValue(options, path, repeats && isRecord(old) && isRecord(value) ? { ...old, ...value } : value);
  }
  return options;
}

/** Library options from a command line: flag beats `--config` beats default. The library checks them. */
export async function optionsOf(invocation: Invocation): Promise<Options> {
  const { config } = invocation.values;
  return withFlags(typeof config === 'string' ? await readPlanFile(config, invocation.flags) : {}, invocation);
}
