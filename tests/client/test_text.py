"""A request's text and embedding, through the client."""

import numpy as np
import pytest

from tests.support.api import A, B
from trodden_learners.features.text import features_of


def test_a_text_is_sent_once_and_reaches_every_attempt(relayed, relay, task):
    task.prefer(A, B)
    tools = {"fetch": lambda _: 1 / 0, "browser": str, "parse": str}
    relayed.follow(task.name, tools, text="a request")
    assert [each["text_features"] for each in task.outcomes(relayed)] == [features_of("a request")] * 2
    assert not any("text" in each for batch in relay.bodies("/v1/outcomes") for each in batch)


def test_a_run_without_the_server_reports_its_text_later(relayed, relay, task):
    relay.mode = "cut"
    with relayed.run(task.name, default=A, text="a request"):
        relay.mode = "pass"
    assert task.outcomes(relayed)[0]["text_features"] == features_of("a request")


def test_an_older_server_is_asked_and_told_without_the_text(relayed, relay, task):
    relay.mode = "older"
    relayed.report(task.name, A, success=True, text="a request")
    assert len(task.outcomes(relayed)) == 1
    assert relayed.suggest(task.name, candidates=[A], text="a request").source == "server"


@pytest.mark.parametrize(
    ("said", "kept"),
    [
        ({"text": "\0\ud800" + "x" * 200_000}, {"length": 100_000, "encoder": "words-1"}),
        ({"embedding": np.ones(3, np.float32)}, {"encoder": "embedding-3"}),
        ({"text": ["no string"], "embedding": [1, float("nan")]}, {}),
    ],
)
def test_an_odd_value_costs_no_run(client, task, said, kept):
    with client.run(task.name, candidates=[A], **said):
        pass
    client.report(task.name, A, success=True, **said)
    features = [each.get("text_features", {}) for each in task.outcomes(client)]
    assert [{key: each[key] for key in each if key != "vector"} for each in features] == [kept] * 2
