"""Token counts become costs."""

import json

import pytest

from tests.support.api import running
from tests.support.servers import trodden, wait_for
from tests.traces.making import agent, inferred, outcomes, request, span, tool

# For a million tokens, gpt-4o is listed at $2.50 in, $1.25 from the cache and $10 out.
ONE_CALL = 0.0035
OWN_PRICES = {"gpt-4o": {"input": 1, "output": 2, "cache_read": 0}, "House-*": {"input": 3, "output": 0}}


def usage(model="gpt-4o", input=1000, output=100, **more):
    counts = {"usage.input_tokens": input, "usage.output_tokens": output, "request.model": model}
    return {f"gen_ai.{key}": value for key, value in (counts | more).items()}


def chat(number, parent, start, end, **said):
    return span(number, parent, start, end, {"gen_ai.operation.name": "chat"} | usage(**said))


def llm(number, parent, start, end, more=()):
    said = {"llm.model_name": "gpt-4o", "llm.token_count.prompt": 1000, "llm.token_count.completion": 100}
    return inferred("LLM", "chat", number, parent, start, end, said | dict(more))


def cost_of(*spans, said=()):
    (run,) = outcomes([agent("a", 1, 0, 0, 20, said), *spans])
    return run.get("cost")


def test_a_run_and_its_steps_cost_the_calls_inside_them():
    spans = [
        chat(2, 1, 1, 2),
        tool("ask", 3, 1, 3, 6),
        llm(4, 3, 4, 5),
        tool("web", 5, 1, 7, 8, {"trodden.cost": 1}),
    ]
    (run,) = outcomes([agent("a", 1, 0, 0, 9), *spans])
    assert (run["cost"], [step["cost"] for step in run["steps"]]) == (1.007, [ONE_CALL, 1])


@pytest.mark.parametrize(
    ("said", "cost"),
    [
        ({"model": "my-deployment", "response.model": "gpt-4o-2024-08-06"}, ONE_CALL),
        ({"model": "OpenAI/GPT-4o"}, ONE_CALL),
        ({"model": "claude-3-5-haiku-latest", "provider.name": "openai"}, 0.0012),
        ({"input": "1000", "output": 100.0}, ONE_CALL),
        ({"input": 0, "output": 0, "usage.prompt_tokens": 1000, "usage.completion_tokens": 100}, ONE_CALL),
        ({"usage.cache_read.input_tokens": 800}, 0.0025),
        ({"input": 200, "usage.cache_read.input_tokens": 800}, 0.0025),
        ({"model": "deepseek-r1", "provider.name": "ollama"}, None),
        ({"input": -5, "output": "many"}, None),
        ({"model": 7}, None),
    ],
)
def test_a_call_is_priced_however_it_is_described(said, cost):
    assert cost_of(chat(2, 1, 1, 2, **said)) == cost


SAME, OTHER = {"response.id": "r1"}, {"response.id": "r2"}
CALLS = {
    "one inside another": ([llm(2, 1, 1, 4), chat(3, 2, 2, 3)], 1),
    "the inner model unknown": ([llm(2, 1, 1, 4), chat(3, 2, 2, 3, model="my-deployment")], 1),
    "both vocabularies in a span": ([llm(2, 1, 1, 4, usage())], 1),
    "two tracers side by side": ([llm(2, 1, 1, 4), chat(3, 1, 2, 3)], 1),
    "one of them with a cost": ([chat(2, 1, 1, 4), llm(3, 1, 2, 3, {"llm.cost.total": 2 * ONE_CALL})], 2),
    "one response thrice": ([chat(n, 1, 1, 4, **SAME) for n in (2, 3, 4)], 1),
    "two responses at once": ([chat(2, 1, 1, 4, **SAME), chat(3, 1, 1, 4, **OTHER)], 2),
    "like calls at once": ([chat(2, 1, 1, 4), chat(3, 1, 1, 4)], 2),
    "each traced twice": ([chat(2, 1, 1, 4), chat(3, 1, 1, 4), llm(4, 1, 1, 4), llm(5, 1, 1, 4)], 2),
    "like calls in turn": ([chat(2, 1, 1, 2, **SAME), chat(3, 1, 3, 4, **SAME), llm(4, 1, 5, 6)], 3),
}


@pytest.mark.parametrize(("spans", "calls"), CALLS.values(), ids=CALLS)
def test_a_call_counts_once(spans, calls):
    totals = usage(input=9000)
    assert cost_of(*spans) == cost_of(*spans[::-1], said=totals) == pytest.approx(calls * ONE_CALL)


def test_an_agents_total_counts_where_nothing_inside_it_has_usage():
    assert cost_of(tool("web", 2, 1, 1, 2, {"trodden.cost": 1}), said=usage()) == 1 + ONE_CALL


def test_a_stated_cost_wins_and_an_unknown_model_is_not_free():
    calls = [chat(2, 1, 1, 2), chat(3, 1, 3, 4, model="house-7b")]
    assert cost_of(*calls) is cost_of(*calls, said=usage()) is None
    assert cost_of(*calls, said={"trodden.cost": 2}) == 2
    assert cost_of(*calls, tool("web", 4, 1, 5, 6, {"trodden.cost": 1})) == 1


def test_the_receiver_takes_the_users_prices_and_names_a_model_that_has_none(sqlite_url, caplog):
    cached = {"usage.cache_read.input_tokens": 500}
    spans = [agent("t", 1, 0, 0, 9), chat(2, 1, 1, 2, **cached), chat(3, 1, 3, 4, model="house-7b")]
    with running(sqlite_url, prices=OWN_PRICES, trace_wait_seconds=0) as api:
        assert "partialSuccess" not in api.http.post("/v1/traces", json=request(spans)).json()
        wait_for(lambda: api.items("/v1/tasks"))
        assert api.items("/v1/tasks/t/outcomes")[0]["cost"] == 0.0007 + 0.003
        answer = api.http.post("/v1/traces", json=request([chat(9, 0, 1, 2, model="mystery")])).json()
    assert "'mystery' has no price" in answer["partialSuccess"]["errorMessage"]
    assert "'mystery' has no price" in caplog.text


@pytest.mark.parametrize(
    ("prices", "said"),
    [
        ("", "'house-7b' has no price"),
        (json.dumps(OWN_PRICES), "0.003"),
        ("{", "TRODDEN_PRICES: Value error, should be JSON"),
        ('{"m": {"input": 1}}', "TRODDEN_PRICES: m: output: Field required"),
    ],
)
def test_an_import_takes_the_same_prices(prices, said):
    file = json.dumps(request([agent("t", 1, 0, 0, 9), chat(2, 1, 1, 2, model="house-7b")]))
    result = trodden("import", "-", "--dry-run", input=file, TRODDEN_PRICES=prices)
    assert said in result.stdout + result.stderr
