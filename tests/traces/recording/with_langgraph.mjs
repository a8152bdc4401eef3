import { LangChainInstrumentation } from "@arizeai/openinference-instrumentation-langchain";
import * as callbacks from "@langchain/core/callbacks/manager";
import { AIMessage } from "@langchain/core/messages";
import { tool } from "@langchain/core/tools";
import { Command, MemorySaver, MessagesAnnotation, START, StateGraph, interrupt } from "@langchain/langgraph";
import { ToolNode, toolsCondition } from "@langchain/langgraph/prebuilt";
import { z } from "zod";
import { PROMPT, SCENES, TOOLS, record, takeTurn } from "./stage.mjs";

new LangChainInstrumentation().manuallyInstrument(callbacks);

async function think() {
  const turn = await takeTurn();
  const calls = turn === "ANSWER" ? [] : [{ name: turn, args: {}, id: crypto.randomUUID() }];
  return { messages: [new AIMessage({ content: turn, tool_calls: calls })] };
}

const tools = Object.entries({ ...TOOLS, ask: async () => interrupt("May I?") }).map(([name, execute]) =>
  tool(execute, { name, description: name, schema: z.object({}) }),
);
const graph = () =>
  new StateGraph(MessagesAnnotation)
    .addNode("agent", think)
    .addNode("tools", new ToolNode(tools))
    .addEdge(START, "agent")
    .addConditionalEdges("agent", toolsCondition)
    .addEdge("tools", "agent")
    .compile({ checkpointer: new MemorySaver(), name: "refunds" });

const given = { messages: [{ role: "user", content: PROMPT }] };
const configurable = { thread_id: "1" };
for (const scene in SCENES) await record(scene, (signal) => graph().invoke(given, { signal, configurable }));

async function resumed() {
  const compiled = graph();
  await compiled.invoke(given, { configurable });
  await compiled.invoke(new Command({ resume: "yes" }), { configurable });
}
await record("resumed", resumed, SCENES.paused);
