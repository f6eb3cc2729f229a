import { z } from 'zod';
import type { Conversations } from '../conversation.js';
import { datasetSchema } from './dataset/options.js';
import { kvSchemas } from './kv/options.js';
import { mixSchema, openMix } from './mix.js';
import { isIterable, openOwnConversations, ownConversationsSchema } from './own-conversations.js';
import { openSynthetic, syntheticSchema } from './synthetic.js';
import { traceSchema } from './trace/options.js';
import type { Workload, WorkloadContext } from './workload.js';

const kindSchema = z.discriminatedUnion('kind', [
  syntheticSchema,
  ownConversationsSchema,
  datasetSchema,
  traceSchema,
  mixSchema,
  ...kvSchemas,
]);

type Kind = z.input<typeof kindSchema>;
type WithoutKind<Name extends Kind['kind']> = Omit<Extract<Kind, { kind: Name }>, 'kind'>;
export type WorkloadOptions =
  | Kind
  | WithoutKind<'synthetic'>
  | WithoutKind<'conversations'>
  | WithoutKind<'dataset'>
  | WithoutKind<'trace'>
  | Conversations;

function withKind(options: WorkloadOptions | undefined): unknown {
  if (isIterable(options)) return { kind: 'conversations', conversations: options };
  if (typeof options !== 'object' && options !== undefined) return options;
  const kind = ['conversations', 'dataset', 'trace'].find((key) => options && key in options) ?? 'synthetic';
  return { kind, ...options };
}

export const workloadSchema = z.preprocess(withKind, kindSchema).prefault({});

export async function openWorkload(options: z.output<typeof kindSchema>, context: WorkloadContext): Promise<Workload> {
  switch (options.kind) {
    case 'synthetic':
      return openSynthetic(options, context);
    case 'conversations':
      return openOwnConversations(options, context);
    case 'dataset':
      return (await import('./dataset/open-dataset.js')).openDataset(options, context);
    case 'trace':
      return (await import('./trace/open-trace.js')).openTrace(options, context);
    case 'mix':
      return openMix(options, context);
    default:
      return (await import('./kv/open-kv.js')).openKv(options, context);
  }
}
