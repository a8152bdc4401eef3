/** Running a path of tools, each on what the one before returned. */

import type { Attempt, Step } from "./attempt.js";
import { bounded } from "./bounded.js";
import { checkTerms, names, nfc, type Path } from "./cleaning.js";
import type { Core } from "./core.js";
import { describe, isStop, TroddenError } from "./errors.js";
import { ASK_TERMS, type AskTerms, ownPaths, readRequest } from "./request.js";
import { PathFinder } from "./routing.js";

// biome-ignore lint/suspicious/noExplicitAny: what a tool is given depends on the path that is chosen
type Carried = any;

type Score<Value> = (value: Value) => number | undefined | Promise<number | undefined>;

/** `signal` aborts when the caller's does, or at `stepTimeoutMs`. */
export type Tool = (value: Carried, options: { signal: AbortSignal }) => unknown;

export interface FollowTerms<Value = unknown> extends AskTerms {
  /** With `false`, nothing is retried and no finished step is given up. */
  backtrack?: boolean | undefined;
  /** Tools with side effects, which are never called again in one job. */
  once?: Path | undefined;
  /** Each tool's cost, as a number or as a function of what it returned. Those not listed are free. */
  costs?: Readonly<Record<string, number | Score<Carried>>> | undefined;
  /** Scores the result of the path that worked, from 0 to 1. */
  reward?: Score<Value> | undefined;
  /** A tool that takes longer has failed. */
  stepTimeoutMs?: number | undefined;
}

export interface Result<Value = unknown> {
  /** What the last tool returned. */
  value: Value;
  /** The path that worked. */
  path: Path;
  /** Of the outcomes, one for each attempt. */
  ids: string[];
  /** What each step that failed threw, the last time that it did. */
  errors: Record<string, unknown>;
}

function byName<Item>(given: Readonly<Record<string, Item>>): Map<string, Item> {
  return new Map(Object.entries(given).map(([name, item]) => [nfc(name), item]));
}

function readJob<Value>(
  core: Core,
  task: string,
  given: Readonly<Record<string, Tool>>,
  terms: FollowTerms<Value>,
) {
  checkTerms(terms, [...ASK_TERMS, "backtrack", "once", "costs", "reward", "stepTimeoutMs"]);
  const request = readRequest(task, terms, core.warn);
  const [tools, costs] = [byName(given), terms.costs && byName(terms.costs)];
  const once = names(terms.once ?? [], "once");
  const asked = ownPaths(request).flatMap((path) => path.filter((step) => !request.avoid.includes(step)));
  const named = { tools: tools.keys(), once, costs: costs?.keys() ?? [], "candidates` or `default": asked };
  for (const [term, steps] of Object.entries(named)) {
    const lacking = [...steps].find((step) => typeof tools.get(step) !== "function");
    if (lacking !== undefined)
      throw new RangeError(`No function is given for '${lacking}', which \`${term}\` names.`);
  }
  if (!((terms.attempts ?? 1) >= 1 && (terms.stepTimeoutMs ?? 1) > 0)) {
    throw new RangeError("attempts should be at least 1, and stepTimeoutMs above 0");
  }
  if (terms.reward != null && typeof terms.reward !== "function") {
    throw new TypeError("reward should be a function that takes the result and gives a number from 0 to 1");
  }
  return { request, tools, costs, finder: new PathFinder(core, tools, terms.backtrack ?? true, once) };
}

export async function follow<Value>(
  core: Core,
  task: string,
  given: Readonly<Record<string, Tool>>,
  input: unknown,
  terms: FollowTerms<Value>,
): Promise<Result<Value>> {
  const { request, tools, costs, finder } = readJob(core, task, given, terms);

  async function call(attempt: Attempt, name: string, value: unknown): Promise<unknown> {
    // A tool that is not listed is free. Were its cost unknown, the other paths' would stand in.
    const price = costs && (costs.get(name) ?? 0);
    const work = async (step: Step, signal: AbortSignal) => {
      if (typeof price !== "function") step.cost = price;
      return { step, result: await (tools.get(name) as Tool)(value, { signal }) };
    };
    const { step, result } = await attempt.step(name, work, terms.stepTimeoutMs ?? undefined);
    try {
      if (typeof price === "function") step.cost = await price(result);
    } catch (error) {
      core.warn(`Trodden left out the cost of '${name}', whose function threw`, describe(error));
    }
    return result;
  }

  // values[n] is what the path's step n takes, kept so that another path can branch off there.
  const values = [input];
  const ids: string[] = [];
  const errors = new Map<string | undefined, unknown>();
  let attempt = await finder.start(request);
  while (true) {
    const { path } = attempt.suggestion;
    ids.push(attempt.id);
    values.length = attempt.taken.length + 1;
    try {
      for (const name of path.slice(attempt.taken.length))
        values.push(await call(attempt, name, values.at(-1)));
    } catch (error) {
      core.report(attempt.outcome({ thrown: { error } }));
      if (isStop(error, request.signal)) throw error;
      errors.set(attempt.taken.at(-1), error);
      attempt = await finder.next(attempt).catch((cause) => giveUp(attempt, error, cause));
      continue;
    }
    const value = values.at(-1) as Value;
    await reportSuccess(core, attempt, () => terms.reward?.(value));
    return { value, path, ids, errors: Object.fromEntries(errors) };
  }
}

/** Throws the tool's own error, with a note if it can hold one. */
function giveUp(failed: Attempt, error: unknown, cause: unknown): never {
  if (!(cause instanceof TroddenError)) throw cause;
  const where = `for '${failed.request.task}' after '${failed.taken.at(-1)}' failed`;
  Reflect.set(Object(error), "troddenNote", `Trodden tried no other path ${where}: ${cause.message}`);
  throw error;
}

/** The path has worked, whatever becomes of judging it. */
async function reportSuccess(core: Core, attempt: Attempt, judge: () => unknown): Promise<void> {
  const [outcome, { signal }] = [attempt.outcome(), attempt.request];
  try {
    outcome.reward = await bounded(judge, { signal });
  } catch (error) {
    if (isStop(error, signal)) throw error;
    core.warn("Trodden left out a reward, whose function threw", describe(error));
  } finally {
    core.report(outcome);
  }
}
