/** No path could be given. */
export class TroddenError extends Error {
  override name = "TroddenError";
}

/** The server gave no answer, and no known path fits. */
export class Unavailable extends TroddenError {
  override name = "Unavailable";
}

/** The server said no. `type` is such as "locked", "no-path", "off-path", "unknown-task" or "invalid". */
export class Refused extends TroddenError {
  override name = "Refused";

  constructor(
    readonly detail: string,
    readonly type: string,
    readonly status: number,
    /** The item at fault, in an array. */
    readonly index?: number,
  ) {
    super(detail);
  }
}

/** For `catch`, where having no answer is an answer. */
export function orNothing(error: unknown): undefined {
  if (!(error instanceof TroddenError)) throw error;
}

/** Whether the work was only stopped: by the caller's signal, or by a pause of LangGraph's. */
export function isStop(error: unknown, signal?: AbortSignal): boolean {
  return signal?.aborted || Object(error).is_bubble_up === true;
}

/** Anything can be thrown, even what cannot be made a string. */
export function describe(error: unknown): string {
  try {
    const { name, message } = Object(error);
    return typeof message === "string" ? [name, message].filter(Boolean).join(": ") : String(error);
  } catch {
    return "Error";
  }
}
