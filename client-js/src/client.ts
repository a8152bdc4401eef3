import process from "node:process";
import { type Advice, type AdviceTerms, advise, readSteps, type StepReport } from "./advice.js";
import { newId, stepAsSent } from "./attempt.js";
import type { Circumstances, Path } from "./cleaning.js";
import * as cleaning from "./cleaning.js";
import { addressOfTask, Connection } from "./connection.js";
import { Core } from "./core.js";
import { Refused, Unavailable } from "./errors.js";
import { type FollowTerms, follow, type Result, type Tool } from "./following.js";
import { EXIT_MS, TRIES_AT_CLOSE } from "./outbox.js";
import { ASK_TERMS, type AttemptTerms, type PathRequest, readRequest, type Suggestion } from "./request.js";
import { type Run, run } from "./run.js";
import { asSent, readTried, type Tried } from "./tried.js";
import { sparing } from "./warnings.js";

const DEFAULT_URL = "http://127.0.0.1:8470";
const STANDBY_PATHS = 1000;
/** Of a run too long to report, the end says most of how it went. */
const PATH_STEPS = 500;
const VERDICT = ["success", "failedStep", "reward", "cost", "latencyMs", "expert", "cancelled"] as const;

export interface Settings {
  /** By default, TRODDEN_URL. */
  url?: string | undefined;
  /** By default, TRODDEN_KEY. */
  key?: string | undefined;
  /** How long to wait for a path; 1,000 by default. */
  timeoutMs?: number | undefined;
  /** The most reports that may wait to be sent; 10,000 by default. */
  maxPending?: number | undefined;
  /** Takes the client's warnings, in place of `console.warn`. */
  onWarning?: ((message: string) => void) | undefined;
}

interface Verdict {
  success?: boolean | undefined;
  /** The step that ended the run: its position from 0, or its name if that occurs once. */
  failedStep?: number | string | undefined;
  /** Quality, from 0 to 1. */
  reward?: number | undefined;
  cost?: number | undefined;
  latencyMs?: number | undefined;
  /** The run is a demonstration. */
  expert?: boolean | undefined;
  /** The run was called off, and teaches nothing. */
  cancelled?: boolean | undefined;
}

/** It needs `path` or `steps`, and one of `success`, `gaveUp` and `cancelled`. */
export interface Outcome extends Verdict, Circumstances {
  path?: Path | undefined;
  steps?: readonly StepReport[] | undefined;
  decisionId?: string | undefined;
  /** The run was stopped for its poor chance. */
  gaveUp?: boolean | undefined;
  done?: Path | undefined;
  tried?: Tried | undefined;
  job?: string | number | undefined;
  at?: Date | undefined;
  id?: string | undefined;
}

/** A field that is left out stays, and null removes it. */
export type Correction = { [Field in keyof Verdict]?: Verdict[Field] | null };

type Stages = readonly (readonly (string | null)[])[];

export interface Declaration {
  paths?: readonly Path[] | null;
  /** One step from each; null skips the stage. */
  stages?: Stages | null;
  graph?: { start: Path; edges: Readonly<Record<string, Path>>; end: Path; max_steps?: number } | null;
}

function pathsThrough(stages: Stages): Path[] {
  let paths: Path[] = [[]];
  for (const stage of stages) {
    const longer = paths.flatMap((path) =>
      stage.map((step) => (step ? [...path, cleaning.nfc(step)] : path)),
    );
    paths = longer.slice(0, STANDBY_PATHS);
  }
  return paths;
}

/** JSON would spell NaN as null, which removes a field. */
function encodeChange(change: object): string {
  return JSON.stringify(change, (field, value) => {
    if (typeof value === "number" && !Number.isFinite(value))
      throw new RangeError(`${field} cannot be ${value}`);
    return value;
  });
}

/** Make one for the process. */
export class Trodden {
  readonly #core: Core;

  constructor(settings: Settings = {}) {
    if (typeof settings !== "object") throw new TypeError("Trodden takes an object, such as { url, key }");
    cleaning.checkTerms(settings, ["url", "key", "timeoutMs", "maxPending", "onWarning"]);
    const {
      timeoutMs = 1000,
      maxPending = 10_000,
      onWarning = (message) => console.warn(message),
    } = settings;
    if (!(timeoutMs > 0 && maxPending >= 1))
      throw new RangeError("timeoutMs should be above 0, and maxPending at least 1");
    const url = settings.url || process.env.TRODDEN_URL || DEFAULT_URL;
    const key = (settings.key ?? process.env.TRODDEN_KEY ?? "").trim();
    this.#core = new Core(new Connection(url, key, timeoutMs), maxPending, sparing(onWarning));
  }

  /**
   * Passes `input` through the tools of the suggested path, and tries again when a tool throws.
   *
   * The server chooses another path, a retry, or to give up; then the last tool's error is thrown.
   * `attempts` is by default the task's own if that is above 1, and otherwise 3.
   */
  follow<Value = unknown>(
    task: string,
    tools: Readonly<Record<string, Tool>>,
    input?: unknown,
    terms: FollowTerms<Value> = {},
  ): Promise<Result<Value>> {
    return follow(this.#core, task, tools, input, terms);
  }

  /** One attempt: it takes a path, calls `block`, reports how that went, and gives what it returned. */
  async run<Value>(task: string, terms: AttemptTerms, block: (run: Run) => Value): Promise<Awaited<Value>> {
    if (typeof block !== "function")
      throw new TypeError("run takes a task, its terms (or {}), and a function");
    return await run(this.#core, this.#request(task, terms), block);
  }

  /** Only asks. Tell the outcome with `report`. */
  async suggest(task: string, terms: AttemptTerms = {}): Promise<Suggestion> {
    return this.#core.suggest(this.#request(task, terms));
  }

  /** Advice for an agent that follows no path, given its steps so far. It never fails for want of a server. */
  next(task: string, steps: readonly StepReport[] = [], terms: AdviceTerms = {}): Promise<Advice> {
    return advise(this.#core, task, steps, terms);
  }

  /** Queues an outcome and returns its id. It does not wait. */
  report(task: string, outcome: Outcome): string {
    const history = ["path", "steps", "decisionId", "gaveUp", "done", "tried", "job", "at", "id"] as const;
    cleaning.checkTerms(outcome, [...VERDICT, ...cleaning.CIRCUMSTANCES, ...history]);
    const { success, gaveUp, cancelled, decisionId, reward, cost, at } = outcome;
    if (success == null && !gaveUp && !cancelled) {
      throw new TypeError("report needs success: true, success: false, gaveUp: true or cancelled: true");
    }
    if (!outcome.path && !outcome.steps) throw new TypeError("report needs `path`, or the `steps` that ran");
    const steps = readSteps(outcome.steps ?? []).slice(-PATH_STEPS);
    const path = cleaning.names(outcome.path ?? steps.map((step) => step.name), "path");
    // A decision that is reported twice counts once.
    const id =
      outcome.id ??
      (decisionId ? cleaning.digest(cleaning.keyOf([decisionId, ...path])).slice(0, 32) : newId());
    this.#core.report({
      ...{ id: String(id), task: cleaning.nfc(task), path, reward, cost, at },
      ...cleaning.circumstances(outcome, this.#core.warn),
      success: success == null && !gaveUp ? undefined : Boolean(success),
      steps: steps.map(stepAsSent),
      gave_up: (gaveUp && !success) || undefined,
      decision_id: decisionId,
      failed_step: outcome.failedStep,
      latency_ms: outcome.latencyMs,
      done: outcome.done && cleaning.names(outcome.done, "done"),
      tried: asSent(readTried(outcome.tried)),
      job: cleaning.identifier(outcome.job),
      expert: Boolean(outcome.expert),
      cancelled: Boolean(cancelled),
    });
    return String(id);
  }

  /** Changes an outcome, even one that this client has yet to send. It needs the server. */
  async correct(task: string, id: string, correction: Correction): Promise<void> {
    cleaning.checkTerms(correction, VERDICT);
    const { failedStep: failed_step, latencyMs: latency_ms, ...rest } = correction;
    const target = `${addressOfTask(task)}/outcomes/${cleaning.segment(id, "an outcome's id")}`;
    const call = { method: "PATCH", target, task, body: encodeChange({ ...rest, failed_step, latency_ms }) };
    const { connection, outbox } = this.#core;
    try {
      await connection.send(call, "id");
    } catch (error) {
      if (!(error instanceof Refused && error.status === 404)) throw error;
      if (!(await outbox.flush(EXIT_MS, TRIES_AT_CLOSE))) {
        throw new Unavailable("Nothing was corrected: the outcome may be among the reports that still wait.");
      }
      await connection.send(call, "id");
    }
  }

  /** Sets which paths the task allows. False, with a warning, if the server is away. */
  async declare(task: string, declaration: Declaration): Promise<boolean> {
    cleaning.checkTerms(declaration, ["paths", "stages", "graph"]);
    if (Object.values(declaration).filter(Boolean).length !== 1) {
      throw new TypeError("declare takes one of paths, stages and graph");
    }
    return this.configure(task, { ...declaration });
  }

  /**
   * Sets any of a task's settings, by their names in the API, such as `goal` or `cost_weight`. One that is
   * left out stays, and null resets it. All but the paths take an admin's key. False if the server is away.
   */
  async configure(task: string, settings: Declaration & { [setting: string]: unknown }): Promise<boolean> {
    const { connection, standby, warn } = this.#core;
    const { stages, graph, attempts } = settings;
    const paths = settings.paths?.map((path) => cleaning.names(path, "each path"));
    const call = { method: "PUT", target: addressOfTask(task), task, body: encodeChange(settings) };
    const stored = await connection.ask<{ attempts: number }>(call, "attempts").catch((error) => {
      if (!(error instanceof Unavailable)) throw error;
      warn("Trodden did not store the settings", `of '${task}'. ${error.message}`);
    });
    const known = standby.of(cleaning.nfc(task));
    if (paths || stages || graph) known.noteDeclaration(stages ? pathsThrough(stages) : (paths ?? []));
    if (stored && attempts !== undefined)
      known.attempts = { most: stored.attempts, readAt: performance.now() };
    return Boolean(stored);
  }

  /** How many reports were refused, crowded out, or still unsent at `close`. */
  get dropped(): number {
    return this.#core.outbox.dropped;
  }

  /** Waits for the reports made so far. False if some still wait; they are kept. */
  flush(timeoutMs = EXIT_MS): Promise<boolean> {
    return this.#core.outbox.flush(timeoutMs);
  }

  /** Sends what it can, and drops the rest with a warning. A process that runs out of work does this itself. */
  close(timeoutMs = EXIT_MS): Promise<void> {
    this.#core.connection.stopWatching();
    return this.#core.outbox.close(timeoutMs);
  }

  #request(task: string, terms: AttemptTerms): PathRequest {
    cleaning.checkTerms(terms, [...ASK_TERMS, "done", "tried"]);
    return readRequest(task, terms, this.#core.warn);
  }
}
