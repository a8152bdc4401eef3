"""The real OpenTelemetry SDK and exporter, against real server processes."""

import contextlib
from concurrent.futures import ThreadPoolExecutor

import psycopg
from opentelemetry.exporter.otlp.proto.http import Compression
from opentelemetry.exporter.otlp.proto.http.trace_exporter import OTLPSpanExporter
from opentelemetry.sdk.trace import TracerProvider
from opentelemetry.sdk.trace.export import BatchSpanProcessor, SimpleSpanProcessor, SpanExportResult
from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

from tests.support.api import A, Api, running
from tests.support.servers import wait_for
from tests.traces.clock import WAIT, all_tables_as_text, count, watching
from tests.traces.making import agent, request

SECRET = "the-quarterly-figures"
CONTENT = ("gen_ai.input.messages", "gen_ai.tool.call.arguments", "gen_ai.tool.call.result", "input.value")


def run_agent(processor, runs):
    """Every second run fails in its last tool."""
    provider = TracerProvider()
    provider.add_span_processor(processor)
    start, content = provider.get_tracer("test").start_as_current_span, dict.fromkeys(CONTENT, SECRET)
    for number in range(runs):
        own = {"gen_ai.operation.name": "invoke_agent", "gen_ai.agent.name": "t", "trodden.context.n": number}
        with contextlib.suppress(ValueError), start("invoke_agent t", attributes=own | content):
            with start(f"chat {SECRET}", attributes=content) as chat:
                chat.add_event("gen_ai.choice", {"message": SECRET})
            for name in A:
                call = {"gen_ai.operation.name": "execute_tool", "gen_ai.tool.name": name}
                with start(f"execute_tool {name}", attributes=call | content):
                    if name == "parse" and number % 2:
                        raise ValueError(f"cannot parse {SECRET}")
    provider.shutdown()


def exporter(server):
    return OTLPSpanExporter(f"{server.url}/v1/traces", compression=Compression.Gzip)


def test_acknowledged_spans_survive_a_kill_and_no_content_is_stored(serve, database_url):
    server = serve(database_url, TRODDEN_TRACE_WAIT_SECONDS=str(WAIT))
    run_agent(BatchSpanProcessor(exporter(server), max_export_batch_size=7), 10)
    server.kill()
    with running(database_url) as api:
        assert api.items("/v1/tasks") == []
        count(api)
        assert (api.path(A)["runs"], api.path(A)["successes"], api.steps()["parse"]["failures"]) == (10, 5, 5)
        held = all_tables_as_text(api)
    assert held.count('"role":"tool"') == 20
    assert "ValueError" in held
    assert SECRET not in held + server.log


def test_two_replicas_that_share_every_run_count_it_once(serve, postgres_url):
    # With no wait, runs are counted while their spans still come, and must be put right afterwards.
    replicas = [serve(postgres_url, wait=False, TRODDEN_TRACE_WAIT_SECONDS="0") for _ in range(2)]
    memory = InMemorySpanExporter()
    run_agent(SimpleSpanProcessor(memory), 40)
    spans = memory.get_finished_spans()[::-1]

    def send(side):
        replicas[side].wait_until_ready()
        out = exporter(replicas[side])
        parts = [spans[at : at + 3] for at in range(0, len(spans), 3)]
        return {out.export(part) for part in (*parts[side::2], *parts[1 - side :: 2])}

    with ThreadPoolExecutor(2) as pool:
        assert list(pool.map(send, (0, 1))) == [{SpanExportResult.SUCCESS}] * 2
    with watching(postgres_url) as all_counted:
        wait_for(all_counted, "the traces to be counted")
    for replica in replicas:
        runs = Api(replica.http).items("/v1/tasks/t/outcomes")
        told = sorted((run["context"]["n"], run["path"], run["success"]) for run in runs)
        assert told == [(number, A, number % 2 == 0) for number in range(40)]
        assert "Traceback" not in replica.log


def test_without_its_database_the_receiver_asks_for_a_retry(postgres, postgres_url):
    with running(postgres_url) as api, psycopg.connect(postgres.url("postgres"), autocommit=True) as admin:
        name = postgres_url.rpartition("/")[2]
        admin.execute(f"ALTER DATABASE {name} ALLOW_CONNECTIONS false")
        admin.execute(
            "SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE datname = %s", [name]
        )
        response = api.http.post("/v1/traces", json=request([agent("t", 1, 0, 0, 1)]))
    assert (response.status_code, response.headers["retry-after"], response.json()["code"]) == (503, "1", 14)
