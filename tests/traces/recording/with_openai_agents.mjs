import { OpenAIAgentsInstrumentation } from "@arizeai/openinference-instrumentation-openai-agents";
import * as agents from "@openai/agents";
import OpenAI from "openai";
import { z } from "zod";
import { PROMPT, SCENES, TOOLS, record, takeTurn } from "./stage.mjs";

// Without this, the SDK also sends its traces to OpenAI.
agents.setTraceProcessors([]);
new OpenAIAgentsInstrumentation().manuallyInstrument(agents);

// Stands in for the network, so that the SDK's own model class makes the spans.
async function fetch() {
  const [turn, id] = [await takeTurn(), crypto.randomUUID()];
  const content = [{ type: "output_text", text: "Done", annotations: [] }];
  const answer = { type: "message", role: "assistant", content };
  const call = { type: "function_call", name: turn, arguments: "{}", call_id: id };
  const output = [{ id, status: "completed", ...(turn === "ANSWER" ? answer : call) }];
  const usage = { input_tokens: 1000, output_tokens: 100, total_tokens: 1100 };
  return Response.json({ id, model: "gpt-4o", status: "completed", output, usage });
}

const client = new OpenAI({ apiKey: "none", baseURL: "http://127.0.0.1", fetch, maxRetries: 0 });
const tools = Object.entries({ ...TOOLS, ask: TOOLS.pay }).map(([name, execute]) =>
  agents.tool({ name, description: name, parameters: z.object({}), execute, needsApproval: name === "ask" }),
);
const model = new agents.OpenAIResponsesModel(client, "gpt-4o");
const agent = new agents.Agent({ name: "refunds", model, tools });

for (const scene in SCENES) await record(scene, (signal) => agents.run(agent, PROMPT, { signal }));

async function resumed() {
  const { state, interruptions } = await agents.run(agent, PROMPT);
  state.approve(interruptions[0]);
  await agents.run(agent, state);
}
await record("resumed", resumed, SCENES.paused);

const triage = new agents.Agent({ name: "triage", model, tools, handoffs: [agent] });
for (const [scene, end] of Object.entries({ handoff: "ANSWER", handoff_fails: "RAISE" })) {
  await record(scene, () => agents.run(triage, PROMPT), ["find", "transfer_to_refunds", "pay", end]);
}
