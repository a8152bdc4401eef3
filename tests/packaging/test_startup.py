import pytest

from tests.support.servers import trodden


@pytest.mark.parametrize("command", [[], ["demo"], ["serve"]])
def test_help_loads_no_heavy_library(command):
    result = trodden(*command, "--help", PYTHONPROFILEIMPORTTIME="1")
    loaded = {line.rpartition("|")[2].strip().partition(".")[0] for line in result.stderr.splitlines()}
    assert result.returncode == 0
    assert "typer" in loaded
    assert not loaded & {"numpy", "scipy", "sklearn", "fastapi", "sqlalchemy"}
