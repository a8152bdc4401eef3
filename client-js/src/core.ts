/** Asking and reporting. */

import { amount, type Path } from "./cleaning.js";
import { addressOfTask, type Connection } from "./connection.js";
import { orNothing, Refused, Unavailable } from "./errors.js";
import { Outbox } from "./outbox.js";
import {
  allows,
  bodyOf,
  ownSuggestion,
  type PathRequest,
  type Recommendation,
  type Suggestion,
  suggestionOf,
} from "./request.js";
import { Standby } from "./standby.js";
import type { Warn } from "./warnings.js";

/** How long a task's `attempts` is kept. */
const RECHECK_MS = 60_000;

interface Spending {
  cost?: unknown;
  latency_ms?: unknown;
}

/** In the API's words. */
export interface SentOutcome extends Spending {
  task: string;
  path: Path;
  success: boolean | undefined;
  cancelled: boolean;
  steps: (Spending & { name: string })[];
  reward?: unknown;
  at?: Date | undefined;
  [field: string]: unknown;
}

export class Core {
  readonly standby = new Standby();
  readonly outbox: Outbox;

  constructor(
    readonly connection: Connection,
    capacity: number,
    readonly warn: Warn,
  ) {
    this.outbox = new Outbox(connection, capacity, warn);
  }

  /** The task's own setting, unless that is the server's default of one. */
  async attemptsSetBy({ task, signal }: PathRequest): Promise<number | undefined> {
    const known = this.standby.of(task);
    if (performance.now() - known.attempts.readAt >= RECHECK_MS) {
      const call = { method: "GET", target: addressOfTask(task), task };
      // Asking for a path comes next, and tells of whatever is wrong.
      const view = await this.connection.ask<{ attempts: number }>(call, "attempts", signal).catch(orNothing);
      known.attempts = { most: view?.attempts ?? known.attempts.most, readAt: performance.now() };
    }
    return known.attempts.most > 1 ? known.attempts.most : undefined;
  }

  async suggest(request: PathRequest): Promise<Suggestion> {
    const { task, signal, default: fallback } = request;
    const known = this.standby.of(task);
    try {
      const call = { method: "POST", target: "/v1/recommend", task, body: JSON.stringify(bodyOf(request)) };
      const answer = suggestionOf(await this.connection.ask<Recommendation>(call, "job_success", signal));
      known.noteAnswer(request, answer);
      return answer;
    } catch (error) {
      if (error instanceof Refused) {
        if (error.status === 409) known.noteRefusal(request, error);
        if (error.type !== "unknown-task" || !fallback || !allows(request, fallback)) throw error;
        return ownSuggestion(request, fallback, "default", "The task is new.");
      }
      if (!(error instanceof Unavailable)) throw error;
      const chosen = known.choose(request, error.message);
      if (!chosen) {
        throw new Unavailable(
          `${error.message} No known path fits; give \`default\` or \`candidates\` for such times.`,
        );
      }
      this.warn("Until Trodden answers, known paths are used.", error.message);
      return chosen;
    }
  }

  /** The id and the time are fixed here, so sending it twice is harmless. */
  report(outcome: SentOutcome): void {
    if (!outcome.cancelled) this.standby.of(outcome.task).noteOutcome(outcome.path, !!outcome.success);
    const tidy = (fields: Spending) => ({
      ...fields,
      cost: amount(fields.cost, "cost", this.warn),
      latency_ms: amount(fields.latency_ms, "latencyMs", this.warn),
    });
    const sent = {
      ...tidy(outcome),
      steps: outcome.steps.map(tidy),
      reward: amount(outcome.reward, "reward", this.warn, 1),
      at: outcome.at ?? new Date(),
    };
    this.outbox.put(outcome.task, JSON.stringify(sent));
  }
}
