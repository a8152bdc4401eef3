"""What each service sent, and what became of it."""

from unittest.mock import patch

import pytest

from tests.support.api import ok
from tests.support.pages import visit, words
from tests.traces.clock import WAIT, count, dying_before_release, forget
from tests.traces.making import agent, inferred, request, span, tool
from trodden.storage import tallies


@pytest.fixture(autouse=True)
def _no_counting_meanwhile(_isolated, monkeypatch):
    monkeypatch.setenv("TRODDEN_TRACE_WAIT_SECONDS", str(WAIT))


def send(api, service, *spans):
    sent = request(spans, {"service.name": service})
    sent["resourceSpans"][0]["scopeSpans"][0]["scope"] = {"name": "some.library"}
    ok(api.http.post("/v1/traces", json=sent))


def sources(api):
    return {each["source"]: each for each in api.items("/v1/traces/sources")}


def told(source, kind):
    return {(row["reason"], row["task"]): row["amount"] for row in source[kind]}


def test_all_that_a_source_sent_is_accounted_for(stored):
    unpriced = {"gen_ai.request.model": "home-made", "gen_ai.usage.input_tokens": 5, "trodden.sucess": True}
    decided = {"trodden.decision_id": stored.recommend(candidates=[["x"]])["decision_id"]}
    stored.report({"decision_id": decided["trodden.decision_id"], "success": True})
    send(
        stored,
        "<shop>",
        *(agent("t", 1, 0, 0, 9, unpriced), tool("x", 2, 1, 1, 2)),
        *(inferred("CHAIN", "LangGraph", 1, 0, 0, 9, trace=2), tool("y", 2, 1, 1, 2, trace=2)),
        agent("a", 1, 0, 0, 9, trace=3, error="CancelledError"),
        agent("bot", 1, 0, 0, 9, decided, trace=4),
        *(span(1, 0, 0, 9, trace=5), span(2, 1, 0, 9, trace=5)),
        tool("x", 2, 1, 1, 2, trace=6),
        agent("a", 1, 0, 0, 9, {"trodden.success": "the secret"}, trace=7),
    )
    assert stored.http.post("/v1/traces", json=[]).status_code == 400
    count(stored)
    unknown, shop = sources(stored).values()
    assert (unknown["source"], told(unknown, "left_out")) == (None, {("unreadable", None): 1})
    assert (shop["spans"], shop["runs"], len(shop["tasks"])) == (10, 3, 3)
    assert told(shop, "left_out") == {
        ("no-run", None): 2,
        ("no-agent", None): 1,
        ("bad-span", None): 1,
        ("reported", "t"): 1,
    }
    assert told(shop, "warnings") == {
        ("unnamed", "LangGraph"): 1,
        ("cancelled", "a"): 1,
        ("maybe-reported", "t"): 1,
        ("no-price", None): 1,
        ("ignored", None): 1,
    }
    page = visit(stored, "/traces")
    for said in ("10 spans received and 3 runs counted", "some.library", "home-made", "trodden.sucess"):
        assert said in words(page)
    assert "<shop>" not in page.text
    assert "secret" not in page.text


def test_late_spans_and_a_second_count_leave_the_figures_true(stored):
    send(stored, "shop", tool("x", 2, 1, 1, 2))
    count(stored)
    assert told(sources(stored)["shop"], "left_out") == {("no-agent", None): 1}
    send(stored, "shop", agent("t", 1, 9, 0, 9))
    with dying_before_release():
        count(stored)
    count(stored, later=2 * WAIT)
    send(stored, "shop", span(9, 0, 0, 9, {"trodden.task": "moved"}))
    count(stored, later=3 * WAIT)
    shop = sources(stored)["shop"]
    assert (shop["spans"], shop["tasks"], shop["left_out"]) == (3, [{"task": "moved", "runs": 1}], [])
    ok(stored.http.delete("/v1/tasks/moved"))
    assert sources(stored)["shop"]["tasks"] == []
    forget(stored, later=9 * 86_400)
    assert sources(stored) == {}
    assert "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT" in visit(stored, "/traces").text


def test_ever_new_names_are_merged(api):
    with patch.object(tallies, "LINES_IN_A_DAY", 2):
        for name in "abcda":
            send(api, name, span(1, 0, 0, 9))
    assert {name: each["spans"] for name, each in sources(api).items()} == {"a": 2, "b": 1, "(others)": 2}
