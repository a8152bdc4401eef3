"""The request's text, from the spans that carry it."""

import json

import pytest

from tests.support.api import ok
from tests.traces.clock import all_tables_as_text, count
from tests.traces.making import agent, inferred, outcomes, request, span, tool
from trodden_learners.features.text import features_of

ASKED = "Where is my parcel?"
TALK = [("system", "Be kind."), ("user", "Hello"), ("assistant", "Hi"), ("user", ASKED), ("tool", "In Leeds")]
FETCH = tool("fetch", 9, 1, 5, 6, {"input.value": "an argument"})


def flat(pattern, talk=TALK):
    return {
        pattern.format(number, field): value
        for number, message in enumerate(talk)
        for field, value in zip(("role", "content"), message, strict=True)
    }


def chat(number, start, text, parent=1):
    return span(number, parent, start, start + 0.5, flat("gen_ai.prompt.{}.{}", [("user", text)]))


@pytest.mark.parametrize(
    "attributes",
    [
        {
            "gen_ai.input.messages": json.dumps(
                [{"role": role, "parts": [{"type": "text", "content": text}]} for role, text in TALK]
                + [{"role": "user", "parts": [{"type": "tool_call_response", "content": "In Leeds"}]}]
            )
        },
        flat("gen_ai.prompt.{}.{}"),
        flat("llm.input_messages.{}.message.{}"),
        {
            "llm.input_messages.0.message.role": "user",
            "llm.input_messages.0.message.contents.0.message_content.text": ASKED,
        },
        {"trodden.text": ASKED, "gen_ai.input.messages": "something else"},
    ],
)
def test_a_model_call_gives_the_last_thing_that_the_user_said(attributes):
    (run,) = outcomes([agent("t", 1, 0, 0, 9), span(2, 1, 1, 2, attributes), FETCH])
    assert run["text"] == ASKED


@pytest.mark.parametrize(
    ("given", "text"),
    [
        (ASKED, ASKED),
        ("[urgent] " + ASKED, "[urgent] " + ASKED),
        ({"question": ASKED}, ASKED),
        ({"messages": TALK}, ASKED),
        (
            {"messages": [{"type": "human", "data": {"content": ASKED}}, {"type": "ai", "content": "No"}]},
            ASKED,
        ),
        ({"order": 7}, None),
        ('{"messages": [["user", "cut sh', None),
        ({"input": {"type": [], "messages": [{"role": {}}, 3, None]}}, None),
    ],
)
def test_an_agents_input_gives_it(given, text):
    value = given if isinstance(given, str) else json.dumps(given)
    (run,) = outcomes([inferred("AGENT", "t", 1, 0, 0, 9, {"input.value": value}), FETCH])
    assert run.get("text") == text


def test_each_run_has_its_own_first_prompt_and_none_from_inside_a_tool():
    spans = [agent("t", 1, 0, 0, 9), tool("look", 2, 1, 0.1, 0.9), chat(3, 0.2, "a tool's", 2)]
    spans += [chat(4, 2, "later"), chat(5, 1, ASKED), agent("inner", 6, 1, 3, 5), chat(7, 4, "inner's", 6)]
    assert [run["text"] for run in outcomes(spans)] == [ASKED, "inner's"]


def test_the_receiver_stores_only_features_and_a_late_span_brings_them(api):
    def counted(*spans):
        ok(api.http.post("/v1/traces", json=request(spans, {"trodden.text": "parcel"})))
        count(api)
        return api.items("/v1/tasks/t/outcomes")[0].get("text_features")

    assert counted(agent("t", 1, 0, 0, 9), FETCH) is None
    assert counted(chat(2, 1, ASKED)) == features_of(ASKED)
    assert counted(agent("t", 1, 0, 0, 9, {"trodden.text": "a parcel"}, trace=2)) == features_of("a parcel")
    decision = api.recommend(text="as decided")["decision_id"]
    said = {"trodden.text": "a parcel", "trodden.decision_id": decision}
    assert counted(agent("t", 1, 0, 0, 9, said, trace=3)) == features_of("as decided")
    assert "parcel" not in all_tables_as_text(api)
