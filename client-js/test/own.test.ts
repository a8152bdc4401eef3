/** What only JavaScript has. tests/client/test_typescript.py runs this with a server at TRODDEN_URL. */

import assert from "node:assert/strict";
import { randomUUID } from "node:crypto";
import { getEventListeners } from "node:events";
import { test } from "node:test";
import { type Run, Trodden } from "../src/index.js";

const PATIENT_MS = 60_000;
const A = ["fetch", "parse"];
const warnings: string[] = [];
const client = new Trodden({ timeoutMs: PATIENT_MS, onWarning: (warning) => warnings.push(warning) });
const never = () => new Promise(() => {});
const throwing = (error: unknown) => () => {
  throw error;
};

function scenario(name: string, body: (task: string) => Promise<void>) {
  test(name, () => body(randomUUID()));
}

async function outcomes(task: string) {
  assert(await client.flush(PATIENT_MS));
  const response = await fetch(`${process.env.TRODDEN_URL}/v1/tasks/${task}/outcomes`);
  return (JSON.parse(await response.text()).items ?? []).reverse();
}

scenario("a signal cancels the attempt at once, even if the tool ignores it", async (task) => {
  const stop = new AbortController();
  let heard: AbortSignal | undefined;
  const parse = (_: unknown, { signal }: { signal: AbortSignal }) => {
    heard = signal;
    stop.abort("the user left");
    return never();
  };
  const terms = { candidates: [A], signal: stop.signal };
  await assert.rejects(client.follow(task, { fetch: String, parse }, "in", terms), /the user left/);
  assert.equal(heard?.reason, "the user left");
  assert.equal(getEventListeners(stop.signal, "abort").length, 0);
  await assert.rejects(client.follow(task, { fetch: String, parse }, "in", terms), /the user left/);
  const [outcome, other] = await outcomes(task);
  assert.deepEqual([outcome.cancelled, outcome.success, other], [true, undefined, undefined]);
});

scenario("a signal that stops a question is no sign that the server is away", async (task) => {
  const stop = new AbortController();
  const { signal } = stop;
  const asked = [client.suggest(task, { default: A, signal }), client.next(task, [], { signal })];
  stop.abort();
  await Promise.all(asked.map((question) => assert.rejects(question, { name: "AbortError" })));
  assert.equal((await client.suggest(task, { candidates: [A] })).source, "server");
});

scenario("a run that heeds its signal by returning is no success of a shorter path", async (task) => {
  const stop = new AbortController();
  await client.run(task, { candidates: [A], signal: stop.signal }, async (run) => {
    await run.step("fetch", () => {});
    stop.abort();
  });
  assert.equal((await outcomes(task))[0].cancelled, true);
});

scenario("a pause of LangGraph's is no failure", async (task) => {
  const pause = Object.assign(new Error("interrupt"), { is_bubble_up: true });
  await assert.rejects(client.follow(task, { ask: throwing(pause) }, 0, { default: ["ask"] }), pause);
  assert.equal((await outcomes(task))[0].cancelled, true);
});

scenario("a slow tool is aborted, fails, and is gone round", async (task) => {
  const baseline = { paths: [["slow"], ["quick"]], share: 1 };
  await client.configure(task, { paths: baseline.paths, baseline });
  let heard: AbortSignal | undefined;
  const slow = (_: unknown, { signal }: { signal: AbortSignal }) => {
    heard = signal;
    return never();
  };
  const result = await client.follow(task, { slow, quick: String }, 7, { stepTimeoutMs: 10 });
  assert.deepEqual([result.value, result.errors.slow], ["7", heard?.reason]);
  assert.equal((await outcomes(task))[0].steps[0].error, "TimeoutError: It took over 10 ms.");
});

scenario("whatever is thrown passes through, and is reported", async (task) => {
  const thrown: [unknown, string][] = [
    [undefined, ""],
    ["plain", "plain"],
    [Object.freeze(new RangeError("a\0b\n  c\ud800")), "RangeError: a\ufffdb c\ufffd"],
    [Object.create(null), "Error"],
    [`x${"🙂".repeat(1000)}`, `x${"🙂".repeat(249)}\ufffd`],
  ];
  for (const [error] of thrown) {
    const job = client.follow(task, { tool: throwing(error) }, 0, { candidates: [["tool"]], attempts: 1 });
    await assert.rejects(job, (caught) => caught === error);
  }
  const told = (await outcomes(task)).map((each: { steps: { error: string }[] }) => each.steps[0]?.error);
  assert.deepEqual(
    told,
    thrown.map(([, text]) => text),
  );
});

scenario("a step that is still running when another fails gets no blame", async (task) => {
  const block = (run: Run) =>
    Promise.all([run.step("fetch", throwing(new Error("down"))), run.step("parse", never)]);
  await assert.rejects(client.run(task, { candidates: [A] }, block), /down/);
  const [outcome] = await outcomes(task);
  assert.deepEqual([outcome.failed_step, outcome.steps.length], [0, 1]);
});

scenario("what every object inherits is no tool", async (task) => {
  await client.declare(task, { paths: [["constructor"], ["toString"], ["own"]] });
  assert.deepEqual((await client.follow(task, { own: String })).path, ["own"]);
});

scenario("odd values cost neither the run nor the report", async (task) => {
  const good = { day: new Date(0), count: 3n, flag: false, text: "a\0", none: undefined };
  const bad = { nan: Number.NaN, nested: { a: 1 }, never: new Date(Number.NaN), "\n": 1 };
  const terms = { user: "x".repeat(300), text: "\ud83d", embedding: new Float32Array([0.5, 1]) };
  // @ts-expect-error a context is flat
  await client.run(task, { candidates: [A], context: { ...bad, ...good }, ...terms }, (run) => {
    run.cost = Number.POSITIVE_INFINITY;
    run.reward = 7;
  });
  const [{ context, probability, cost, reward }] = await outcomes(task);
  assert.deepEqual(context, { day: "1970-01-01T00:00:00.000Z", count: 3, flag: false, text: "a\ufffd" });
  assert.deepEqual([probability, cost, reward], [1, undefined, undefined]);
  assert.match(warnings.join(), /left 'nan' out of a context/);
});

scenario("runs side by side each join their own decision", async (task) => {
  const job = (n: number) =>
    client.follow(task, { [n]: String }, n, { candidates: [[`${n}`]], context: { n } });
  await Promise.all([...Array(30).keys()].map(job));
  const stored = await outcomes(task);
  assert.equal(stored.length, 30);
  for (const { path, context, probability } of stored)
    assert.deepEqual([path, probability], [[`${context.n}`], 1]);
});

scenario("mistakes are named, also where no compiler has looked", async (task) => {
  const mistakes: [() => unknown, RegExp][] = [
    // @ts-expect-error
    [() => client.suggest(task, { candidates: A }), /each candidate should be a list/],
    // @ts-expect-error
    [() => client.report(task, { path: A, success: true, decision_id: "d" }), /'decision_id'.*decisionId/],
    // @ts-expect-error
    [() => client.follow(task, {}, 0, { tried: [A] }), /'tried'/],
    // @ts-expect-error
    [() => client.run(task, () => {}), /its terms/],
    // @ts-expect-error
    [() => new Trodden("http://127.0.0.1"), /takes an object/],
    [() => client.run(task, { default: A }, (run) => Object.assign(run, { sucess: false })), /sucess/],
    [() => client.suggest(task, { tried: A as [] }), /list of step names/],
    [() => client.suggest(task, { tried: [{ path: A, failedStep: "ocr" }] }), /occurs once/],
    [() => client.configure(task, { cost_weight: Number.NaN }), /cost_weight cannot be NaN/],
    [() => client.report(task, { path: A }), /success: true/],
    [() => new Trodden({ url: "ftp://127.0.0.1" }), /HOST:PORT/],
    [() => new Trodden({ key: "a\nb" }), /Copy it again/],
  ];
  for (const [mistake, words] of mistakes) await assert.rejects(async () => mistake(), words);
});
