from uuid import uuid4

import agents
import httpx2
import stage
from agents import Agent, OpenAIResponsesModel, RunConfig, Runner, function_tool
from openai import AsyncOpenAI
from openinference.instrumentation.openai_agents import OpenAIAgentsInstrumentor

# Without this, the SDK also sends its traces to OpenAI.
agents.set_trace_processors([])
OpenAIAgentsInstrumentor().instrument(tracer_provider=stage.provider)


async def respond(request):
    """Stands in for the network, so that the SDK's own model class makes the spans."""
    turn, key = await stage.take_turn(), uuid4().hex
    text = {"type": "output_text", "text": "Done", "annotations": []}
    answer = {"type": "message", "role": "assistant", "status": "completed", "content": [text]}
    call = {"type": "function_call", "name": turn, "arguments": "{}", "call_id": key}
    usage = {"input_tokens": 1000, "output_tokens": 100, "total_tokens": 1100}
    usage |= {"input_tokens_details": {"cached_tokens": 0}, "output_tokens_details": {"reasoning_tokens": 0}}
    output = [{"id": key} | (answer if turn == "ANSWER" else call)]
    return httpx2.Response(200, json={"id": key, "model": "gpt-4o", "output": output, "usage": usage})


def agent(name="refunds", **more):
    tools = [function_tool(tool) for tool in (stage.find, stage.pay, stage.broken, stage.slow)]
    tools.append(function_tool(stage.pay, name_override="ask", needs_approval=True))
    http = httpx2.AsyncClient(transport=httpx2.MockTransport(respond))
    client = AsyncOpenAI(api_key="none", base_url="http://127.0.0.1", http_client=http, max_retries=0)
    model = OpenAIResponsesModel("gpt-4o", client)
    return Agent(name, model=model, tools=tools, **more)


for scene in stage.SCENES:
    stage.record(scene, lambda: Runner.run(agent(), stage.PROMPT))
private = RunConfig(trace_include_sensitive_data=False)
stage.record("private", lambda: Runner.run(agent(), stage.PROMPT, run_config=private), stage.SCENES["works"])
for scene, end in (("handoff", "ANSWER"), ("handoff_fails", "RAISE")):
    turns = ["find", "transfer_to_refunds", "pay", end]
    stage.record(scene, lambda: Runner.run(agent("triage", handoffs=[agent()]), stage.PROMPT), turns)
