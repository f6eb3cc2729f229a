import { readFile, stat } from 'node:fs/promises';
import { isRecord } from '../basics.js';
import { messageOf, PlanError } from '../errors.js';

const MAX_SETTINGS_BYTES = 4 * 2 ** 20;

/** The text of a small file of settings, without a byte order mark. */
async function readSettingsText(path: string): Promise<string> {
  try {
    if ((await stat(path)).size > MAX_SETTINGS_BYTES) throw new Error('it is over the limit of 4 MiB');
    return new TextDecoder('utf-8', { fatal: true }).decode(await readFile(path));
  } catch (error) {
    throw new PlanError(`Cannot read ${path}: ${messageOf(error)}`);
  }
}

/** Reads a YAML or JSON file that holds one mapping. With `numbersAsText`, `0.10` stays as it was written. */
export async function readSettingsFile(path: string, { numbersAsText = false } = {}): Promise<Record<string, unknown>> {
  const [text, yaml] = await Promise.all([readSettingsText(path), import('yaml')]);
  let settings: unknown;
  try {
    settings = yaml.parse(text.replace(/\r\n?/g, '\n'), {
      logLevel: 'error',
      merge: true,
      ...(numbersAsText && { schema: 'failsafe' }),
    });
  } catch (error) {
    // Only the first line: the rest quotes the file, which may hold a key.
    throw new PlanError(`${path} is not valid YAML or JSON: ${messageOf(error).split(/:?\n/)[0]}`);
  }
  if (!isRecord(settings)) {
    throw new PlanError(`${path} must hold a mapping of names to settings.`);
  }
  return settings;
}
