"""A server's configuration, from its flags and `TRODDEN_*` variables."""

from typing import Annotated

from platformdirs import user_data_path
from pydantic import AfterValidator, AnyHttpUrl, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic_core import from_json
from pydantic_settings import BaseSettings, NoDecode, SettingsConfigDict
from standardwebhooks.webhooks import EmptyWebhookSecretError, Webhook


def default_database_url() -> str:
    return f"sqlite:///{user_data_path('trodden', appauthor=False) / 'trodden.db'}"


Rate = Annotated[float, Field(ge=0, le=1e6)]


class Price(BaseModel):
    """For a million tokens. Cached tokens cost what other input does, unless they have a price."""

    model_config = ConfigDict(extra="forbid")

    input: Rate
    output: Rate
    cache_read: Rate | None = None
    cache_write: Rate | None = None


def _decoded(value: object) -> object:
    """Here, so that bad JSON is reported like any other bad value."""
    try:
        return from_json(value) if isinstance(value, str) else value
    except ValueError as error:
        raise ValueError(f"should be JSON ({error})") from None


def _split(value: object) -> object:
    return [part.strip() for part in value.split(",") if part.strip()] if isinstance(value, str) else value


def _signing_secret(secret: str) -> str:
    try:
        Webhook(secret)
    except (ValueError, EmptyWebhookSecretError):
        raise ValueError(
            "should be whsec_ and then base64, such as that of `openssl rand -base64 32`"
        ) from None
    return secret


class Config(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TRODDEN_", env_ignore_empty=True, hide_input_in_errors=True)

    database_url: str = Field(default_factory=default_database_url, repr=False)
    redis_url: str | None = Field(None, repr=False)
    # Becomes the first admin key of a database that has none.
    admin_key: str | None = Field(None, min_length=24, max_length=200, pattern=r"^[!-~]+$", repr=False)
    max_tasks_in_memory: int = Field(2000, ge=1)
    max_task_memory_mb: int = Field(300, ge=1)
    idle_task_seconds: float = Field(3600, gt=0)
    max_queued_outcomes: int = Field(50_000, ge=1)
    poll_seconds: float = Field(0.25, gt=0, allow_inf_nan=False)
    # A model on the Hugging Face hub, or a folder, that reads text in place of the default encoder.
    embedder: str | None = None
    alert_webhooks: Annotated[list[AnyHttpUrl], NoDecode, BeforeValidator(_split)] = Field([], repr=False)
    alert_secret: Annotated[str, AfterValidator(_signing_secret)] | None = Field(None, repr=False)
    # For the tasks that set none.
    retain_days: float | None = Field(None, gt=0, le=36_500)
    log_requests: bool = False
    # SDKs send a batch every five seconds, so by then a run's other processes have sent their part.
    trace_wait_seconds: float = Field(6, ge=0, le=600)
    trace_max_spans: int = Field(1_000_000, ge=1)
    # By a model's name, or a pattern with `*`.
    prices: Annotated[dict[str, Price], NoDecode, BeforeValidator(_decoded)] = {}
