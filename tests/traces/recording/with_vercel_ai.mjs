// Version 6 traces by itself. Version 7 leaves that to @ai-sdk/otel, which speaks GenAI.
import * as ai from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { z } from "zod";
import { PROMPT, SCENES, TOOLS, record, takeTurn } from "./stage.mjs";

if (ai.registerTelemetry) ai.registerTelemetry(new (await import("@ai-sdk/otel")).OpenTelemetry());

async function doGenerate() {
  const turn = await takeTurn();
  const call = { type: "tool-call", toolCallId: crypto.randomUUID(), toolName: turn, input: "{}" };
  return {
    content: [turn === "ANSWER" ? { type: "text", text: "Done" } : call],
    finishReason: { unified: turn === "ANSWER" ? "stop" : "tool-calls" },
    usage: { inputTokens: { total: 1000 }, outputTokens: { total: 100 } },
    warnings: [],
  };
}

async function doStream() {
  const { content, finishReason, usage } = await doGenerate();
  const chunks = [...content.filter((part) => part.type !== "text"), { type: "finish", finishReason, usage }];
  return { stream: ai.simulateReadableStream({ chunks }) };
}

const tool = (execute, more) => ai.tool({ inputSchema: z.object({}), execute, ...more });
const settings = (abortSignal, functionId) => ({
  model: new MockLanguageModelV3({ provider: "openai.chat", modelId: "gpt-4o", doGenerate, doStream }),
  tools: {
    ...Object.fromEntries(Object.entries(TOOLS).map(([name, execute]) => [name, tool(execute)])),
    ask: tool(TOOLS.pay, { needsApproval: true }),
  },
  prompt: PROMPT,
  stopWhen: ai.stepCountIs(5),
  maxRetries: 0,
  abortSignal,
  onError: () => {},
  experimental_telemetry: { isEnabled: true, functionId },
});

for (const scene in SCENES) await record(scene, (signal) => ai.generateText(settings(signal, "refunds")));
for (const scene of ["works", "fails", "cancelled_in_tool"]) {
  const streamed = async (signal) => ai.streamText(settings(signal, "refunds")).consumeStream();
  await record(`streamed_${scene}`, streamed, SCENES[scene]);
}
await record("unnamed", (signal) => ai.generateText(settings(signal)), SCENES.works);
await record("one_step", (signal) => ai.generateText({ ...settings(signal, "refunds"), stopWhen: undefined }), ["find"]);

async function resumed(signal) {
  const paused = await ai.generateText(settings(signal, "refunds"));
  const { approvalId } = paused.content.find((part) => part.type === "tool-approval-request");
  const approval = { role: "tool", content: [{ type: "tool-approval-response", approvalId, approved: true }] };
  const messages = [{ role: "user", content: PROMPT }, ...paused.response.messages, approval];
  await ai.generateText({ ...settings(signal, "refunds"), prompt: undefined, messages });
}
await record("resumed", resumed, SCENES.paused);
