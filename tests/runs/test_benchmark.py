from benchmarks.context import arms, scenarios


def test_the_arms_on_one_error_among_twelve_decoys(api):
    scenario = scenarios.needle("t", 1005, 1005)
    assert scenario.turns[-1].stderr.count("Traceback") == 13
    appended, cut, tiered = (
        arms.measures(scenario, contexts)[-1]
        for contexts in (
            arms.append_everything(scenario),
            arms.cut_on_overflow(scenario),
            arms.tiered(scenario, api, []),
        )
    )
    assert appended["tokens"] > 45_000 > arms.BUDGET >= cut["tokens"] > tiered["tokens"]
    assert appended["compaction_loss"] == tiered["compaction_loss"] == 0 < cut["compaction_loss"]
    assert appended["gte"] < 0.001 < 0.95 < tiered["gte"]
    (run,) = api.items("/v1/runs")
    assert api.get(f"/v1/runs/{run['id']}/context")["metrics"]["csr"] == tiered["csr"]
