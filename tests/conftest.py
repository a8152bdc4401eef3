import gc
import os
import random
import shutil
from contextlib import ExitStack
from pathlib import Path

import pytest
from hypothesis import settings

pytest.register_assert_rewrite("tests.support")

from tests.support import servers  # noqa: E402
from tests.support.api import running  # noqa: E402
from trodden_learners.core import kernels  # noqa: E402

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")

SHARED_DATA = Path(__file__).parents[2] / "shared" / "data"


def pytest_collection_finish():
    """As in a worker of `trodden serve`: collections would otherwise walk every module again and again."""
    gc.freeze()
    gc.set_threshold(20_000, 20, 50)


def require(found, what):
    """Skips a test whose server or browser is not installed. In CI, that is a failure."""
    if not found:
        (pytest.fail if os.environ.get("REQUIRE_SERVERS") else pytest.skip)(f"{what} is not installed")
    return found


@pytest.fixture(autouse=True)
def _isolated(monkeypatch):
    random.seed(0)
    for name in [name for name in os.environ if name.startswith("TRODDEN_")]:
        monkeypatch.delenv(name)


@pytest.fixture(scope="session")
def postgres():
    require(servers.postgres_binaries(), "Postgres")
    with servers.Postgres(fsync=False) as server:
        yield server


@pytest.fixture
def redis():
    """Not yet started."""
    require(shutil.which("redis-server"), "Redis")
    with servers.Redis() as server:
        yield server


@pytest.fixture
def sqlite_url(tmp_path):
    return f"sqlite:///{tmp_path / 'trodden.db'}"


@pytest.fixture
def postgres_url(postgres):
    return postgres.new_database()


@pytest.fixture(params=["sqlite", "postgres"])
def database_url(request):
    return request.getfixturevalue(f"{request.param}_url")


@pytest.fixture
def api(sqlite_url):
    """For behaviour that does not depend on the database."""
    with running(sqlite_url) as api:
        yield api


@pytest.fixture
def stored(database_url):
    """Like `api`, once on each database."""
    with running(database_url) as api:
        yield api


@pytest.fixture
def serve():
    """Starts real server processes, which end with the test."""
    with ExitStack() as stack:
        yield lambda *arguments, **options: stack.enter_context(servers.Server(*arguments, **options))


@pytest.fixture(scope="session")
def shared_data():
    if not SHARED_DATA.is_dir():
        pytest.skip("the optional public data sets are absent; see docs/development.md")
    return SHARED_DATA


@pytest.fixture
def idle_compiler(monkeypatch):
    """For tests that trace memory, which would count what the compiler's thread allocates."""
    monkeypatch.setattr(kernels, "PATIENCE", float("inf"))
    kernels.wait_until_compiled()
