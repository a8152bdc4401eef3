"""What the Python recorders share. A scene is a fake model's turns: tools to call, or words in capitals."""

import asyncio
import json
import sys
from base64 import b64decode
from contextlib import suppress
from pathlib import Path

from google.protobuf.json_format import MessageToDict
from opentelemetry import trace
from opentelemetry.exporter.otlp.proto.common.trace_encoder import encode_spans
from opentelemetry.sdk.resources import Resource
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import SimpleSpanProcessor
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

SCENES = json.loads(Path(__file__).with_name("scenes.json").read_text())
PROMPT = "Refund my order"

exporter = InMemorySpanExporter()
provider = TracerProvider(resource=Resource({"service.name": "shop"}))
provider.add_span_processor(SimpleSpanProcessor(exporter))
trace.set_tracer_provider(provider)
playing = {}


def find() -> str:
    """Finds the order."""
    return "found"


def pay() -> str:
    """Pays it back."""
    return "paid"


def broken() -> str:
    """Always fails."""
    raise ValueError("the till is shut")


async def slow() -> str:
    """Is running when the run is cancelled."""
    playing["task"].get_loop().call_later(0.05, playing["task"].cancel)
    await asyncio.sleep(30)
    return "late"


def next_turn():
    turn = playing["turns"].pop(0) if playing["turns"] else "RAISE"
    if turn == "RAISE":
        raise RuntimeError("the model is down")
    return turn


async def take_turn():
    # Keeps one tool from seeming to overlap the next.
    await asyncio.sleep(0.005)
    turn = next_turn()
    return await slow() if turn == "HANG" else turn


def record(scene, run, turns=None):
    async def play():
        playing.update(turns=list(turns or SCENES[scene]), task=asyncio.ensure_future(run()))
        with suppress(asyncio.CancelledError):
            try:
                await playing["task"]
            except Exception as error:
                print(f"{scene} raised {error!r}", file=sys.stderr)

    asyncio.run(play())
    request = MessageToDict(encode_spans(exporter.get_finished_spans()), use_integers_for_enums=True)
    exporter.clear()
    for batch in request["resourceSpans"]:
        for span in (span for scope in batch["scopeSpans"] for span in scope["spans"]):
            span |= {key: b64decode(span[key]).hex() for key in span if key.endswith("Id")}
    with Path(sys.argv[1]).open("a") as file:
        print(json.dumps({"scene": scene} | request), file=file)
