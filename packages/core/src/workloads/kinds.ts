import { z } from 'zod';
import type { Conversations } from '../conversation.js';
import { isIterable, openOwnConversations, ownConversationsSchema } from './own-conversations.js';
import { openSynthetic, syntheticSchema } from './synthetic.js';
import type { Workload, WorkloadContext } from './workload.js';

const kindSchema = z.discriminatedUnion('kind', [syntheticSchema, ownConversationsSchema]);

type Kind = z.input<typeof kindSchema>;
type WithoutKind<Name extends Kind['kind']> = Omit<Extract<Kind, { kind: Name }>, 'kind'>;
export type WorkloadOptions = Kind | WithoutKind<'synthetic'> | WithoutKind<'conversations'> | Conversations;

function withKind(options: WorkloadOptions | undefined): unknown {
  if (isIterable(options)) return { kind: 'conversations', conversations: options };
  if (typeof options !== 'object' && options !== undefined) return options;
  return { kind: options && 'conversations' in options ? 'conversations' : 'synthetic', ...options };
}

export const workloadSchema = z.preprocess(withKind, kindSchema).prefault({});

export async function openWorkload(options: z.output<typeof kindSchema>, context: WorkloadContext): Promise<Workload> {
  switch (options.kind) {
    case 'synthetic':
      return openSynthetic(options);
    case 'conversations':
      return openOwnConversations(options, context);
  }
}
