// What the JavaScript recorders share, as stage.py is for Python.
import { appendFileSync, readFileSync } from "node:fs";
import { setTimeout as sleep } from "node:timers/promises";
import { JsonTraceSerializer } from "@opentelemetry/otlp-transformer";
import { resourceFromAttributes } from "@opentelemetry/resources";
import { InMemorySpanExporter, NodeTracerProvider, SimpleSpanProcessor } from "@opentelemetry/sdk-trace-node";

export const SCENES = JSON.parse(readFileSync(new URL("scenes.json", import.meta.url)));
export const PROMPT = "Refund my order";

const exporter = new InMemorySpanExporter();
new NodeTracerProvider({
  resource: resourceFromAttributes({ "service.name": "shop" }),
  spanProcessors: [new SimpleSpanProcessor(exporter)],
}).register();
let playing;

export const TOOLS = {
  find: async () => "found",
  pay: async () => "paid",
  broken: async () => {
    throw new RangeError("the till is shut");
  },
  slow: async () => {
    await sleep(50);
    playing.stopper.abort();
    playing.stopper.signal.throwIfAborted();
  },
};

export async function takeTurn() {
  await sleep(5);
  const turn = playing.turns.shift() ?? "RAISE";
  if (turn === "RAISE") throw new Error("the model is down");
  return turn === "HANG" ? TOOLS.slow() : turn;
}

export async function record(scene, run, turns = SCENES[scene]) {
  playing = { turns: [...turns], stopper: new AbortController() };
  await run(playing.stopper.signal).catch((error) => console.error(`${scene} raised ${error}`));
  await sleep(100);
  const request = JSON.parse(Buffer.from(JsonTraceSerializer.serializeRequest(exporter.getFinishedSpans())));
  exporter.reset();
  appendFileSync(process.argv[2], `${JSON.stringify({ scene, ...request })}\n`);
}
