/** Advice in the middle of a run that follows no path. Its absence is an answer too, and never an error. */

import { Step } from "./attempt.js";
import type { Circumstances, Path } from "./cleaning.js";
import * as cleaning from "./cleaning.js";
import type { Core } from "./core.js";
import { Refused, TroddenError } from "./errors.js";
import type { Interval } from "./request.js";

const HISTORY = 10_000;
/** With an interval this wide, the task's runs say nothing yet. */
const UNINFORMED = 0.9;

/** A step that ran. It worked, unless it has an `error` or says otherwise. */
export type StepReport =
  | string
  | {
      name: string;
      success?: boolean | undefined;
      error?: unknown;
      latencyMs?: number | undefined;
      cost?: number | undefined;
    };

export interface AdviceTerms extends Circumstances {
  /** The names to choose among. With them, the task need not exist yet. */
  tools?: Path | undefined;
  signal?: AbortSignal | undefined;
}

export interface Option {
  /** Null is to finish now. */
  step: string | null;
  probability: number;
  /** How often successful runs took it from such a state. */
  usual: number;
  /** The run's chance if it is taken. */
  success: number;
}

export interface Advice {
  why: string;
  /** The tool to call. Undefined where the advice is to finish or give up, or there is no advice. */
  step: string | undefined;
  finish: boolean;
  giveUp: boolean;
  /** The chance that a run like this one ends well. Undefined where there is no advice. */
  success: number | undefined;
  /** A line for the agent's prompt. Empty where there is nothing worth telling it. */
  prompt: string;
  options: Option[];
  warnings: string[];
}

interface NextStep extends Pick<Advice, "why" | "warnings"> {
  step: string | null;
  give_up: boolean;
  success: Interval;
  options: (Omit<Option, "success"> & { success: Interval })[];
}

export function readSteps(given: readonly StepReport[]): Step[] {
  if (!Array.isArray(given))
    throw new TypeError('steps should be a list, such as ["search", { name: "edit" }]');
  return given.map((each: StepReport) => {
    const fields = typeof each === "string" ? { name: each } : each;
    cleaning.checkTerms(fields, ["name", "success", "error", "latencyMs", "cost"]);
    const { name, success, error, latencyMs, cost } = fields;
    // A model may call a tool by any name at all.
    const step = new Step(cleaning.nfc(cleaning.identifier(name) ?? "unnamed"));
    Object.assign(step, { success: true, latencyMs, cost });
    if (!(success ?? !error)) step.fail(error ?? "");
    return step;
  });
}

export async function advise(
  core: Core,
  task: string,
  soFar: readonly StepReport[],
  terms: AdviceTerms,
): Promise<Advice> {
  cleaning.checkTerms(terms, [...cleaning.CIRCUMSTANCES, "tools", "signal"]);
  const steps = readSteps(soFar).slice(-HISTORY);
  const body = JSON.stringify({
    task,
    ...cleaning.circumstances(terms, core.warn),
    tools: terms.tools && cleaning.names(terms.tools, "tools"),
    steps: steps.map(({ name, success, error }) => ({ name, success, error })),
  });
  try {
    const call = { method: "POST", target: "/v1/next", task, body };
    return adviceOf(await core.connection.ask<NextStep>(call, "options", terms.signal));
  } catch (error) {
    if (!(error instanceof TroddenError)) throw error;
    const isNew = error instanceof Refused && error.type === "unknown-task";
    if (!isNew) core.warn("The agent goes on without advice from /v1/next.", error.message);
    const why = isNew ? "The task is new." : error.message;
    return {
      why,
      step: undefined,
      finish: false,
      giveUp: false,
      success: undefined,
      prompt: "",
      options: [],
      warnings: [],
    };
  }
}

function adviceOf({ step, give_up: giveUp, success, why, options, warnings }: NextStep): Advice {
  const move = giveUp ? "give up" : step === null ? "finish now" : `call '${step}' next`;
  return {
    ...{ why, giveUp, warnings },
    step: giveUp ? undefined : (step ?? undefined),
    finish: step === null && !giveUp,
    success: success.mean,
    prompt:
      success.high - success.low < UNINFORMED ? `Advice from earlier runs of this task: ${move}. ${why}` : "",
    options: options.map((option) => ({ ...option, success: option.success.mean })),
  };
}
