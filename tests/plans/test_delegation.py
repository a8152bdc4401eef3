import pytest

from tests.support.api import ok, problem
from tests.support.client_rig import shared_server

FIELDS = ("human_weight", "efficiency", "drift", "generations", "chokepoint")


def delegation(**fields):
    return ok(shared_server().http.post("/v1/analyze/delegation", json=fields))


@pytest.mark.parametrize(
    ("inputs", "retention", "divergence", "hori"),
    [
        ((0.65, 0.85, 0.12, 5, True), 0.65, 0.35, 70.4),
        ((0.65, 0.85, 0.12, 5, False), 0.53, 0.47, 50.6),
        ((0.90, 0.50, 0.04, 5, True), 0.86, 0.14, 93.8),
        ((1, 0, 0, 5, True), 1, 0, 98.5),
        ((0, 1, 1, 1, False), 0, 1, 5),
        ((0, 0, 0.5, 3, False), 0.13, 0.87, 5.2),
    ],
)
def test_worked_values(inputs, retention, divergence, hori):
    found = delegation(**dict(zip(FIELDS, inputs, strict=True)))
    assert (found["retention"], found["divergence"], found["hori"]) == (retention, divergence, hori)


@pytest.mark.parametrize(
    ("generations", "chokepoint", "size"), [(5, True, 20), (5, False, 18), (1, True, 5), (0, True, 1)]
)
def test_everyone_in_the_network_gets_work_from_someone(generations, chokepoint, size):
    network = delegation(generations=generations, chokepoint=chokepoint)["network"]
    assert len(network["nodes"]) == size
    assert {taker for _, taker in network["edges"]} == {node["id"] for node in network["nodes"][1:]}


def test_the_route_has_defaults_and_says_what_the_score_is(api):
    found = ok(api.http.post("/v1/analyze/delegation", json={"chokepoint": False}))
    assert [row["retention"] for row in found["by_generation"]] == [1, 0.88, 0.77, 0.68, 0.6, 0.53]
    assert "no measure of safety" in found["note"]
    problem(api.http.post("/v1/analyze/delegation", json={"generations": 51}), 422, "generations")
