/** What the server last said of each task, to choose by while it is away. */

import { digest, keyOf, type Path } from "./cleaning.js";
import { Refused } from "./errors.js";
import { allows, ownPaths, ownSuggestion, type PathRequest, repeats, type Suggestion } from "./request.js";
import { failedSteps } from "./tried.js";

const TASKS = 1000;
const PER_TASK = 32;

/** The latest comes last, and the oldest gives way. */
function keep<Value>(recent: Map<string, Value>, key: string, value: Value, limit = PER_TASK): Value {
  recent.delete(key);
  recent.set(key, value);
  if (recent.size > limit) recent.delete(recent.keys().next().value as string);
  return value;
}

const boundsOf = ({ done, avoid, candidates }: PathRequest) =>
  digest(JSON.stringify([done, [...new Set(avoid)].sort(), candidates]));

export class TaskMemory {
  /** The task's setting, and when it was last asked for. */
  attempts = { most: 1, readAt: Number.NEGATIVE_INFINITY };
  #offered = new Map<string, Path>();
  #declared: readonly Path[] = [];
  /** Whether a path's last run in this process worked. */
  #worked = new Map<string, boolean>();
  #refusals = new Map<string, Refused>();
  /** Under a lock, the paths that may be given: its own, or none if that was never heard. */
  #lockedTo: Path[] | undefined;

  noteAnswer(request: PathRequest, { path, mode, fallbacks = [] }: Suggestion): void {
    if (this.#refusals.size) this.#refusals.delete(boundsOf(request));
    this.#lockedTo = mode === "locked" ? [[...path]] : undefined;
    if (!this.#lockedTo)
      this.#refusals = new Map([...this.#refusals].filter(([, no]) => no.type !== "locked"));
    for (const offer of [path, ...fallbacks].reverse()) keep(this.#offered, keyOf(offer), [...offer]);
  }

  noteRefusal(request: PathRequest, refusal: Refused): void {
    keep(this.#refusals, boundsOf(request), refusal);
    if (refusal.type === "locked") this.#lockedTo ??= [];
  }

  noteDeclaration(paths: readonly Path[]): void {
    const keys = new Set(paths.map(keyOf));
    this.#declared = paths;
    this.#offered = new Map([...this.#offered].filter(([key]) => keys.has(key)));
  }

  noteOutcome(path: Path, success: boolean): void {
    keep(this.#worked, keyOf(path), success);
  }

  /** Throws what the server is known to have refused. */
  choose(request: PathRequest, cause: string): Suggestion | undefined {
    const refusal = this.#refusals.get(boundsOf(request));
    if (refusal) throw new Refused(refusal.detail, refusal.type, refusal.status);
    const known = this.#lockedTo ?? [
      ...[...this.#offered.values()].reverse(),
      ...ownPaths(request),
      ...this.#declared,
    ];
    // The last to work comes first, then the untried, then the one that failed longest ago.
    const merits = new Map([...this.#worked].map(([key, good], age) => [key, good ? age + 1 : -age - 1]));
    const merit = (path: Path) => merits.get(keyOf(path)) ?? 0;
    const failed = failedSteps(request.tried);
    const risk = (path: Path) =>
      repeats(request, path)
        ? 2
        : Number(path.slice(request.done.length).some((step) => failed.includes(step)));
    const [path] = known
      .filter((each) => allows(request, each))
      .sort((one, other) => risk(one) - risk(other) || merit(other) - merit(one));
    if (path) {
      const source = this.#offered.has(keyOf(path)) ? "remembered" : "default";
      return ownSuggestion(request, [...path], source, `Chosen by the client. ${cause}`);
    }
    if (!this.#lockedTo) return undefined;
    const detail = `task: '${request.task}' was last known to be locked, so no other path is given.`;
    throw new Refused(`${detail} ${cause}`, "locked", 409);
  }
}

export class Standby {
  #tasks = new Map<string, TaskMemory>();

  of(task: string): TaskMemory {
    return keep(this.#tasks, task, this.#tasks.get(task) ?? new TaskMemory(), TASKS);
  }
}
