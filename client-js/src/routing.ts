/** Finding a path that the caller's tools can run, and the next attempt after a step has failed. */

import { Attempt, newId } from "./attempt.js";
import { type Path, same } from "./cleaning.js";
import type { Core } from "./core.js";
import { orNothing, Refused, TroddenError, Unavailable } from "./errors.js";
import { type PathRequest, repeats, type Suggestion } from "./request.js";
import { failedSteps, isRepeatedBy } from "./tried.js";

/** For a task that does not set more than one. */
const ATTEMPTS = 3;
/** How often a path is asked for again because it names a tool that the caller lacks. */
const ASKS = 20;
/** A way on whose chance may be this good is taken without asking what a fresh start offers. */
const GOOD_CHANCE = 0.8;
const DEAD_ENDS = ["no-path", "off-path", "unknown-task"];

interface Offer extends Suggestion {
  request: PathRequest;
  /** The interval of `jobSuccess`. */
  low: number;
  high: number;
}

/** The finished steps that the path begins with are not run again. */
function attemptAt(offer: Offer, finished: Path): Attempt {
  const parting = finished.findIndex((step, at) => step !== offer.path[at]);
  return new Attempt({ ...offer.request, done: parting < 0 ? finished : finished.slice(0, parting) }, offer);
}

export class PathFinder {
  constructor(
    private readonly core: Core,
    private readonly tools: ReadonlyMap<string, unknown>,
    private readonly backtrack: boolean,
    private readonly once: Path,
  ) {}

  /** A job's first attempt, which is made whatever its chance. */
  async start(request: PathRequest): Promise<Attempt> {
    const attempts = request.attempts ?? (await this.core.attemptsSetBy(request)) ?? ATTEMPTS;
    return attemptAt(await this.#ask({ ...request, attempts, job: request.job ?? newId() }), []);
  }

  /** Throws if there is none, or none worth making. */
  async next(failed: Attempt): Promise<Attempt> {
    const { attempts = ATTEMPTS } = failed.request;
    const tried = [...failed.request.tried, failed.asTried()];
    if (tried.length >= attempts) throw new TroddenError(`\`attempts\` is ${attempts}.`);
    const finished = failed.taken.slice(0, -1);
    const spent = failed.taken.filter(
      (step, at) => this.once.includes(step) || (!this.backtrack && at === finished.length),
    );
    const avoid = [...new Set([...failed.request.avoid, ...spent])];
    const request = { ...failed.request, done: finished, avoid, tried };
    let offer = await this.#nearest(request);
    // A baseline is the caller's own order, and is measured as it stands.
    if (offer.mode !== "baseline") {
      if (this.backtrack && offer.request.done.length) offer = await this.#orAfresh(offer);
      if (repeats(request, offer.path))
        offer = await this.#orUntried(offer, request, tried.length + 1 === attempts);
    }
    return attemptAt(offer, finished);
  }

  /** The attempt worth making that keeps the most finished steps. */
  async #nearest(request: PathRequest): Promise<Offer> {
    const mayBackUp = this.backtrack && request.done.length > 0;
    const offer = await this.#ask(request).catch((error) => {
      const isDeadEnd =
        error instanceof Refused ? DEAD_ENDS.includes(error.type) : error instanceof Unavailable;
      if (!mayBackUp || !isDeadEnd) throw error;
    });
    if (offer) {
      if (!offer.giveUp) return offer;
      if (offer.mode === "locked") throw new TroddenError(`it is locked to ${JSON.stringify(offer.path)}.`);
      if (!mayBackUp) throw new TroddenError(offer.why.replace(" This path is the least bad.", ""));
    }
    return this.#nearest({ ...request, done: request.done.slice(0, -1) });
  }

  /** With `done`, the server saw only the paths that begin so, and the best of them may be poor. */
  async #orAfresh(onward: Offer): Promise<Offer> {
    const unprovenRetry = repeats(onward.request, onward.path) && onward.low < 0.5;
    if (!unprovenRetry && onward.high >= GOOD_CHANCE) return onward;
    const afresh = await this.#ask({ ...onward.request, done: [] }).catch(orNothing);
    if (!afresh || afresh.giveUp || same(afresh.path, onward.path)) return onward;
    return unprovenRetry || (afresh.jobSuccess ?? 0) > onward.high ? afresh : onward;
  }

  /** The server tests retries in order to learn of them, which must not cost a job its last chance. */
  async #orUntried(retry: Offer, request: PathRequest, isLast: boolean): Promise<Offer> {
    const { tried, avoid, done } = request;
    const failedTwice = tried.filter((attempt) => isRepeatedBy(attempt, retry.path)).length > 1;
    const bans: PathRequest[] = [];
    if ((isLast || failedTwice) && retry.low < 0.5)
      bans.push({ ...request, avoid: [...avoid, ...failedSteps(tried)] });
    if (failedTwice && this.backtrack && done.length) {
      // The fault may lie with the step that made the input.
      bans.push({ ...request, done: [], avoid: [...avoid, ...done.slice(-1)] });
    }
    for (const narrowed of bans) {
      const other = await this.#nearest(narrowed).catch(orNothing);
      if (other && other.high >= (retry.jobSuccess ?? 0)) return other;
    }
    return retry;
  }

  async #ask(request: PathRequest, asks = 1): Promise<Offer> {
    const suggestion = await this.core.suggest(request);
    const lacking = suggestion.path.filter((step) => !this.tools.has(step));
    const [low, high] = suggestion.jobSuccessRange ?? [0, 1];
    if (!lacking.length) return { ...suggestion, request, low, high };
    this.core.warn("Trodden suggested a step for which no tool is given. It is avoided:", lacking.join(", "));
    if (asks < ASKS) return this.#ask({ ...request, avoid: [...request.avoid, ...lacking] }, asks + 1);
    throw new TroddenError(
      `The paths of '${request.task}' keep naming tools that are not given: ${lacking}.`,
    );
  }
}
