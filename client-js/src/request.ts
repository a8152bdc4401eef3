/** A request for a path, and its answer. */

import type { Circumstances, Path } from "./cleaning.js";
import * as cleaning from "./cleaning.js";
import { asSent, type FailedAttempt, failedSteps, isRepeatedBy, readTried, type Tried } from "./tried.js";
import type { Warn } from "./warnings.js";

const MOST_PLANNED = 10;

export interface AskTerms extends Circumstances {
  /** The paths to choose among. With them, the task need not exist yet. */
  candidates?: readonly Path[] | undefined;
  /** The path to take when the server is away or does not know the task. */
  default?: Path | undefined;
  /** Steps that are banned from the rest of the path. */
  avoid?: Path | undefined;
  /** How many the job may have. */
  attempts?: number | undefined;
  /** An id that groups a job's attempts. */
  job?: string | number | undefined;
  learner?: string | undefined;
  /** Stops the call, which then rejects with the signal's reason. An attempt under way is cancelled. */
  signal?: AbortSignal | undefined;
}

/** For a caller who makes a job's attempts one by one. */
export interface AttemptTerms extends AskTerms {
  /** Steps that have already succeeded. */
  done?: Path | undefined;
  tried?: Tried | undefined;
}

export const ASK_TERMS = [
  ...cleaning.CIRCUMSTANCES,
  ...(["candidates", "default", "avoid", "attempts", "job", "learner", "signal"] as const),
];

export interface Suggestion {
  task: string;
  /** It is whole, so it begins with the `done` steps. */
  path: Path;
  why: string;
  /** "remembered" is a path that the server gave earlier, and "default" one that the caller named. */
  source: "server" | "remembered" | "default";
  /** No attempt is left, or none is worth its cost. `path` is then the least bad. */
  giveUp: boolean;
  /** This and the rest are known only where the source is the server. */
  decisionId?: string;
  mode?: "learned" | "pinned" | "locked" | "baseline";
  probability?: number;
  /** The estimated chance that the steps still to run will succeed. */
  success?: number;
  /** The paths that would be tried from here, beginning with `path`. */
  plan?: readonly Path[];
  /** The chance that one of them works. */
  jobSuccess?: number;
  /** Its 95% interval. */
  jobSuccessRange?: readonly [number, number];
  fallbacks?: readonly Path[];
  /** Where Trodden is a shadow of the task's baseline: the path that it would have given. */
  wouldChoose?: Path | undefined;
  degraded?: boolean;
  warnings?: readonly string[];
}

export interface Interval {
  mean: number;
  low: number;
  high: number;
}

export interface Recommendation
  extends Required<
    Pick<Suggestion, "task" | "path" | "why" | "mode" | "probability" | "plan" | "degraded" | "warnings">
  > {
  decision_id: string;
  give_up: boolean;
  success: Interval;
  job_success: Interval;
  fallbacks: { path: Path }[];
  would_choose?: Path;
}

export function suggestionOf(answer: Recommendation): Suggestion {
  const { task, path, why, mode, probability, plan, degraded, warnings, job_success: chance } = answer;
  return {
    ...{ task, path, why, mode, probability, plan, degraded, warnings },
    source: "server",
    giveUp: answer.give_up,
    decisionId: answer.decision_id,
    success: answer.success.mean,
    jobSuccess: chance.mean,
    jobSuccessRange: [chance.low, chance.high],
    fallbacks: answer.fallbacks.map((other) => other.path),
    wouldChoose: answer.would_choose,
  };
}

export type PathRequest = ReturnType<typeof readRequest>;

export function readRequest(task: string, terms: AttemptTerms, warn: Warn) {
  return {
    task: cleaning.nfc(task),
    ...cleaning.circumstances(terms, warn),
    candidates: terms.candidates?.map((path) => cleaning.names(path, "each candidate")),
    default: terms.default ? cleaning.names(terms.default, "default") : undefined,
    done: cleaning.names(terms.done ?? [], "done"),
    avoid: cleaning.names(terms.avoid ?? [], "avoid"),
    tried: readTried(terms.tried) as readonly FailedAttempt[],
    attempts: terms.attempts ?? undefined,
    job: cleaning.identifier(terms.job),
    learner: terms.learner,
    signal: terms.signal,
  };
}

export function bodyOf(request: PathRequest): object {
  let { tried, attempts, avoid } = request;
  if (attempts !== undefined && attempts > MOST_PLANNED) {
    // The server is told of the latest failures, and the earlier ones are banned.
    const earlier = tried.length < attempts ? Math.max(tried.length + 1 - MOST_PLANNED, 0) : 0;
    avoid = [...avoid, ...failedSteps(tried.slice(0, earlier))];
    tried = tried.slice(earlier);
    attempts = MOST_PLANNED;
  }
  return { ...request, avoid, attempts, tried: asSent(tried), default: undefined, signal: undefined };
}

export const repeats = (request: PathRequest, path: Path) =>
  request.tried.some((attempt) => isRepeatedBy(attempt, path));

export function allows({ done, avoid, candidates }: PathRequest, path: Path): boolean {
  const fits =
    cleaning.startsWith(path, done) && !path.slice(done.length).some((step) => avoid.includes(step));
  return fits && (candidates?.some((candidate) => cleaning.same(candidate, path)) ?? true);
}

/** Those that the caller named, the default first. */
export const ownPaths = (request: PathRequest) => [
  ...(request.default ? [request.default] : []),
  ...(request.candidates ?? []),
];

/** For a path that the client chose. With no server to ask, nothing is retried. */
export function ownSuggestion(
  request: PathRequest,
  path: Path,
  source: Suggestion["source"],
  why: string,
): Suggestion {
  const { task, tried, attempts = Number.POSITIVE_INFINITY } = request;
  const stop = { task, path, source, giveUp: true };
  if (tried.length && tried.length >= attempts)
    return { ...stop, why: `Give up: \`attempts\` is ${attempts}.` };
  if (repeats(request, path)) return { ...stop, why: `Give up: no untried path is known. ${why}` };
  return { task, path, source, why, giveUp: false };
}
