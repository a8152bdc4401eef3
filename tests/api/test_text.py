"""A request's text, from a recommendation or an outcome to the log and the learners."""

from tests.support.api import A, B, ok


def outcomes(api, task="t"):
    return api.items(f"/v1/tasks/{task}/outcomes")[::-1]


def chance(api, path, learner="auto", **query):
    shown = api.get(f"/v1/tasks/t/learners/{learner}", **query)
    return next(each["chance"] for each in shown["paths"] if each["path"] == path)


def test_the_length_of_a_text_reaches_the_learner_through_the_decision(api):
    api.put_task(paths=[A, B])
    for turn in range(200):
        text, suits = [("x" * 20, A), ("x" * 900, B)][turn % 2]
        decision = api.recommend(text=text)
        api.report({"decision_id": decision["decision_id"], "success": decision["path"] == suits})
    assert chance(api, A, text="x" * 20) > 0.95
    assert chance(api, B, text="x" * 900) > 0.95
    assert [each["text_features"]["length"] for each in outcomes(api)[:2]] == [20, 900]


def test_the_words_are_kept_only_where_the_task_says_so(api):
    for task, keep in (("t", False), ("kept", True)):
        api.put_task(task, paths=[A], keep_text=keep)
        api.report({"decision_id": api.recommend(task, text="by decision")["decision_id"], "success": True})
        api.report({"task": task, "id": "1", "path": A, "success": True, "text": "wrong"})
        ok(api.http.patch(f"/v1/tasks/{task}/outcomes/1", json={"text": "corrected"}))
        assert [each["text_features"]["length"] for each in outcomes(api, task)] == [11, 9]
    assert [each.get("text") for each in outcomes(api)] == [None, None]
    assert [each["text"] for each in outcomes(api, "kept")] == ["by decision", "corrected"]
