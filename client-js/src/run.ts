/** A function of the caller's as one reported run. */

import { Attempt, msSince, type Step } from "./attempt.js";
import type { Path } from "./cleaning.js";
import type { Core } from "./core.js";
import type { PathRequest, Suggestion } from "./request.js";

export interface Run {
  /** The steps to run: the suggested path, without those in `done`. */
  readonly path: Path;
  readonly suggestion: Suggestion;
  /** The outcome's id, by which it can be corrected later. */
  readonly id: string;
  /** Your own verdict. Without one, the run fails if its last step did. It always fails if it throws. */
  success: boolean | undefined;
  /** Quality, from 0 to 1. */
  reward: number | undefined;
  cost: number | undefined;
  /** Times the work, notes what it throws, and gives what it returns. */
  step<Value>(name: string, work: (step: Step) => Value): Promise<Awaited<Value>>;
  /** The run will count neither for its path nor against it. */
  cancel(): void;
}

export async function run<Value>(
  core: Core,
  request: PathRequest,
  block: (run: Run) => Value,
): Promise<Awaited<Value>> {
  const suggestion = await core.suggest(request);
  const [attempt, began] = [new Attempt(request, suggestion), performance.now()];
  let cancelled = false;
  let thrown: { error: unknown } | undefined;
  // Sealed, since a misspelt verdict would otherwise be lost in silence.
  const handle = Object.seal<Run>({
    ...{ suggestion, id: attempt.id, success: undefined, reward: undefined, cost: undefined },
    path: suggestion.path.slice(request.done.length),
    step: (name, work) => attempt.step(name, (step) => work(step)),
    cancel() {
      cancelled = true;
    },
  });
  try {
    return await block(handle);
  } catch (error) {
    thrown = { error };
    throw error;
  } finally {
    const { success, reward, cost } = handle;
    const gaveUpAsTold =
      suggestion.giveUp && request.tried.length && !attempt.steps.length && success == null;
    // A block may heed the signal by returning early.
    cancelled ||= success == null && request.signal?.aborted === true;
    if (!gaveUpAsTold) {
      const outcome = attempt.outcome({ thrown, success, cancelled });
      // A reward set before the block threw would make the failure look good.
      core.report({ ...outcome, reward: thrown ? undefined : reward, cost, latency_ms: msSince(began) });
    }
  }
}
