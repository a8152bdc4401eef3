import { checkTerms, errorText, names, nfc, type Path, same, startsWith } from "./cleaning.js";
import { describe } from "./errors.js";

const MOST_SENT = 32;

/** The attempts that have failed on a job, in order. */
export type Tried = readonly (Path | { path: Path; failedStep?: number | string; error?: unknown })[];

export interface FailedAttempt {
  path: Path;
  /** Its position in the path. */
  failed_step?: number | undefined;
  error?: string | undefined;
}

/** Whether the path would give the failed step the same input again. */
export function isRepeatedBy({ path: failed, failed_step: at }: FailedAttempt, path: Path): boolean {
  return at === undefined ? same(path, failed) : startsWith(path, failed.slice(0, at + 1));
}

export function failedSteps(tried: readonly FailedAttempt[]): Path {
  return tried.flatMap(({ path, failed_step: at }) => (at === undefined ? [] : path.slice(at, at + 1)));
}

export const asSent = (tried: readonly FailedAttempt[]) =>
  tried.length ? tried.slice(-MOST_SENT) : undefined;

export function readTried(given: Tried | undefined): FailedAttempt[] {
  return (given ?? []).map((each) => {
    const attempt = typeof each === "object" && "path" in each ? each : { path: each };
    checkTerms(attempt, ["path", "failedStep", "error"]);
    const path = names(attempt.path, "each path in `tried`");
    const error = attempt.error ? errorText(describe(attempt.error)) : "";
    const step = attempt.failedStep;
    return { path, failed_step: step == null ? undefined : position(step, path), error: error || undefined };
  });
}

function position(step: number | string, path: Path): number {
  const matches = [...path.keys()].filter((at) =>
    typeof step === "string" ? path[at] === nfc(step) : at === step,
  );
  if (matches[0] !== undefined && matches.length === 1) return matches[0];
  throw new RangeError(
    `\`failedStep\` in \`tried\` is ${step}. Give a name that occurs once in [${path}], or a position from 0.`,
  );
}
