"""How long spans wait, and how many may."""

from weakref import WeakKeyDictionary

from pydantic import Field
from pydantic_settings import BaseSettings, SettingsConfigDict

from trodden.service import Service


class TraceSettings(BaseSettings):
    model_config = SettingsConfigDict(env_prefix="TRODDEN_TRACE_", env_ignore_empty=True)

    # SDKs send a batch every five seconds, so by then a run's other processes have sent their part.
    wait_seconds: float = Field(6, ge=0, le=600)
    max_spans: int = Field(1_000_000, ge=1)


_of_worker: WeakKeyDictionary[Service, TraceSettings] = WeakKeyDictionary()


def settings_of(service: Service) -> TraceSettings:
    if service not in _of_worker:
        _of_worker[service] = TraceSettings()
    return _of_worker[service]
