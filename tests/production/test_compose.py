"""What docker-compose.yml and the Dockerfile run, as native processes on loopback."""

import json
import re
import shutil
import socketserver
import subprocess
import sys
import threading
from collections import Counter
from contextlib import contextmanager, suppress
from pathlib import Path
from urllib.parse import quote

import httpx
import psycopg
import yaml
from trodden_client import Trodden

from tests.conftest import require
from tests.production.fleet import ADMIN_KEY, Traffic, bearer, metric, redis_state, started
from tests.support.api import A, Api, B, ok
from tests.support.servers import clean_environment, free_port, trodden, wait_for

ROOT = Path(__file__).parents[2]
SERVICES = yaml.safe_load((ROOT / "docker-compose.yml").read_text())["services"]
DOCKERFILE = (ROOT / "Dockerfile").read_text()
REPLICAS = ["replica-1", "replica-2"]


def test_no_secret_has_a_default_and_only_the_proxy_is_published():
    variables = [item for service in SERVICES.values() for item in service.get("environment", {}).items()]
    secrets = [value for name, value in variables if re.search("PASSWORD|KEY", name)]
    assert len(secrets) == 5
    assert all(re.fullmatch(r"\$\{\w+:\?.+\}", value) for value in secrets)
    assert [name for name, service in SERVICES.items() if "ports" in service] == ["proxy"]


class Names(socketserver.BaseRequestHandler):
    """Stands in for the engine's DNS: the replicas' names, and no others, are 127.0.0.1."""

    def handle(self):
        query, channel = self.request
        question = query[12 : query.index(0, 12) + 5]
        known = question[1:-5].decode() in REPLICAS and question.endswith(b"\0\1\0\1")
        header = query[:2] + bytes.fromhex(f"8180 0001 {known:04x} 0000 0000")
        answer = bytes.fromhex("c00c 0001 0001 0000003c 0004 7f000001") if known else b""
        channel.sendto(header + question + answer, self.client_address)


@contextmanager
def proxy_for(replicas):
    haproxy = require(shutil.which("haproxy") or shutil.which("/usr/sbin/haproxy"), "HAProxy")
    proxy, address = SERVICES["proxy"], f"127.0.0.1:{free_port()}"
    with socketserver.UDPServer(("127.0.0.1", 0), Names) as names:
        threading.Thread(target=names.serve_forever, args=[0.05]).start()
        variables = {"LISTEN": address, "NAMESERVER": f"127.0.0.1:{names.server_address[1]}"}
        for number, replica in enumerate(replicas, 1):
            named = proxy["environment"][f"REPLICA_{number}"]
            variables[f"REPLICA_{number}"] = named.replace(":8470", f":{replica.port}")
        assert variables.keys() == proxy["environment"].keys()
        configuration = ROOT / proxy["volumes"][0].partition(":")[0]
        process = subprocess.Popen([haproxy, "-db", "-f", configuration], env=clean_environment(**variables))
        try:
            with httpx.Client(base_url=f"http://{address}", timeout=60, trust_env=False) as http:
                wait_for(lambda: is_healthy(http), "the proxy")
                for replica in replicas:
                    wait_for(lambda r=replica: is_reached(http, r), "the proxy to find each replica")
                yield Api(http)
        finally:
            process.kill()
            process.wait()
            names.shutdown()


def is_healthy(http):
    with suppress(httpx.TransportError):
        return http.get("/healthz").is_success


def is_reached(http, replica):
    """A request that names no task goes to each replica in turn."""
    http.get("/v1/keys/none/none")
    return 'route="unmatched"' in replica.http.get("/metrics", headers=bearer(ADMIN_KEY)).text


def test_replicas_divide_the_tasks_and_one_takes_over_from_the_other(serve, postgres_url):
    replicas = started(serve, 2, postgres_url, TRODDEN_ADMIN_KEY=ADMIN_KEY)
    apis, sent = [Api(replica.http) for replica in replicas], []
    names = [f"task-{n}" for n in range(296)] + [
        "r\xe9sum\xe9, 100% a+b",
        " \U0001f9ed?#&",
        "a%20b",
        "\u754c" * 200,
    ]

    def run_each(client, tasks):
        for task in tasks:
            sent.append(client.report(task, client.suggest(task, candidates=[A, B]).path, success=True))
            # A flush of more tasks than this would send them together.
            assert len(sent) % 8 or client.flush(60)

    with (
        proxy_for(replicas) as front,
        Trodden(url := str(front.http.base_url), ADMIN_KEY, timeout=60) as client,
    ):
        for api in (front, *apis):
            api.http.headers.update(bearer(ADMIN_KEY))
        run_each(client, names)
        # However a request names its task, it goes to the same replica.
        for name in names[-12:]:
            front.get("/v1/recommend", task=name)
            front.get(f"/v1/tasks/{quote(name, safe='')}/paths")
            client.declare(name, paths=[A, B])
            with client.guide(name, "a goal") as guide:
                guide.step(success=True)
                guide.finish(cancelled=True)
        assert trodden("recommend", names[-4], "--url", url, TRODDEN_KEY=ADMIN_KEY).returncode == 0
        # The gauges are read twice a second.
        wait_for(lambda: sum(metric(api, "trodden_tasks_in_memory") for api in apis) >= len(names))
        held = [metric(api, "trodden_tasks_in_memory") for api in apis]
        assert sum(held) == len(names)
        assert min(held) >= 120

        run_each(client, names[:101])
        replicas[0].kill()
        run_each(client, names[101:200])
        assert client.flush(60)
        assert client.dropped == 0
        with psycopg.connect(postgres_url) as connection:
            stored = Counter(id for (id,) in connection.execute("SELECT outcome_id FROM log"))
        assert {stored[id] for id in sent} == {1}
        assert {ok(front.http.get(f"/v1/tasks/{name}"))["outcomes"] for name in names[:200]} == {2}


def test_two_replicas_behind_the_proxy_lose_nothing_as_one_stops(serve, postgres_url, redis):
    redis.start()
    check, command = map(json.loads, re.findall(r"^ *CMD (.*)", DOCKERFILE, re.MULTILINE))
    assert command == ["serve", "--host", "0.0.0.0", "--port", "8470"]
    assert SERVICES["replica-1"] == SERVICES["replica-2"]
    variables = SERVICES["replica-1"]["environment"]
    native = {"TRODDEN_DATABASE_URL": postgres_url, "TRODDEN_REDIS_URL": redis.url}
    native |= {"TRODDEN_ADMIN_KEY": ADMIN_KEY, "PGPASSWORD": "any", "TRODDEN_PRICES": ""}
    native |= {"TRODDEN_ALERT_WEBHOOKS": "", "TRODDEN_ALERT_SECRET": ""}
    assert native.keys() <= variables.keys()
    replicas = started(serve, 2, postgres_url, "--host", "127.0.0.1", **variables | native)
    apis = [Api(replica.http) for replica in replicas]

    def passes_health_check(replica):
        script = check[2].replace("8470", str(replica.port))
        return subprocess.run([sys.executable, check[1], script], capture_output=True).returncode == 0

    assert passes_health_check(replicas[0])
    with proxy_for(replicas) as front:
        assert front.http.get("/v1/tasks").status_code == 401
        for api in (front, *apis):
            api.http.headers.update(bearer(ADMIN_KEY))
        wait_for(lambda: redis_state(front) == "connected")
        with Traffic([str(front.http.base_url)], bearer(ADMIN_KEY)) as traffic:
            wait_for(lambda: all(metric(api, "trodden_outcomes_total") for api in apis), "both to be used")
            replicas[0].stop()
            assert not passes_health_check(replicas[0])
            traffic.assert_counted_once([front, apis[1]])
        assert 503 not in traffic.statuses
