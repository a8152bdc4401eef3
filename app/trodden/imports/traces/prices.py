"""What a span says of a model call, and its price: the user's, else that of the list in genai-prices."""

from collections.abc import Mapping
from datetime import UTC, datetime
from fnmatch import fnmatchcase
from functools import lru_cache
from typing import TYPE_CHECKING, NamedTuple

from trodden.config import Price
from trodden.domain import limits
from trodden.domain.fields import Json
from trodden.imports.traces.reasons import Remark

if TYPE_CHECKING:
    from genai_prices.types import ModelInfo, Provider

Prices = Mapping[str, Price]

# For each field of `Tokens`: GenAI's names, new and old, and OpenInference's.
_COUNTS = (
    ("gen_ai.usage.input_tokens", "gen_ai.usage.prompt_tokens", "llm.token_count.prompt"),
    ("gen_ai.usage.output_tokens", "gen_ai.usage.completion_tokens", "llm.token_count.completion"),
    ("gen_ai.usage.cache_read.input_tokens", "llm.token_count.prompt_details.cache_read"),
    ("gen_ai.usage.cache_creation.input_tokens", "llm.token_count.prompt_details.cache_write"),
)
_MODELS = ("gen_ai.response.model", "gen_ai.request.model", "llm.model_name", "embedding.model_name")
_PROVIDERS = ("gen_ai.provider.name", "gen_ai.system", "llm.provider", "llm.system")
_RESPONSE = "gen_ai.response.id"
ATTRIBUTES = frozenset({*(key for keys in _COUNTS for key in keys), *_MODELS, *_PROVIDERS, _RESPONSE})
# What a model's maker charges says nothing of what it costs on these.
_SELF_HOSTED = ("ollama", "vllm")
MAX_TOKENS = 10**10


class Tokens(NamedTuple):
    # Those read from a cache or written to one are part of it.
    input: int
    output: int
    cache_read: int
    cache_write: int


class ModelCall(NamedTuple):
    input_tokens: int
    output_tokens: int
    # None where the model has no price.
    cost: float | None
    # These two tell whether another span describes the same call.
    response: str
    openinference: bool


def read_call(attributes: Json, start: int, prices: Prices, warnings: set[Remark]) -> ModelCall | None:
    """`start` is in nanoseconds since 1970, since prices change."""
    if ATTRIBUTES.isdisjoint(attributes):
        return None
    tokens, models = _tokens(attributes), _names(attributes, _MODELS)
    stated = "llm.cost.total" in attributes or "trodden.cost" in attributes
    if not (any(tokens) or (stated and models)):
        return None
    cost = _own_price(tokens, models, prices)
    if cost is None:
        cost = _listed_price(tokens, models, next(iter(_names(attributes, _PROVIDERS)), ""), start)
    if cost is None and models and not stated:
        text = f"the model {models[0]!r} has no price; give it one in TRODDEN_PRICES"
        warnings.add(Remark(text, "no-price", models[0]))
    response = next(iter(_names(attributes, (_RESPONSE,))), "")
    return ModelCall(tokens.input, tokens.output, cost, response, "openinference.span.kind" in attributes)


def _names(attributes: Json, keys: tuple[str, ...]) -> list[str]:
    names = (name for key in keys if isinstance(name := attributes.get(key), str) and name)
    return [name[: limits.NAME].lower().encode(errors="replace").decode() for name in names]


def _tokens(attributes: Json) -> Tokens:
    tokens = Tokens(
        *(next(filter(None, (_count(attributes.get(key)) for key in keys)), 0) for keys in _COUNTS)
    )
    # Some tracers pass on Anthropic's count of the input, which leaves the cached tokens out.
    cached = tokens.cache_read + tokens.cache_write
    return tokens._replace(input=tokens.input + cached) if cached > tokens.input else tokens


def _count(value: object) -> int:
    if isinstance(value, str) and value.isdecimal() and len(value) < 12:
        value = int(value)
    return int(value) if isinstance(value, int | float) and 0 <= value <= MAX_TOKENS else 0


def _own_price(tokens: Tokens, models: list[str], prices: Prices) -> float | None:
    for pattern, price in prices.items():
        if any(model == pattern.lower() or fnmatchcase(model, pattern.lower()) for model in models):
            return (
                (tokens.input - tokens.cache_read - tokens.cache_write) * price.input
                + tokens.cache_read * (price.input if price.cache_read is None else price.cache_read)
                + tokens.cache_write * (price.input if price.cache_write is None else price.cache_write)
                + tokens.output * price.output
            ) / 1e6
    return None


def _listed_price(tokens: Tokens, models: list[str], provider: str, start: int) -> float | None:
    # The list takes a third of a second to load, which only those who send token counts should pay.
    from genai_prices import Usage

    for seller, model in filter(None, (_listed(model, provider) for model in models)):
        usage = Usage(**{f"{kind}_tokens": count for kind, count in tokens._asdict().items()})
        at = datetime.fromtimestamp(start / 1e9, UTC)
        return float(model.calc_price(usage, seller, genai_request_timestamp=at).total_price)
    return None


@lru_cache(maxsize=1024)
def _listed(model: str, provider: str) -> "tuple[Provider, ModelInfo] | None":
    """Not by `calc_price`, which remembers every name that it is asked about."""
    from genai_prices.data_snapshot import find_provider_by_id, get_snapshot

    if provider in _SELF_HOSTED:
        return None
    sellers = get_snapshot().providers
    prefix, _, bare = model.rpartition("/")
    # Behind a gateway, a span names the SDK's provider, and only the model's name tells whose it is.
    guesses = [
        (find_provider_by_id(sellers, provider), model),
        (find_provider_by_id(sellers, prefix), bare),
        *((each, model) for each in sellers if each.model_match and each.model_match.is_match(model)),
    ]
    for seller, name in guesses:
        if seller is not None and (found := seller.find_model(name, all_providers=sellers)):
            return seller, found
    return None
