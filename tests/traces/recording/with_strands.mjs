import { Agent, InterruptResponseContent, Model, tool } from "@strands-agents/sdk";
import { z } from "zod";
import { PROMPT, SCENES, TOOLS, record, takeTurn } from "./stage.mjs";

class Scripted extends Model {
  updateConfig() {}

  getConfig() {
    return { modelId: "fake" };
  }

  async *stream() {
    const turn = await takeTurn();
    const answers = turn === "ANSWER";
    const start = answers ? undefined : { type: "toolUseStart", name: turn, toolUseId: crypto.randomUUID() };
    const delta = answers ? { type: "textDelta", text: "Done" } : { type: "toolUseInputDelta", input: "{}" };
    yield { type: "modelMessageStartEvent", role: "assistant" };
    yield { type: "modelContentBlockStartEvent", start };
    yield { type: "modelContentBlockDeltaEvent", delta };
    yield { type: "modelContentBlockStopEvent" };
    yield { type: "modelMessageStopEvent", stopReason: answers ? "endTurn" : "toolUse" };
  }
}

const ask = (_, context) => context.interrupt({ name: "approval", reason: "May I?" });
const tools = Object.entries({ ...TOOLS, ask }).map(([name, callback]) =>
  tool({ name, description: name, inputSchema: z.object({}), callback }),
);
const agent = () => new Agent({ name: "refunds", model: new Scripted(), tools, printer: false });

for (const scene in SCENES) await record(scene, (cancelSignal) => agent().invoke(PROMPT, { cancelSignal }));

async function resumed() {
  const refunds = agent();
  const { interrupts } = await refunds.invoke(PROMPT);
  await refunds.invoke([new InterruptResponseContent({ interruptId: interrupts[0].id, response: "yes" })]);
}
await record("resumed", resumed, SCENES.paused);
