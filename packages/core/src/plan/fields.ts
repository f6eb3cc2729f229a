import { z } from 'zod';
import { MAX_SECONDS } from '../basics.js';
import { FORMS, type Limits, lengthsOf } from '../workloads/lengths.js';

export const MAX_TOKENS = 16_000_000;

export const count = z.int().min(1);
export const tokenCount = count.max(MAX_TOKENS);
export const share = z.number().min(0).max(1);
export const seconds = z.number().min(0).max(MAX_SECONDS);
export const positiveSeconds = z.number().positive().max(MAX_SECONDS);
export const headerValue = z.string().regex(/^[\t\x20-\x7e]*$/, 'may hold only printable ASCII, on one line');
export const workerCount = z.union([z.literal('auto'), count.max(256)], 'expected "auto" or a count from 1 to 256');

export const abortSignal = z.instanceof(AbortSignal).optional();
export const outputFolder = z.string().min(1).optional();

export const lengthSchema = (limits: Limits) =>
  z.union([z.number(), z.string()], `expected a number, ${FORMS}`).superRefine((length, context) => {
    try {
      lengthsOf(length, limits);
    } catch (error) {
      context.addIssue({ code: 'custom', message: (error as Error).message });
    }
  });
