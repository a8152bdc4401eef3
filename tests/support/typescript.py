"""The TypeScript client behind the Python client's face, so that one test can run against both.

It runs in one Node process, client-js/test/remote.ts, which calls back here for the test's tools.
"""

import atexit
import json
import logging
import os
import re
import shutil
import subprocess
import tempfile
from contextlib import contextmanager
from datetime import datetime
from functools import cache, partial
from pathlib import Path
from types import SimpleNamespace

from trodden_client import Refused, Unavailable

from tests.conftest import require
from tests.support.servers import clean_environment

SOURCE = Path(__file__).parents[2] / "client-js"


def run(*command, cwd, **variables):
    environment = clean_environment(**variables)
    environment["PATH"] = os.pathsep.join([str(SOURCE / "node_modules" / ".bin"), environment["PATH"]])
    ended = subprocess.run(command, cwd=cwd, env=environment, capture_output=True, text=True, timeout=300)
    assert ended.returncode == 0, ended.stdout + ended.stderr
    return ended.stdout


def require_node():
    require(shutil.which("node") and shutil.which("npm"), "Node")
    require((SOURCE / "node_modules").is_dir(), "client-js/node_modules, which `make setup` makes,")


@cache
def packed():
    """A copy of client-js, after `npm pack` has built it."""
    require_node()
    folder = Path(tempfile.mkdtemp(prefix="trodden-js-"))
    atexit.register(shutil.rmtree, folder)
    shutil.copytree(SOURCE, folder, dirs_exist_ok=True, ignore=shutil.ignore_patterns("node_modules", "dist"))
    (folder / "node_modules").symlink_to(SOURCE / "node_modules")
    run("npm", "pack", cwd=folder)
    return folder


def camel(name):
    return re.sub("_(.)", lambda match: match[1].upper(), name)


def terms_of(given):
    """The keys of a context, of tools and of costs are the caller's own, and stay as they are."""
    terms = {camel(name): value for name, value in given.items()}
    for name in terms.keys() & {"tried", "steps"}:
        terms[name] = [terms_of(each) if isinstance(each, dict) else each for each in terms[name]]
    return terms


class Answer(SimpleNamespace):
    def __getattr__(self, name):
        return frozen(vars(self).get(camel(name)))


def frozen(value):
    return tuple(map(frozen, value)) if isinstance(value, list | tuple) else value


def answer_of(fields):
    return Answer(**{name: frozen(value) for name, value in fields.items()})


class Node:
    """Calls nest as they would in one program, so each message answers the latest that is open."""

    def __init__(self):
        command, pipe = ["node", packed() / "dist" / "test" / "remote.js"], subprocess.PIPE
        self._process = subprocess.Popen(command, stdin=pipe, stdout=pipe, env=clean_environment())
        atexit.register(self._process.kill)
        # The functions and exceptions that Node knows by number.
        self._lent = []

    def send(self, **message):
        text = json.dumps(message, default=self._lend).replace(": NaN", ': {"$nan": true}')
        self._process.stdin.write(f"{text}\n".encode())
        self._process.stdin.flush()

    def _lend(self, value):
        if isinstance(value, datetime):
            return {"$date": value.isoformat()}
        self._lent.append(value)
        if isinstance(value, BaseException):
            told = {
                "name": type(value).__name__,
                "message": str(value),
                "stops": not isinstance(value, Exception),
            }
            return {"$error": len(self._lent) - 1, **told}
        return {"$function": len(self._lent) - 1}

    def _restore(self, fields):
        if "$object" in fields:
            return Remote(self, fields["$object"])
        if "$error" in fields:
            error = self._lent[fields["$error"]]
            if "note" in fields:
                error.add_note(fields["note"])
            return error
        if fields.get("$thrown") == "Refused":
            return Refused(fields["message"], fields["type"], fields["status"])
        if "$thrown" in fields:
            kinds = {"Unavailable": Unavailable, "TypeError": TypeError, "RangeError": ValueError}
            return kinds.get(fields["$thrown"], AssertionError)(fields["message"])
        return fields

    def receive(self):
        """The next answer, or the argument with which a block begins."""
        while True:
            message = json.loads(self._process.stdout.readline(), object_hook=self._restore)
            if "warning" in message:
                logging.getLogger("trodden_client").warning(message["warning"])
            elif "error" in message:
                raise message["error"]
            elif "function" in message and (function := self._lent[message["function"]]) is not Ellipsis:
                with self.answering() as answer:
                    answer["value"] = function(message.get("value"))
            else:
                return message.get("value")

    @contextmanager
    def answering(self):
        answer = {}
        try:
            yield answer
        except BaseException as error:
            answer = {"error": error}
        self.send(**answer)

    def ask(self, **message):
        self.send(**message)
        return self.receive()


class Remote:
    """A client, a run or a step."""

    def __init__(self, node, number):
        vars(self).update(_node=node, _ask=partial(node.ask, object=number))

    def __getattr__(self, name):
        value = self._ask(get=camel(name))
        return answer_of(value) if isinstance(value, dict) else frozen(value)

    def __setattr__(self, name, value):
        self._ask(set=camel(name), value=value)

    def _call(self, method, *arguments):
        return self._ask(call=method, arguments=arguments)

    @contextmanager
    def _block(self, method, *arguments):
        """The body of a `with` is the function that the method takes last."""
        given = self._call(method, *arguments, ...)
        with self._node.answering():
            yield given
        self._node.receive()

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def follow(self, task, tools, value=None, **terms):
        return answer_of(self._call("follow", task, tools, value, terms_of(terms)))

    def run(self, task, **terms):
        return self._block("run", task, terms_of(terms))

    def step(self, name):
        return self._block("step", name)

    def fail(self, error):
        self._call("fail", error)

    def cancel(self):
        self._call("cancel")

    def suggest(self, task, **terms):
        return answer_of(self._call("suggest", task, terms_of(terms)))

    def advise(self, task, steps=(), **terms):
        advice = self._call("next", task, terms_of({"steps": steps})["steps"], terms_of(terms))
        return answer_of(advice | {"options": list(map(answer_of, advice["options"]))})

    async def aadvise(self, *arguments):
        return self.advise(*arguments)

    def report(self, task, path=None, **fields):
        return self._call("report", task, terms_of(fields | {"path": path}))

    def correct(self, task, id, **fields):
        self._call("correct", task, id, terms_of(fields))

    def declare(self, task, **declaration):
        return self._call("declare", task, declaration)

    def configure(self, task, **settings):
        return self._call("configure", task, settings)

    def flush(self, timeout):
        return self._call("flush", 1000 * timeout)

    def close(self, timeout=5):
        self._call("close", 1000 * timeout)


@cache
def remote_client():
    """What stands in for the class `Trodden`."""
    node = Node()

    def new_client(url, key=None, timeout=1, **settings):
        settings = terms_of(settings) | {"url": url, "key": key, "timeoutMs": 1000 * timeout}
        return node.ask(new=settings, key=os.environ.get("TRODDEN_KEY", ""))

    return new_client
