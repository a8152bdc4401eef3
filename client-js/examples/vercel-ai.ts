/**
 * An agent of the Vercel AI SDK that hears Trodden's advice before each step, and reports each run.
 *
 * With `trodden serve` running: npm ci && node dist/examples/vercel-ai.js
 */

import { generateText, type StepResult, stepCountIs, type ToolSet, tool } from "ai";
import { MockLanguageModelV3 } from "ai/test";
import { type StepReport, Trodden } from "trodden-client";
import { z } from "zod";

const TASK = "find-order";
const trodden = new Trodden({ timeoutMs: 5000 });

function source(orders: Record<string, string>) {
  return tool({
    inputSchema: z.object({ order: z.string() }),
    execute: async ({ order }) => orders[order] ?? Promise.reject(new Error(`There is no order ${order}`)),
  });
}

const tools: ToolSet = { archive: source({}), mail: source({}), shop: source({ A17: "shipped" }) };
const names = Object.keys(tools);

// It stands in for a real model, and needs no key: it takes advice, and otherwise guesses.
let calls = 0;
const model = new MockLanguageModelV3({
  async doGenerate({ prompt }) {
    const heard = JSON.stringify(prompt);
    const toolName = /call '(\w+)' next/.exec(heard)?.[1] ?? String(names[calls % names.length]);
    const call = {
      type: "tool-call",
      toolCallId: `${calls++}`,
      toolName,
      input: '{"order": "A17"}',
    } as const;
    const knows = heard.includes("shipped");
    return {
      content: [knows ? { type: "text", text: "It has shipped." } : call],
      finishReason: { unified: knows ? "stop" : "tool-calls", raw: undefined },
      usage: {
        inputTokens: { total: 50, noCache: 50, cacheRead: 0, cacheWrite: 0 },
        outputTokens: { total: 10, text: 10, reasoning: 0 },
      },
      warnings: [],
    };
  },
});

function toolCalls(steps: StepResult<ToolSet>[]): StepReport[] {
  return steps
    .flatMap((step) => step.content)
    .flatMap((part): StepReport[] => {
      if (part.type === "tool-error") return [{ name: part.toolName, success: false, error: part.error }];
      return part.type === "tool-result" ? [part.toolName] : [];
    });
}

let firstAdvice = "";
for (let run = 1; run <= 40; run++) {
  const { text, steps } = await generateText({
    model,
    tools,
    prompt: "Where is order A17?",
    stopWhen: stepCountIs(2),
    async prepareStep({ steps }) {
      const advice = await trodden.next(TASK, toolCalls(steps), { tools: names });
      if (!steps.length) firstAdvice = advice.prompt;
      return { system: `Answer questions about orders. ${advice.prompt}` };
    },
  });
  trodden.report(TASK, { steps: toolCalls(steps), success: text.includes("shipped") });
  // Only so that the next run learns from this one: a mock model leaves no time in between.
  await trodden.flush();
}
console.log(firstAdvice);
