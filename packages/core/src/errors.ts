/** Base of every error that turnpace throws on purpose. Its message names the cause and the next step. */
export class TurnpaceError extends Error {
  override name = 'TurnpaceError';
}

/** An option or input file is wrong. Options are quoted by their path, such as `load.concurrency`. */
export class PlanError extends TurnpaceError {
  override name = 'PlanError';
}

/** The server could not be used, so no load was sent. `reason` is one of the failure reasons of a run. */
export class ServerError extends TurnpaceError {
  override name = 'ServerError';
  readonly reason: string;

  constructor(reason: string, message: string) {
    super(message);
    this.reason = reason;
  }
}

export const messageOf = (error: unknown): string => (error instanceof Error ? error.message : String(error));
