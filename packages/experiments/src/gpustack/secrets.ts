import { scrubberFor } from '../../../core/src/index.js';
import type { GpustackPlan } from './plan.js';

// Whole words only: MAX_NUM_BATCHED_TOKENS and --tokenizer are settings that a reader of the results needs.
const SECRET_VARIABLE = /(^|_)(token|(api|access)?key|secret|password|passwd|credentials?)(_id)?$/i;
const SECRET_PARAMETER = /--(?:[\w-]+[-_])?(?:token|key|secret|password)[=\s]+([^\s-]\S*)/gi;
const URL_PASSWORD = /:\/\/[^\s/:@]*:([^\s/@]+)@/g;
/** Anything shorter is a switch or a count, and hiding it would blank out its every other use. */
const MIN_SECRET_LENGTH = 6;

/** The credentials that a config hands to its models, such as HF_TOKEN. */
export function secretsIn({ runs }: GpustackPlan): string[] {
  const secrets = runs.flatMap(({ model }) => {
    const variables = Object.entries(model.env ?? {});
    const text = [...model.backend_parameters, ...variables.map(([, value]) => value)].join(' ');
    return [
      ...variables.filter(([name]) => SECRET_VARIABLE.test(name)).map(([, value]) => value),
      ...[...text.matchAll(SECRET_PARAMETER), ...text.matchAll(URL_PASSWORD)].map(([, value = '']) => value),
    ];
  });
  return secrets.filter((secret) => secret.length >= MIN_SECRET_LENGTH);
}

/** A copy of JSON data in which no text holds a secret. */
export function withoutSecrets<Value>(value: Value, secrets: readonly string[]): Value {
  const scrub = scrubberFor(secrets);
  const hide = (_key: string, item: unknown): unknown =>
    typeof item === 'string' && secrets.some((secret) => item.includes(secret)) ? scrub(item) : item;
  return JSON.parse(JSON.stringify(value, hide));
}
