"""However a learner comes to be built, it is what learning the corrected outcomes in order would give."""

import random
import sqlite3
from contextlib import closing

import pytest
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from tests.support.api import A, B, C, ok, running, runs
from tests.support.servers import wait_for
from trodden_learners.registry import LEARNERS


def sql(url, statement):
    with closing(sqlite3.connect(url.removeprefix("sqlite:///"))) as database, database:
        return database.execute(statement).fetchall()


@pytest.fixture
def in_miniature(monkeypatch):
    """Sixty outcomes then need checkpoints and pages of the log, as tens of thousands do."""
    for name, value in {
        "state.recent.BLOCK_RUNS": 4,
        "state.recent.MAX_RUNS": 8,
        "runtime.slot.CHECKPOINT_RUNS": 6,
        "runtime.slot.SAVING_SHARE": 1e9,
        "runtime.replay.PAGE": 7,
        "runtime.learner_pool.REFIT_SECONDS": 0,
        "runtime.learner_pool.MAX_FIT_SECONDS": 0,
    }.items():
        monkeypatch.setattr(f"trodden.{name}", value)


def outcome(rng, number):
    fields = {"id": f"o{number}", "path": rng.choice([A, B, C]), "at": f"2026-01-01T00:{number:02}:00Z"}
    fields |= {"user": rng.choice("uvw"), "context": {"size": rng.random(), "kind": rng.choice("xy")}}
    return fields | {"success": rng.random() < 0.6, "expert": rng.random() < 0.2}


def learned(api, task):
    def ask(name):
        return api.get(f"/v1/tasks/{task}/learners/{name}", user="u", context='{"size": 0.3, "kind": "x"}')

    return {name: ask(name) | {"task": None} for name in LEARNERS}


def values(insights):
    """Chances are left out, since their draws are seeded by the length of the log."""
    return {(name, *row["path"]): row["value"] for name, each in insights.items() for row in each["paths"]}


@settings(max_examples=3, phases=[Phase.generate], suppress_health_check=list(HealthCheck))
@given(seed=st.integers(0, 1000), changed=st.lists(st.integers(0, 59), min_size=3, max_size=6, unique=True))
def test_every_learner_is_rebuilt_exactly(in_miniature, tmp_path_factory, seed, changed):
    rng, url = random.Random(seed), f"sqlite:///{tmp_path_factory.mktemp('rebuilt') / 'trodden.db'}"
    standing = {number: outcome(rng, number) for number in range(60)}
    with running(url) as api:
        for task in ("t", "never wrong"):
            api.put_task(task, paths=[A, B, C])
        for start in range(0, 60, 15):
            api.report([standing[number] | {"task": "t"} for number in range(start, start + 15)])
            learned(api, "t")
        for number in changed[::2]:
            ok(api.http.delete(f"/v1/tasks/t/outcomes/{standing.pop(number)['id']}"))
        for number in changed[1::2]:
            standing[number]["success"] ^= True
            ok(
                api.http.patch(
                    f"/v1/tasks/t/outcomes/o{number}", json={"success": standing[number]["success"]}
                )
            )
        api.report([each | {"task": "never wrong"} for each in standing.values()])
        # ALS starts from the order in which users were first seen, which a retraction does not change.
        expected = {
            key: pytest.approx(value, abs=0.01 if "collaborative" in key[0] else 1e-9)
            for key, value in values(learned(api, "never wrong")).items()
        }
        wait_for(lambda: values(learned(api, "t")) == expected, "the learners to be rebuilt")
        with running(url) as replica:
            live = learned(replica, "t")
        wait_for(lambda: learned(api, "t") == live, "the replicas to agree")
    assert sql(url, "SELECT count(DISTINCT learner) FROM checkpoints")[0][0] > 5
    for loss in ("SELECT 1", "DELETE FROM snapshots", "UPDATE checkpoints SET state = x'00'"):
        sql(url, loss)
        with running(url) as api:
            assert learned(api, "t") == live


def rare_then_common(rng):
    """The context `rare` occurs only in the first 4,000 outcomes, and reverses which path is best."""
    for number in range(9200):
        kind, step = "rare" if number < 4000 and number % 4 == 0 else "common", rng.choice("ab")
        chance = 0.9 if (kind == "rare") == (step == "b") else 0.3
        yield {"task": "t", "path": [step], "success": rng.random() < chance, "context": {"kind": kind}}


def for_rare(api):
    return api.get("/v1/tasks/t/learners/auto", context='{"kind": "rare"}')["paths"]


def test_a_retraction_forgets_nothing_else(sqlite_url):
    with running(sqlite_url) as api:
        ids = api.report(list(rare_then_common(random.Random(0))))["ids"]
        before = for_rare(api)
        ok(api.http.delete(f"/v1/tasks/t/outcomes/{ids[-1]}"))
        wait_for(lambda: for_rare(api) != before, "the learner to be rebuilt")
        after, answer = for_rare(api), api.recommend(context={"kind": "rare"}, candidates=[["b"]])
    assert after[0]["path"] == ["b"]
    assert after[0]["chance"] > 0.95
    assert after[0]["value"] == pytest.approx(before[0]["value"], abs=0.01)
    assert answer["success"]["mean"] == pytest.approx(0.9, abs=0.1)
    # A checkpoint spares reading the log before it.
    sql(sqlite_url, "UPDATE log SET body = '{' WHERE seq < 4000")
    with running(sqlite_url) as api:
        assert for_rare(api) == after


def test_a_long_log_is_answered_from_at_once_and_then_read_whole(in_miniature, monkeypatch, api):
    monkeypatch.setattr("trodden.runtime.learner_pool.MAX_AWAITED_ENTRIES", 50)
    outcomes = runs(A, 90, 10, context={"kind": "x"}) + runs(B, 10, 90, context={"kind": "x"})
    api.report(outcomes)
    first = api.recommend()
    assert first["path"] == A
    assert "still reading" in first["warnings"][0]
    wait_for(lambda: not api.recommend()["warnings"], "the whole log to be read")
    for start in range(0, 200, 40):
        api.report([each | {"task": "u"} for each in outcomes[start : start + 40]])
        api.recommend("u")
    assert api.get("/v1/tasks/t/learners/auto")["paths"] == api.get("/v1/tasks/u/learners/auto")["paths"]


def test_checkpoints_thin_out_with_age(in_miniature, sqlite_url):
    with running(sqlite_url) as api:
        for end in range(10, 610, 10):
            api.report(runs(A, 10))
            api.recommend()
            wait_for(lambda end=end: sql(sqlite_url, "SELECT max(seq) FROM checkpoints") == [(end,)])
    kept = [seq for (seq,) in sql(sqlite_url, "SELECT seq FROM checkpoints ORDER BY seq")]
    assert len(kept) <= 14
    for corrected in range(20, 600):
        assert 600 - max(seq for seq in kept if seq < corrected) <= 2 * (600 - corrected) + 20


def test_a_retraction_takes_back_the_first_and_last_times(api):
    api.put_task(learner="epsilon_greedy", params={"decay_by": "age"})
    api.report(runs(A, 5) + runs(B, 0, 5))
    young, last = api.get("/v1/tasks/t/learners/epsilon_greedy"), api.get("/v1/tasks/t")["last_outcome_at"]
    wrong = api.report(runs(A, 1, at="2001-01-01T00:00:00Z") + runs(A, 1))["ids"]
    assert api.get("/v1/tasks/t/learners/epsilon_greedy")["paths"][1]["chance"] < 0.01
    for outcome_id in wrong:
        ok(api.http.delete(f"/v1/tasks/t/outcomes/{outcome_id}"))
    chance = api.get("/v1/tasks/t/learners/epsilon_greedy")["paths"][1]["chance"]
    assert [young["paths"][1]["chance"], chance] == pytest.approx([0.15, 0.15], abs=1e-3)
    assert api.get("/v1/tasks/t")["last_outcome_at"] == last


def test_a_learner_that_is_not_the_tasks_own_takes_a_correction_too(api):
    rare = {"context": {"kind": "rare"}}
    wrong = api.report(runs(A, 400, context={"kind": "usual"}) + runs(B, 12, **rare))["ids"][400:]
    assert api.recommend(learner="contextual", candidates=[B], **rare)["success"]["mean"] > 0.8
    for outcome_id in wrong:
        ok(api.http.patch(f"/v1/tasks/t/outcomes/{outcome_id}", json={"success": False}))
    wait_for(lambda: "contextual" not in api.service.tasks.tasks["t"].learners.slots, "it to be let go")
    assert api.recommend(learner="contextual", candidates=[B], **rare)["success"]["mean"] < 0.2
