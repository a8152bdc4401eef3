/** One attempt at a path, and the outcome that it amounts to. */

import { randomUUID } from "node:crypto";
import { bounded } from "./bounded.js";
import { errorText, nfc, type Path, startsWith } from "./cleaning.js";
import type { SentOutcome } from "./core.js";
import { describe, isStop } from "./errors.js";
import type { PathRequest, Suggestion } from "./request.js";
import { asSent, type FailedAttempt } from "./tried.js";

export const newId = () => randomUUID().replaceAll("-", "");
export const msSince = (began: number) => Math.round(1000 * (performance.now() - began)) / 1000;

export class Step {
  /** Undefined until it ends, and where it was stopped. */
  success: boolean | undefined;
  latencyMs: number | undefined;
  /** Set it where it is known. */
  cost: number | undefined;
  error: string | undefined;

  constructor(readonly name: string) {}

  /** For a tool that tells of its failure without throwing. */
  fail(error: unknown = ""): void {
    this.success = false;
    this.error = errorText(describe(error));
  }
}

export function stepAsSent({ name, success, latencyMs, cost, error }: Step) {
  return { name, success, latency_ms: latencyMs, cost, error };
}

interface Ending {
  /** What ended the attempt. It is boxed, since even `undefined` can be thrown. */
  thrown?: { error: unknown } | undefined;
  /** The caller's own verdict. */
  success?: boolean | undefined;
  cancelled?: boolean;
}

export class Attempt {
  readonly id = newId();
  steps: Step[] = [];

  constructor(
    readonly request: PathRequest,
    readonly suggestion: Suggestion,
  ) {}

  /** The steps carried over, then those begun. */
  get taken(): Path {
    return [...this.request.done, ...this.steps.map((step) => step.name)];
  }

  async step<Value>(
    name: string,
    work: (step: Step, signal: AbortSignal) => Value,
    timeoutMs?: number,
  ): Promise<Awaited<Value>> {
    const { signal } = this.request;
    signal?.throwIfAborted();
    const [step, began] = [Object.seal(new Step(nfc(name))), performance.now()];
    this.steps.push(step);
    try {
      const value = await bounded((own) => work(step, own), { signal, timeoutMs });
      step.success ??= true;
      return value;
    } catch (error) {
      if (!isStop(error, signal)) step.fail(error);
      throw error;
    } finally {
      step.latencyMs = msSince(began);
    }
  }

  outcome({ thrown, success: verdict, cancelled = false }: Ending = {}): SentOutcome {
    const { task, done, tried, job, context, user, text, embedding, signal } = this.request;
    const { path, decisionId } = this.suggestion;
    cancelled ||= thrown !== undefined && isStop(thrown.error, signal);
    if (!cancelled) this.#settleOpenSteps(thrown);
    const lastFailed = this.steps.at(-1)?.success === false;
    const success = !thrown && Boolean(verdict ?? !lastFailed);
    const { taken, steps } = this;
    // A run that ended well before its path did has shown only that the shorter path works.
    const asPlanned = startsWith(path, taken) && (cancelled || !success || !steps.length);
    return {
      ...{ id: this.id, task, done, job, context, user, cancelled },
      // A decision id has their features already.
      ...(decisionId ? { decision_id: decisionId } : { text, embedding }),
      path: asPlanned ? path : taken,
      tried: asSent(tried),
      // From the path's start, since steps that repeat `done` could otherwise be read as those.
      steps: steps.length ? [...done.map((name) => ({ name })), ...steps.map(stepAsSent)] : [],
      success: cancelled ? undefined : success,
      failed_step: lastFailed && !success && !cancelled ? taken.length - 1 : undefined,
    };
  }

  /** Once its last step has failed. */
  asTried(): FailedAttempt {
    return {
      path: this.suggestion.path,
      failed_step: this.taken.length - 1,
      error: this.steps.at(-1)?.error,
    };
  }

  /** The run ended while a step went on: by a timeout round it, or as a step beside it failed. */
  #settleOpenSteps(thrown: Ending["thrown"]): void {
    const culprit = thrown && errorText(describe(thrown.error));
    if (thrown && this.steps.some((step) => step.error === culprit)) {
      this.steps = this.steps.filter((step) => step.success !== undefined);
    }
    for (const step of this.steps) {
      if (step.success === undefined) step.fail(culprit ?? "The run ended before it did. Was it awaited?");
    }
  }
}
