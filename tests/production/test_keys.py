"""Keys, a server without any, and decision ids."""

import base64
import hashlib
import zlib

import pytest
from typer.testing import CliRunner

from tests.production.fleet import ADMIN_KEY, bearer
from tests.support.api import A, ok, problem, running, runs
from tests.support.servers import wait_for
from trodden.cli.main import app
from trodden.domain.decision import Decision, Signer
from trodden.domain.errors import Problem

SIGNED_PLAIN = (
    "d4l2p732J1Y0oJL6Nwq314VvQqoxjpJn2DlsidCIsWyJmZXRjaCIsInBhcnNlIl0sMC41LDAseyJub3RlIjoic2hvcnQifSwiYWR"
    "hIiwiYXV0byIsImxlYXJuZWQiLGZhbHNlXQ"
)
SIGNED_PACKED = (
    "zHm2zlc1B3ca7aT7SZoQ2xAHkcIgqnM3OS3gB7ZIxDoAgEAS_YrbeGBobv0IoLnJoQcDAWRn_Lv_QZqafjIeBHkltO0Cc0roi0M0"
    "LHW-UaooVuZZ9-vGpBngIiTKmkMvqUFZpRSOYJHcNL3E6ymY"
)


def test_keys_are_made_listed_and_revoked_by_the_api(stored):
    admin = ok(stored.http.post("/v1/keys", json={"role": "admin", "name": "ops"}))
    problem(stored.http.get("/v1/keys"), 401, "Bearer KEY")
    stored.http.headers.update(bearer(admin["key"]))
    viewer = ok(stored.http.post("/v1/keys", json={"role": "viewer"}))
    for _ in range(2):
        ok(stored.http.delete(f"/v1/keys/{viewer['id']}"))
    listed = stored.items("/v1/keys")
    assert [(key["role"], bool(key["revoked_at"])) for key in listed] == [("admin", False), ("viewer", True)]
    audit = stored.items("/v1/audit")
    assert [entry["action"] for entry in audit] == ["key.revoked", "key.created", "key.created"]
    assert audit[0]["actor"] == f"ops ({admin['id']})"
    assert "trd_" not in f"{listed}{audit}"
    problem(stored.http.get("/v1/tasks", headers=bearer(viewer["key"])), 401, "revoked")
    problem(stored.http.delete("/v1/keys/nothing"), 404, "List the keys")


def test_keys_are_made_listed_and_revoked_by_the_command(stored, database_url):
    def keys(*arguments):
        return CliRunner().invoke(app, ["keys", *arguments, "--database", database_url])

    [key] = keys("create", "--role", "orchestrator", "--name", "worker one").stdout.splitlines()
    wait_for(lambda: stored.http.get("/v1/tasks").status_code == 401)
    ok(stored.http.get("/v1/tasks", headers=bearer(key)))
    key_id, role, state, _, name = keys("list").stdout.strip().split(maxsplit=4)
    assert (role, state, name) == ("orchestrator", "active", "worker one")
    assert keys("revoke", key_id).exit_code == 0
    assert "revoked" in keys("list").stdout
    wait_for(lambda: stored.http.get("/v1/tasks", headers=bearer(key)).status_code == 401)
    # It was the last key, and the server stays shut.
    problem(stored.http.get("/v1/tasks"), 401)
    assert "no key has the id" in keys("revoke", "nothing").stderr


def test_only_a_digest_is_stored(sqlite_url, tmp_path):
    with running(sqlite_url, admin_key=ADMIN_KEY) as api:
        key = ok(api.http.post("/v1/keys", json={"role": "viewer"}, headers=bearer(ADMIN_KEY)))["key"]
        on_disk = b"".join(file.read_bytes() for file in tmp_path.glob("trodden.db*"))
        for secret in (ADMIN_KEY, key):
            digest = hashlib.sha256(secret.encode()).hexdigest()
            assert secret.encode() not in on_disk
            assert digest.encode() in on_disk
            problem(api.http.get("/v1/tasks", headers=bearer(digest)), 401)


def test_the_first_admin_key_stays_revoked_after_a_restart(sqlite_url):
    with running(sqlite_url, admin_key=ADMIN_KEY) as api:
        api.http.headers.update(bearer(ADMIN_KEY))
        [key] = api.items("/v1/keys")
        ok(api.http.delete(f"/v1/keys/{key['id']}"))
    with running(sqlite_url, admin_key=ADMIN_KEY) as api:
        problem(api.http.get("/v1/tasks", headers=bearer(ADMIN_KEY)), 401)


def test_an_open_server_refuses_foreign_hosts_and_origins(api):
    hosts = ["other.example", "127.0.0.1.other.example", "localhost.other.example", "other.example@localhost"]
    origins = ["http://other.example", "null", "http://127.0.0.1:9", "http://127.0.0.1.other.example"]
    for header, values in (("Host", hosts), ("Origin", origins)):
        for value in values:
            problem(api.http.post("/v1/outcomes", json=runs(A, 1), headers={header: value}), 403, header)
            problem(api.http.get("/v1/tasks", headers={header: value}), 403, header)
    assert api.items("/v1/tasks") == []
    for host in ("localhost:8470", "127.0.0.1:8470", "[::1]:8470"):
        ok(api.http.get("/v1/tasks", headers={"Host": host, "Origin": f"http://{host}"}))


def test_a_server_with_a_key_answers_under_any_name(sqlite_url):
    with running(sqlite_url, admin_key=ADMIN_KEY) as api:
        ok(api.http.get("/v1/tasks", headers=bearer(ADMIN_KEY) | {"Host": "trodden.example"}))


@pytest.mark.parametrize("context", [{}, {"note": "long enough to be packed " * 20}], ids=["plain", "packed"])
def test_a_decision_id_cannot_be_forged(api, tmp_path, context):
    api.put_task(paths=[A])
    genuine = api.recommend(context=context)["decision_id"]
    with running(f"sqlite:///{tmp_path / 'other.db'}") as other:
        other.put_task(paths=[A])
        forgeries = [other.recommend(context=context)["decision_id"]]
    forgeries += [genuine[:n] + ("B" if c == "A" else "A") + genuine[n + 1 :] for n, c in enumerate(genuine)]
    forgeries += [genuine[:-1], genuine + "A", genuine + "=", "d", "e", genuine[:17]]
    forgeries += [layout + genuine[1:] for layout in "dzey" if layout != genuine[0]]
    for forged in forgeries:
        problem(
            api.http.post("/v1/outcomes", json={"decision_id": forged, "success": True}), 422, "decision_id"
        )
    assert api.report({"decision_id": genuine, "success": True})["accepted"] == 1
    assert api.get("/v1/tasks/t")["outcomes"] == 1


@pytest.mark.parametrize("note", ["short", "long enough to be packed " * 20], ids=["plain", "packed"])
def test_a_decision_id_tells_its_holder_nothing(api, note):
    api.put_task(paths=[A])
    about = {"user": "ada@example.com", "context": {"note": note}}
    first, second = (api.recommend(**about)["decision_id"] for _ in range(2))
    raw = base64.urlsafe_b64decode(first[1:] + "==")
    for start in range(len(raw) - 8):
        assert raw[start : start + 8] not in base64.urlsafe_b64decode(second[1:] + "==")
        assert raw[start : start + 4] != b"ada@"
        with pytest.raises(zlib.error):
            zlib.decompress(raw[start:])
    api.report({"decision_id": first, "success": True})
    assert about.items() <= api.items("/v1/tasks/t/outcomes")[0].items()


@pytest.mark.parametrize(
    ("issued", "note"), [(SIGNED_PLAIN, "short"), (SIGNED_PACKED, "long " * 100)], ids=["d", "z"]
)
def test_an_id_that_a_release_only_signed_is_still_read(issued, note):
    decision = Signer(b"0" * 32).redeem(issued)
    assert decision == Decision("t", A, 0.5, 0, {"note": note}, "ada", "auto", "learned", False)
    with pytest.raises(Problem):
        Signer(b"1" * 32).redeem(issued)
