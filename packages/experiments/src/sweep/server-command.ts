import { z } from 'zod';
import { PlanError, positiveSeconds, REDACTED } from '../../../core/src/index.js';
import { secretsIn, withoutSecrets } from '../server-log.js';
import type { AxisValues } from './grid.js';

const word = z.union([z.string(), z.number(), z.boolean()], 'expected text or a number').transform(String);

export const sweptServerSchema = z.strictObject({
  /** The program and its arguments. `{port}` and `{NAME}` are filled in; no shell reads them. */
  command: z.array(word, 'expected a list of the program and its arguments, not one string').min(1),
  /** The values of each `{NAME}`. A value that is a list stands for several arguments, or none. */
  settings: z
    .record(
      z.string().regex(/^(?!port$)[a-z][\w-]*$/i, 'expected a name of letters, digits and dashes, other than port'),
      z.array(z.union([word, z.array(word)])).min(1),
    )
    .default({}),
  env: z.record(z.string(), word).default({}),
  cwd: z.string().min(1).optional(),
  healthPath: z.string().startsWith('/').optional(),
  startTimeoutSeconds: positiveSeconds.optional(),
  stopTimeoutSeconds: positiveSeconds.optional(),
});

export type SweptServerOptions = z.input<typeof sweptServerSchema>;
export type SweptServer = z.output<typeof sweptServerSchema>;

/** Leaves `${VARIABLE}` and a template's `{{name}}` alone. */
const PLACEHOLDER = /(?<![${])\{([a-z][\w-]*)\}/gi;

export const placeholdersIn = ({ command, env }: SweptServer): string[] =>
  [...command, ...Object.values(env)].flatMap((text) => [...text.matchAll(PLACEHOLDER)].map(([, name]) => `${name}`));

export function checkPlaceholders(server: SweptServer): void {
  const [used, names] = [placeholdersIn(server), Object.keys(server.settings)];
  const unknown = used.find((name) => name !== 'port' && !names.includes(name));
  if (unknown)
    throw new PlanError(`The server's command has {${unknown}}, but \`server.settings\` has no values for it.`);
  const unused = names.find((name) => !used.includes(name));
  if (unused) throw new PlanError(`\`server.settings\` has ${unused}, but the server's command has no {${unused}}.`);
}

/** The command and the variables of one setting. */
export function launchOf(
  { command, env }: SweptServer,
  values: AxisValues,
  port: number | string,
): Pick<SweptServer, 'command' | 'env'> {
  const wordsOf = (name: string): string[] => [name === 'port' ? port : values[`server.${name}`]].flat().map(String);
  const fill = (text: string): string => text.replace(PLACEHOLDER, (_, name: string) => wordsOf(name).join(' '));
  return {
    command: command.flatMap((argument) => {
      const [whole, name = ''] = [...argument.matchAll(PLACEHOLDER)][0] ?? [];
      return whole === argument ? wordsOf(name) : fill(argument);
    }),
    env: Object.fromEntries(Object.entries(env).map(([name, value]) => [name, fill(value)])),
  };
}

/** What decides the results, without secrets. The settings are saved as axes. */
export function savedServerOf({ command, env }: SweptServer): Pick<SweptServer, 'command' | 'env'> {
  const secrets = secretsIn([], env);
  const entries = Object.entries(env).map(([name, value]) => [name, secrets.includes(value) ? REDACTED : value]);
  return { command: withoutSecrets(command), env: Object.fromEntries(entries) };
}

/** Settings are printed and saved, so a key cannot be one. */
export function refuseSecretSettings(server: SweptServer, values: AxisValues): void {
  const { command, env } = launchOf(server, values, 0);
  const words = Object.values(values).flat().map(String);
  if (secretsIn(command, env).some((secret) => words.some((text) => text === secret || text.endsWith(`=${secret}`)))) {
    throw new PlanError(
      "`server.settings` holds a key, and settings are saved. Put it in the server's command itself.",
    );
  }
}
