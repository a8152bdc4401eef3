import { setTimeout as sleep } from "node:timers/promises";
import { type Bounds, bounded } from "./bounded.js";
import { escapedTask, segment } from "./cleaning.js";
import { describe, Refused, Unavailable } from "./errors.js";

export const FIRST_PAUSE_MS = 250;
export const LONGEST_PAUSE_MS = 10_000;
const SEND_MS = 10_000;
/** A client that nobody has called for so long stops watching for the server. */
const WATCH_MS = 600_000;
const ABOUT_THE_REQUEST = [400, 404, 409, 413, 422];
const GATEWAY_ERRORS = [502, 504];

/** Only a call that is harmless to repeat. A proxy may choose a replica by `task`. */
interface Call {
  method: string;
  target: string;
  task: string;
  body?: string;
}

interface Reply {
  status: number;
  text: string;
}

export function addressOfTask(task: string): string {
  if (task.includes("/")) throw new RangeError("a task's name is part of a URL, so it cannot hold '/'");
  return `/v1/tasks/${segment(task, "a task's name")}`;
}

function addressOf(url: string): string {
  const whole = url.includes("://") ? url : `http://${url}`;
  const address = URL.canParse(whole) ? new URL(whole) : undefined;
  if (!address || !/^https?:$/.test(address.protocol) || address.username || address.password) {
    throw new RangeError(
      "Trodden's url (or TRODDEN_URL) cannot be read. Give http://HOST:PORT, with no password.",
    );
  }
  return address.origin + address.pathname.replace(/\/$/, "");
}

export class Connection {
  readonly #address: string;
  readonly #key: string;
  readonly #timeoutMs: number;
  /** Why the server is taken to be away, while it is. */
  #away = "";
  #pause = FIRST_PAUSE_MS;
  #lastAsked = 0;

  constructor(url: string, key: string, timeoutMs: number) {
    if (!/^[ -~]*$/.test(key)) {
      throw new RangeError("Trodden's key (or TRODDEN_KEY) holds characters that no key has. Copy it again.");
    }
    this.#address = addressOf(url);
    this.#key = key;
    this.#timeoutMs = timeoutMs;
  }

  /** For a caller who waits. While the server is away this fails at once, and a timer looks for it. */
  async ask<Answer>(call: Call, expected: keyof Answer & string, signal?: AbortSignal): Promise<Answer> {
    signal?.throwIfAborted();
    this.#lastAsked = performance.now();
    if (this.#away) throw new Unavailable(this.#away);
    const reply = await this.#exchange(call, { signal, timeoutMs: this.#timeoutMs }).catch((error) => {
      if (error instanceof Unavailable && !this.#away) void this.#watch(error.message);
      throw error;
    });
    this.#pause = FIRST_PAUSE_MS;
    return this.#read(reply, expected) as Answer;
  }

  /** For work that keeps its own pace. */
  async send(call: Call, expected: string, signal?: AbortSignal): Promise<void> {
    this.#read(await this.#exchange(call, { signal, timeoutMs: SEND_MS }), expected);
  }

  stopWatching(): void {
    this.#lastAsked = Number.NEGATIVE_INFINITY;
  }

  async #exchange({ method, target, task, body }: Call, bounds: Bounds): Promise<Reply> {
    const headers = {
      "Content-Type": "application/json",
      ...(this.#key && { Authorization: `Bearer ${this.#key}` }),
      ...(task && { "Trodden-Task": escapedTask(task) }),
    };
    const request = async (signal: AbortSignal) => {
      const response = await fetch(this.#address + target, {
        method,
        headers,
        body,
        signal,
        redirect: "manual",
      });
      return { status: response.status, text: await response.text() };
    };
    let cause: string;
    try {
      // The server may have closed an idle connection just as it was used.
      const reply = await bounded((signal) => request(signal).catch(() => request(signal)), bounds);
      if (!GATEWAY_ERRORS.includes(reply.status)) return reply;
      cause = `HTTP ${reply.status}`;
    } catch (error) {
      bounds.signal?.throwIfAborted();
      const inner = Object(error).cause;
      cause = inner?.code ?? describe(inner ?? error);
    }
    throw new Unavailable(`Trodden does not answer at ${this.#address} (${cause}).`);
  }

  /** `expected` is a field that tells the answer from another service's. */
  #read({ status, text }: Reply, expected: string): unknown {
    const answer = objectIn(text);
    if (status < 300 && expected in answer) return answer;
    const { detail, type, index } = answer;
    if (typeof detail !== "string" || typeof type !== "string") {
      if (status === 413) throw new Refused("body: a proxy finds it too large.", "too-large", status);
      throw new Unavailable(`The answer from ${this.#address} (HTTP ${status}) is not Trodden's.`);
    }
    // "not-found" is an unknown route, so it tells of the url and not of the request.
    if (ABOUT_THE_REQUEST.includes(status) && type !== "not-found") {
      throw new Refused(detail, type, status, typeof index === "number" ? index : undefined);
    }
    const mend = status === 401 ? " Give `key`, or set TRODDEN_KEY." : "";
    throw new Unavailable(`Trodden at ${this.#address} answered ${status}: ${detail}${mend}`);
  }

  async #watch(cause: string): Promise<void> {
    this.#away = cause;
    const probe = { method: "GET", target: "/healthz", task: "" };
    do {
      await sleep(this.#pause, undefined, { ref: false });
      // Only a real answer resets the pause, so a server that is alive but slow is tried seldom too.
      this.#pause = Math.min(2 * this.#pause, LONGEST_PAUSE_MS);
    } while (
      performance.now() - this.#lastAsked < WATCH_MS &&
      !(await this.#exchange(probe, { timeoutMs: this.#timeoutMs }).catch(() => false))
    );
    this.#away = "";
  }
}

function objectIn(text: string): Record<string, unknown> {
  try {
    return Object(JSON.parse(text));
  } catch {
    return {};
  }
}
