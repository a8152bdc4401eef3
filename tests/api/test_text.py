"""A request's text or embedding, from a recommendation or an outcome to the log and the learners."""

import random
import shutil
import sqlite3
import threading
from pathlib import Path

import pytest

from tests.conftest import require
from tests.support.api import A, B, ok, problem, running
from tests.support.texts import request
from trodden.storage.engines import SetupError
from trodden.text.embedder import TOKENIZER, WEIGHTS, Embedder

MODEL = "Xenova/all-MiniLM-L6-v2"
RUN = {"task": "t", "path": A, "success": True}


@pytest.fixture(scope="module")
def model_folder(tmp_path_factory):
    from huggingface_hub import hf_hub_download

    folder = tmp_path_factory.mktemp("model")
    try:
        for name in (TOKENIZER, WEIGHTS):
            shutil.copy(hf_hub_download(MODEL, name), folder / Path(name).name)
    except OSError:
        require(False, MODEL)
    return str(folder)


def outcomes(api, task="t"):
    return api.items(f"/v1/tasks/{task}/outcomes")[::-1]


def chance(api, path, **query):
    shown = api.get("/v1/tasks/t/learners/auto", **query)
    return next(each["chance"] for each in shown["paths"] if each["path"] == path)


def teach(api, asking, turns=200):
    """The first kind of request suits A, and the second B. Gives how many of the last fifty worked."""
    api.put_task(paths=[A, B])
    rng, worked = random.Random(0), []
    for _ in range(turns):
        kind = rng.randrange(2)
        decision = api.recommend(**asking(rng, kind))
        worked.append(decision["path"] == [A, B][kind])
        api.report({"decision_id": decision["decision_id"], "success": worked[-1]})
    return sum(worked[-50:])


@pytest.mark.parametrize(
    "asking",
    [
        lambda rng, kind: {"text": "x" * rng.randint(*[(20, 60), (600, 900)][kind])},
        lambda rng, kind: {"text": request(rng, kind)},
        lambda rng, kind: {"embedding": [rng.gauss(kind, 0.1), rng.gauss(1 - kind, 0.1), 1]},
        lambda rng, kind: {"embedding": [rng.gauss(kind * (at % 7 == 0), 1) for at in range(1536)]},
    ],
    ids=["length", "words", "short embedding", "long embedding"],
)
def test_what_a_request_says_reaches_the_learner_through_the_decision(api, asking):
    assert teach(api, asking) >= 46


def test_imported_texts_teach_as_decisions_do_and_stay_off_the_context(api):
    rng = random.Random(0)
    api.report(
        [
            {"task": "t", "path": path, "success": path == [A, B][kind], "text": request(rng, kind)}
            for _ in range(60)
            for kind in (0, 1)
            for path in (A, B)
        ]
    )
    assert chance(api, A, text="why is my card charged for this invoice") > 0.9
    assert chance(api, B, text="the server has a timeout error") > 0.9
    assert "context" not in outcomes(api)[0]
    for page in ("outcomes", "try?text=refund+my+card", "learned?learner=contextual", "learned"):
        answer = api.http.get(f"/tasks/t/{page}")
        assert answer.status_code == 200
        assert not any(own in answer.text for own in ("\0", "words-1", "(length)"))


def test_the_words_are_kept_only_where_the_task_says_so(api, sqlite_url):
    for task, keep in (("t", False), ("kept", True)):
        api.put_task(task, paths=[A], keep_text=keep)
        decision = api.recommend(task, text=f"{keep} by decision")["decision_id"]
        assert ("text" in api.service.signer.redeem(decision).carried) == keep
        api.report({"decision_id": decision, "success": True})
        api.report(RUN | {"task": task, "id": "1", "text": f"{keep} at first"})
        ok(api.http.patch(f"/v1/tasks/{task}/outcomes/1", json={"text": f"{keep} corrected"}))
    api.report(RUN | {"task": "new", "text": "False of a new task"})
    assert [each["text"] for each in outcomes(api, "kept")] == ["True by decision", "True corrected"]
    assert [each["text_features"]["length"] for each in outcomes(api)] == [17, 15]
    with sqlite3.connect(sqlite_url.removeprefix("sqlite:///")) as database:
        everything = "\n".join(database.iterdump())
    assert "True at first" in everything
    assert "False " not in everything


def test_words_in_a_decision_are_dropped_once_the_task_stops_keeping_them(api):
    api.put_task(paths=[A], keep_text=True)
    decision = api.recommend(text="a secret")["decision_id"]
    api.put_task(keep_text=False)
    api.report({"decision_id": decision, "success": True})
    assert "text" not in outcomes(api)[0]


def test_a_decision_id_stays_short(api):
    api.put_task(paths=[A, B])
    rng = random.Random(0)
    text = "".join(chr(rng.randrange(0x4E00, 0x9FFF)) for _ in range(2000))
    for said in (
        {"text": text},
        {"text": text * 50},
        {"embedding": [rng.random() - 0.5 for _ in range(4096)]},
    ):
        assert len(api.recommend(**said)["decision_id"]) < 800


def test_a_correction_changes_the_text_and_the_embedding_each_by_itself(api):
    def correct(**changes):
        features = ok(api.http.patch("/v1/tasks/t/outcomes/1", json=changes)).get("text_features", {})
        return features.get("length"), features.get("encoder")

    api.report(RUN | {"id": "1", "text": "four"})
    assert correct(success=False) == (4, "words-1")
    assert correct(embedding=None) == (4, "words-1")
    assert correct(embedding=[1, 2]) == (4, "embedding-2")
    assert correct(text="eleven long") == (11, "embedding-2")
    assert correct(text=None) == (None, "embedding-2")
    assert correct(embedding=None) == (None, None)
    assert correct(text="one") == (3, "words-1")
    assert correct(text="") == (None, None)


def test_a_retry_is_told_from_another_text(api):
    for said, other in (({"text": "one"}, {"text": "two"}), ({"embedding": [1, 0]}, {"embedding": [0, 1]})):
        run = RUN | {"id": next(iter(said))}
        assert [api.report(run | said)["accepted"] for _ in range(2)] == [1, 0]
        problem(api.http.post("/v1/outcomes", json=run | other), 409, "other content")


def test_a_task_has_embeddings_of_one_length(sqlite_url):
    short, long = RUN | {"embedding": [0, 0]}, RUN | {"embedding": [1, 2, 3]}
    with running(sqlite_url) as api:
        problem(
            api.http.post("/v1/outcomes", json=[short, long]), 422, "[1].embedding", "3 numbers", "have 2"
        )
        api.put_task(paths=[A])
        earlier = api.recommend(embedding=[1, 2, 3])["decision_id"]
        api.report(short | {"id": "1"})
    with running(sqlite_url) as api:
        for target, body in (
            ("outcomes", long),
            ("outcomes", {"decision_id": earlier, "success": True}),
            ("recommend", {"task": "t", "embedding": [1, 2, 3]}),
        ):
            problem(api.http.post(f"/v1/{target}", json=body), 422, "embedding", "have 2")
        api.report(long | {"task": "other"})
        ok(api.http.delete("/v1/tasks/t/outcomes/1"))
        assert api.report(long)["accepted"] == 1


@pytest.mark.parametrize(
    "said",
    [
        {"text": "x" * 100_001},
        {"text": ["a"]},
        {"text": "a\0"},
        {"embedding": []},
        {"embedding": [0.5] * 4097},
        {"embedding": ["1"]},
        {"embedding": [[1]]},
    ],
    ids=lambda said: str(said)[:20],
)
def test_bad_input_is_named(api, said):
    api.put_task(paths=[A])
    problem(api.http.post("/v1/recommend", json={"task": "t"} | said), 422, *said)
    problem(api.http.post("/v1/outcomes", json=RUN | said), 422, *said)


def test_odd_input_is_learned_from(api):
    api.put_task(paths=[A, B])
    odd = [{"text": text} for text in ("", " ", "\u200b", "🙂", "\ufdfa" * 100_000)]
    odd += [{"embedding": vector} for vector in ([0, 0], [1e308, -1e308], [5e-324, 0])]
    api.report([RUN | said for said in odd * 20])
    for said in odd:
        for learner in ("auto", "contextual"):
            assert 0 < api.recommend(learner=learner, **said)["success"]["mean"] <= 1


def test_a_model_reads_meaning_and_runs_off_the_loop(sqlite_url, model_folder, monkeypatch):
    with running(sqlite_url, embedder=MODEL) as api:
        threads, embed = set(), Embedder.embed

        def watched(self, text):
            threads.add(threading.current_thread())
            return embed(self, text)

        monkeypatch.setattr(Embedder, "embed", watched)
        assert teach(api, lambda rng, kind: {"text": request(rng, kind)}) >= 46
        assert api.http.portal.call(threading.current_thread) not in threads
        # None of these words was in a request.
        assert chance(api, A, text="Money back for purchases paid twice") > 0.8
        assert chance(api, B, text="Software bug: program fails at startup") > 0.8
        assert len(api.recommend(text="word " * 20_000)["decision_id"]) < 800
        assert outcomes(api)[0]["text_features"]["encoder"] == Embedder(model_folder).name


def test_changing_the_encoder_loses_no_outcome(sqlite_url, model_folder):
    retried = RUN | {"id": "1", "text": "refund my card"}
    with running(sqlite_url) as api:
        teach(api, lambda rng, kind: {"text": request(rng, kind)})
        api.report(retried)
        pending = api.recommend(text="refund my card")["decision_id"]
    with running(sqlite_url, embedder=model_folder) as api:
        assert api.report(retried)["duplicates"] == 1
        assert api.report({"decision_id": pending, "success": True})["accepted"] == 1
        assert teach(api, lambda rng, kind: {"text": request(rng, kind)}) >= 46
    with running(sqlite_url) as api:
        assert sum(path["runs"] for path in api.paths().values()) == 402
        assert chance(api, A, text="why is my card charged for this invoice") > 0.9
        assert chance(api, B, text="the server has a timeout error") > 0.9


def test_a_folder_without_a_model_is_refused_at_the_start(sqlite_url, tmp_path):
    with pytest.raises(SetupError, match=r"TRODDEN_EMBEDDER: cannot load .*tokenizer\.json"):
        running(sqlite_url, embedder=str(tmp_path)).__enter__()
