"""What a release stored opens in this one. `released/` has a database of each schema, and what it held.

Their keys and signing secrets were made for these files, and open nothing else.
"""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import pytest

from tests.support.browser import serving
from tests.support.servers import trodden

DUMPS = sorted(Path(__file__).with_name("released").glob("*.sql"))


@pytest.mark.parametrize("snapshots", ["kept", "deleted"])
@pytest.mark.parametrize("dump", DUMPS, ids=lambda dump: dump.stem)
def test_a_released_database_opens_whole(dump, snapshots, tmp_path):
    held = json.loads(dump.with_suffix(".json").read_text())
    with closing(sqlite3.connect(tmp_path / "old.db")) as database:
        database.executescript(
            dump.read_text() + ("DELETE FROM snapshots;" if snapshots == "deleted" else "")
        )
    with serving(f"sqlite:///{tmp_path / 'old.db'}") as api:
        api.http.headers["Authorization"] = f"Bearer {held['key']}"
        exported = [json.loads(line) for line in api.http.get("/v1/export").text.splitlines()]
        assert exported == held["export"]
        for path, expected in zip(api.paths().values(), held["paths"], strict=True):
            assert expected.items() <= path.items()
        assert api.actions() == held["actions"]
        assert api.recommend()["mode"] == "pinned"
        assert api.report({"decision_id": held["pending_decision"], "success": True})["accepted"] == 1
        again = trodden(
            "import", "-", "--url", api.url, input=json.dumps(held["imported_row"]), TRODDEN_KEY=held["key"]
        )
        assert again.stdout.startswith("0 new outcomes")
