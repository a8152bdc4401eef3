"""Throwaway databases, poolers and Trodden processes on free loopback ports, for tests and benchmarks."""

import os
import re
import shutil
import signal
import socket
import subprocess
import sys
import tempfile
import time
import uuid
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx
import psycopg
import redis


def wait_for(condition, what="the condition", seconds=60):
    """The condition's first true value. The limit only keeps a broken test from hanging."""
    deadline = time.monotonic() + seconds
    while not (value := condition()):
        if time.monotonic() > deadline:
            raise AssertionError(f"gave up waiting for {what}")
        time.sleep(0.02)
    return value


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


def clean_environment(**variables):
    """So that a developer's own server, key or database is never touched."""
    inherited = {
        name: value for name, value in os.environ.items() if not name.startswith(("TRODDEN_", "OTEL_"))
    }
    return inherited | variables


def postgres_binaries():
    on_path = shutil.which("initdb")
    debian = sorted(Path("/usr/lib/postgresql").glob("*/bin/initdb"), key=lambda path: float(path.parts[-3]))
    return Path(on_path).resolve().parent if on_path else debian[-1].parent if debian else None


class Postgres:
    def __init__(self, fsync=True):
        """Without fsync it is quicker, and still survives its own crash, though not the machine's."""
        self._fsync = "on" if fsync else "off"
        self.port = free_port()
        self.folder = Path(tempfile.mkdtemp(prefix="trodden-postgres-"))
        # Postgres and PgBouncer refuse to run as root.
        self.user = "nobody" if hasattr(os, "geteuid") and os.geteuid() == 0 else None
        if self.user:
            shutil.chown(self.folder, self.user)
        self._run(
            "initdb", "--username=trodden", "--auth=trust", "--encoding=UTF8", "--locale=C", "--no-sync"
        )
        self.start()

    def _run(self, program, *arguments, check=True):
        command = [postgres_binaries() / program, "-D", self.folder / "data", *arguments]
        subprocess.run(command, user=self.user, cwd=self.folder, check=check, stdout=subprocess.DEVNULL)

    def start(self):
        options = f"-p {self.port} -c listen_addresses=127.0.0.1 -c unix_socket_directories={self.folder}"
        options += f" -c fsync={self._fsync}"
        self._run("pg_ctl", "-l", self.folder / "log", "-o", options, "-w", "start")

    def stop(self, mode="fast"):
        """The mode "immediate" is a crash."""
        self._run("pg_ctl", "-m", mode, "-w", "stop", check=False)

    def url(self, database):
        return f"postgresql://trodden@127.0.0.1:{self.port}/{database}"

    def new_database(self):
        name = f"test_{uuid.uuid4().hex}"
        with psycopg.connect(self.url("postgres"), autocommit=True) as connection:
            connection.execute(f"CREATE DATABASE {name}")
        return self.url(name)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop("immediate")
        shutil.rmtree(self.folder, ignore_errors=True)


PGBOUNCER = shutil.which("pgbouncer") or shutil.which("/usr/sbin/pgbouncer")


@contextmanager
def pooled(postgres, url):
    """The URL of the same database through PgBouncer, which gives each transaction another session."""
    port = free_port()
    settings = postgres.folder / f"pgbouncer-{port}.ini"
    settings.write_text(
        f"[databases]\n* = host=127.0.0.1 port={postgres.port} user=trodden\n"
        f"[pgbouncer]\nlisten_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        "pool_mode = transaction\ndefault_pool_size = 4\nserver_round_robin = 1\n"
    )
    url = url.replace(f":{postgres.port}/", f":{port}/")

    def answers():
        with suppress(psycopg.OperationalError), psycopg.connect(url):
            return True

    with subprocess.Popen([PGBOUNCER, "--quiet", settings], user=postgres.user) as process:
        try:
            wait_for(answers, "PgBouncer")
            yield url
        finally:
            process.kill()


class Redis:
    """It has an address before it is started, so that a server can be started without it."""

    def __init__(self):
        self.port = free_port()
        self.url = f"redis://127.0.0.1:{self.port}"
        self.client = redis.Redis.from_url(self.url)
        self._process = None

    def start(self):
        command = ["redis-server", "--port", str(self.port), "--bind", "127.0.0.1", "--save", ""]
        self._process = subprocess.Popen(command, stdout=subprocess.DEVNULL, cwd=tempfile.gettempdir())
        wait_for(self._answers, "Redis")

    def _answers(self):
        try:
            return self.client.ping()
        except redis.RedisError:
            return False

    def stop(self):
        if self._process is not None:
            self._process.kill()
            self._process.wait()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.stop()
        self.client.close()


TRODDEN = [sys.executable, "-m", "trodden"]


def trodden(*arguments, input=None, **variables):
    """Runs the command to its end."""
    command, environment = [*TRODDEN, *map(str, arguments)], clean_environment(**variables)
    return subprocess.run(command, env=environment, input=input, capture_output=True, text=True, timeout=300)


class Server:
    """`trodden serve` as a real process. `http` is a client for it."""

    def __init__(self, database, *flags, command=TRODDEN, wait=True, **variables):
        self._command = [*command, "serve", "--database", database, *map(str, flags)]
        self._environment = clean_environment(**variables)
        self.port = 0
        self.http = httpx.Client(timeout=60, trust_env=False)
        self.start(wait)

    def start(self, wait=True):
        """A restart keeps the port."""
        descriptor, name = tempfile.mkstemp(prefix="trodden-log-")
        self._log = Path(name)
        command = [*self._command, "--port", str(self.port)]
        self.process = subprocess.Popen(
            command, env=self._environment, stderr=descriptor, cwd=self._log.parent, start_new_session=True
        )
        os.close(descriptor)
        if wait:
            self.wait_until_ready()

    def wait_until_ready(self):
        self.port = int(wait_for(self._announced, "the server's address")[1])
        self.url = self.http.base_url = f"http://127.0.0.1:{self.port}"
        assert self.http.get("/healthz").status_code == 200

    def _announced(self):
        assert self.process.poll() is None, self.log
        return re.search(r"serving http://\S+:(\d+) ", self.log)

    @property
    def log(self):
        return self._log.read_text()

    def stop(self):
        """Asks it to shut down, and waits."""
        self.process.terminate()
        self.process.wait(60)

    def kill(self):
        """kill -9, of its workers too."""
        if self.process.poll() is None:
            os.killpg(self.process.pid, signal.SIGKILL)
            self.process.wait()

    def restart_after_kill(self):
        self.kill()
        self._log.unlink()
        self.start()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.kill()
        self.http.close()
        self._log.unlink(missing_ok=True)
