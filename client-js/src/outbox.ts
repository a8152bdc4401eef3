/** Reports on their way to the server, sent by a loop that lives while there are any. */

import { Buffer } from "node:buffer";
import process from "node:process";
import { bounded } from "./bounded.js";
import { type Connection, FIRST_PAUSE_MS, LONGEST_PAUSE_MS } from "./connection.js";
import { Refused } from "./errors.js";
import type { Warn } from "./warnings.js";

export const EXIT_MS = 5000;
/** Closing waits for a server that is slow, but not for one that is gone. */
export const TRIES_AT_CLOSE = 3;
const BATCH = 500;
const BATCH_BYTES = 2 ** 20;
const WAITING_BYTES = 32 * 2 ** 20;
/** Reports that come within this time share a request. */
const GATHER_MS = 20;
/**
 * A request carries one task's reports, so that it reaches the replica that holds the task. With more
 * tasks than this in a backlog or a flush, that would be too slow, and they travel together.
 */
const TASKS_APART = 8;
/** A report still teaches without these: the server may be new, or our clock ahead. */
const DISPENSABLE = /^\[\d+\]\.(decision_id|at|context|user|tried|text|embedding)\b/;

interface Report {
  number: number;
  task: string;
  body: string;
  bytes: number;
}

const bytesOf = (reports: Report[]) => reports.reduce((sum, report) => sum + report.bytes, 0);
const tasksOf = (reports: Report[]) => [...new Set(reports.map((report) => report.task))];

export class Outbox {
  /** Those with reports to send. They share one listener, since Node warns of many. */
  static #busy = new Set<Outbox>();

  static #beforeExit(): void {
    // A silent server has held the process already, for as long as the last try took.
    for (const outbox of Outbox.#busy) void outbox.close(Math.max(EXIT_MS - outbox.#lastTryMs, 0));
  }

  dropped = 0;
  /** Both are in order of number, and a batch begins with the oldest report. */
  #waiting: Report[] = [];
  #flying: Report[] = [];
  #numbered = 0;
  #bytes = 0;
  #failures = 0;
  #lastTryMs = 0;
  #batch = BATCH;
  #trouble = "";
  #flushers = new Set<() => void>();
  #abandon = new AbortController();
  #hurry = () => {};

  constructor(
    private readonly connection: Connection,
    private readonly capacity: number,
    private readonly warn: Warn,
  ) {}

  put(task: string, body: string): void {
    const bytes = Buffer.byteLength(body);
    this.#waiting.push({ number: ++this.#numbered, task, body, bytes });
    this.#bytes += bytes;
    while (this.#waiting.length + this.#flying.length > this.capacity || this.#bytes > WAITING_BYTES) {
      const oldest = this.#waiting.shift();
      if (!oldest) break;
      this.#bytes -= oldest.bytes;
      this.dropped++;
      this.warn("Trodden is dropping its oldest reports: too many wait.", this.#trouble);
    }
    if (!Outbox.#busy.has(this)) void this.#work();
  }

  /** Whether the reports made so far have left. Later ones are not waited for. */
  async flush(timeoutMs: number, tries = Number.POSITIVE_INFINITY): Promise<boolean> {
    const [last, failures] = [this.#numbered, this.#failures];
    const gone = () => ((this.#flying[0] ?? this.#waiting[0])?.number ?? last + 1) > last;
    let check = () => {};
    const settled = new Promise<void>((resolve) => {
      check = () => (gone() || this.#failures - failures >= tries) && resolve();
    });
    this.#flushers.add(check);
    check();
    this.#hurry();
    await bounded(() => settled, { timeoutMs }).catch(() => {});
    this.#flushers.delete(check);
    return gone();
  }

  /** Reports made meanwhile or later are still sent. */
  async close(timeoutMs: number): Promise<void> {
    const last = this.#numbered;
    if (!(await this.flush(timeoutMs, TRIES_AT_CLOSE))) this.#dropUpTo(last);
    if (this.dropped)
      this.warn(`Trodden dropped ${this.dropped} of ${this.#numbered} reports.`, this.#trouble);
  }

  #dropUpTo(last: number): void {
    const held = [...this.#flying, ...this.#waiting];
    this.#trouble ||= "The server did not answer in time.";
    this.#abandon.abort();
    this.#abandon = new AbortController();
    this.#flying = [];
    this.#hold(held.filter((report) => report.number > last));
    this.dropped += held.length - this.#waiting.length;
    this.#hurry();
  }

  #hold(reports: Report[]): void {
    this.#waiting = reports.sort((one, other) => one.number - other.number);
    this.#bytes = bytesOf(reports);
    for (const check of this.#flushers) check();
  }

  /** It keeps no process alive: `beforeExit` comes instead. */
  #rest(ms: number): Promise<void> {
    return new Promise((resolve) => {
      const timer = setTimeout(resolve, ms).unref();
      this.#hurry = () => resolve(clearTimeout(timer));
    });
  }

  async #work(): Promise<void> {
    if (Outbox.#busy.add(this).size === 1) process.on("beforeExit", Outbox.#beforeExit);
    await this.#rest(GATHER_MS);
    let pause = FIRST_PAUSE_MS;
    while (this.#take()) {
      if (await this.#deliver()) pause = FIRST_PAUSE_MS;
      else if (this.#flushers.size) await this.#rest(FIRST_PAUSE_MS);
      else {
        await this.#rest((pause * (1 + Math.random())) / 2);
        pause = Math.min(2 * pause, LONGEST_PAUSE_MS);
      }
    }
    Outbox.#busy.delete(this);
    if (!Outbox.#busy.size) process.off("beforeExit", Outbox.#beforeExit);
  }

  #take(): boolean {
    const hurried = this.#flushers.size || this.#waiting.length >= Math.min(BATCH, this.capacity / 2);
    let [count, size] = [0, 0];
    while (count < this.#batch && size < BATCH_BYTES) size += this.#waiting[count++]?.bytes ?? BATCH_BYTES;
    const taken = this.#waiting.splice(0, count);
    const tasks = tasksOf(taken);
    const goes = (report: Report) => report.task === tasks[0] || (hurried && tasks.length > TASKS_APART);
    this.#flying = taken.filter(goes);
    this.#waiting.unshift(...taken.filter((report) => !goes(report)));
    this.#bytes -= bytesOf(this.#flying);
    return taken.length > 0;
  }

  /** Sends the batch that was taken, and puts back what must go again. False if the server is away. */
  async #deliver(): Promise<boolean> {
    const [batch, began, { signal }] = [this.#flying, performance.now(), this.#abandon];
    const [task = "", other] = tasksOf(batch);
    const body = `[${batch.map((report) => report.body).join()}]`;
    let [again, reached] = [[] as Report[], true];
    try {
      const call = { method: "POST", target: "/v1/outcomes", task: other ? "" : task, body };
      await this.connection.send(call, "accepted", signal);
      this.#batch = Math.min(2 * this.#batch, BATCH);
    } catch (error) {
      if (signal.aborted) return true;
      reached = error instanceof Refused;
      again = error instanceof Refused ? this.#setAside(batch, error) : batch;
      if (!reached) {
        this.#failures++;
        this.#trouble = (error as Error).message;
        this.warn("Trodden's reports are kept, to be sent again.", this.#trouble);
      }
    }
    this.#lastTryMs = reached ? 0 : performance.now() - began;
    this.#flying = [];
    this.#hold([...again, ...this.#waiting]);
    return reached;
  }

  /** An array is refused whole, so its bad item is mended or taken out. */
  #setAside(batch: Report[], refusal: Refused): Report[] {
    // Smaller batches find an item that was not named, and make a run of bad ones cheap.
    this.#batch = Math.max(batch.length >> 1, 1);
    const report = batch[batch.length === 1 ? 0 : (refusal.index ?? -1)];
    if (!report) return batch;
    const detail = refusal.detail.replace(/^\[\d+\]\./, "");
    const { [DISPENSABLE.exec(refusal.detail)?.[1] ?? ""]: faulty, ...rest } = JSON.parse(report.body);
    if (faulty !== undefined) {
      report.body = JSON.stringify(rest);
      this.warn("Trodden sends a report again without the field at fault.", detail);
      return batch;
    }
    if (refusal.type === "conflict") this.warn("Trodden keeps the first of two reports with one id.", detail);
    else {
      this.dropped++;
      this.#trouble = `The server refused one: ${detail}`;
      this.warn("Trodden dropped a report", `for '${report.task.slice(0, 200)}': ${detail}`);
    }
    return batch.filter((each) => each !== report);
  }
}
