"""Schemathesis, seeded, over every operation that /openapi.json lists. FUZZ_EXAMPLES makes it longer."""

import os

import schemathesis
from hypothesis import HealthCheck, Phase, given, settings
from hypothesis import strategies as st

from tests.production.fleet import ADMIN_KEY, bearer, log_lines
from tests.support.api import A, Api, B, runs

EXAMPLES = int(os.environ.get("FUZZ_EXAMPLES", "4"))
# Random names would only ever meet a 404.
EXISTING = {"task": "t", "id": "known", "learner": "auto"}


def fuzz(server, operation, mode):
    statuses = set()

    @settings(max_examples=EXAMPLES, suppress_health_check=list(HealthCheck), phases=[Phase.generate])
    @given(operation.as_strategy(generation_mode=mode), st.sampled_from([True, True, False]))
    def send(case, aimed):
        if aimed:
            for part in (case.path_parameters, case.query, case.body):
                if isinstance(part, dict):
                    part.update({name: EXISTING[name] for name in EXISTING.keys() & part.keys()})
        response = case.call(server.url, headers=bearer(ADMIN_KEY), allow_redirects=False)
        statuses.add(response.status_code)
        assert response.status_code < 500, f"{operation.label}\n{server.log[-3000:]}"

    send()
    return statuses


def test_no_input_earns_a_500(serve, postgres_url):
    server = serve(postgres_url, TRODDEN_ADMIN_KEY=ADMIN_KEY)
    api = Api(server.http)
    api.http.headers.update(bearer(ADMIN_KEY))
    statuses = set()
    schema = schemathesis.openapi.from_dict(api.get("/openapi.json"))
    # A request with a made-up key would get no further than the guard.
    schema.config.generation.update(with_security_parameters=False)
    for found in schema.get_all_operations():
        operation = found.ok()
        api.http.delete("/v1/tasks/t")
        api.report(runs(A, 1, id="known") + runs(B, 2, 1))
        takes_input = operation.body or any(operation.iter_parameters())
        for mode in schemathesis.GenerationMode:
            if takes_input or mode.is_positive:
                statuses |= fuzz(server, operation, mode)
    assert {200, 204, 404, 422} <= statuses
    assert 401 not in statuses
    assert [line for line in log_lines(server) if line["level"] == "error"] == []
