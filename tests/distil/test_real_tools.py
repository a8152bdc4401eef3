"""Each test makes a real tool fail, and distils what it printed."""

import os
import shutil
import subprocess
import sys
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from tests.distil.serving import distil
from trodden.domain.distil.facts import signature


@pytest.fixture
def fail(tmp_path):
    """Writes the files and runs the commands, of which the last must fail."""

    def run(files, *commands, **variables):
        for name, text in files.items():
            (tmp_path / name).parent.mkdir(exist_ok=True)
            (tmp_path / name).write_text(text)
        for command in commands:
            program, *arguments = command.split()
            program = sys.executable if program == "python" else program
            if not program.startswith("./") and not shutil.which(program):
                pytest.skip(f"{program} is not installed")
            environment = os.environ | {"PYTEST_DISABLE_PLUGIN_AUTOLOAD": "1", "LC_ALL": "C"} | variables
            done = subprocess.run(
                [program, *arguments], cwd=tmp_path, env=environment, capture_output=True, timeout=120
            )
        assert done.returncode
        out, err = (stream.decode(errors="replace") for stream in (done.stdout, done.stderr))
        fact = distil(out, err, done.returncode)
        assert 1 <= len(fact.lines) <= 5
        assert "\x1b" not in repr(fact).encode().decode("unicode_escape")
        errors = [each for each in (fact, fact.cause) if each]
        words = [": ".join(filter(None, (each.exception, each.message))) for each in errors]
        # Called directly, since a whole output is longer than an outcome's error may be.
        assert fact.signature == signature(f"{out}\n{err}") == signature(", caused by ".join(words))
        return fact

    return run


def told(error):
    return error.exception, error.file and error.file.rpartition("/")[2], error.line, error.symbol


SURVIVOR = """\
import atexit, json, logging, sys, threading, warnings
def probe(n):
    try: int("decoy")
    except ValueError: logging.exception("probe %d", n)
def load(text):
    return json.loads(text)
def main():
    for n in range(3000):
        warnings.warn(f"KeyError: old option {n}", DeprecationWarning)
        if n % 500 == 0: probe(n)
    thread = threading.Thread(target=lambda: [][1]); thread.start(); thread.join()
    sys.stderr.flush(); sys.stderr.buffer.write(bytes(range(256)) + b"\\xff\\x00"); sys.stderr.flush()
    try: load("{")
    except ValueError as error: raise RuntimeError("bad settings") from error
atexit.register(lambda: 1 / 0)
atexit.register(probe, -1)
main()
"""


def test_python_among_errors_that_it_survived(fail):
    fact = fail({"app.py": SURVIVOR}, "python app.py")
    assert told(fact) == ("RuntimeError", "app.py", 14, "main")
    assert told(fact.cause) == ("json.decoder.JSONDecodeError", "app.py", 6, "load")
    assert fact.exit_code == 1
    assert fact.summary.startswith("exit 1: RuntimeError: bad settings (")


GROUP = """\
import asyncio
async def work(): raise KeyError("a")
async def main():
    async with asyncio.TaskGroup() as group: group.create_task(work())
asyncio.run(main())
"""


def test_pythons_exception_group(fail):
    fact = fail({"app.py": GROUP}, "python app.py")
    assert told(fact) == ("ExceptionGroup", "app.py", 4, "main")
    assert told(fact.cause) == ("KeyError", "app.py", 2, "work")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("x = 1\ndef f(:\n", ("SyntaxError", "app.py", 2, None)),
        ("def f(): f()\nf()\n", ("RecursionError", "app.py", 1, "f")),
        ("class Stop(Exception): ...\nraise Stop\n", ("Stop", "app.py", 2, None)),
        ("raise OSError('one\\nValueError: two')\n", ("OSError", "app.py", 1, None)),
        ("try: {}[1]\nexcept KeyError: oops\n", ("NameError", "app.py", 2, None)),
    ],
)
def test_python(fail, source, expected):
    assert told(fail({"app.py": source}, "python app.py")) == expected


def test_a_last_word_outranks_a_logged_traceback(fail):
    source = (
        "import logging, sys\ntry: 1 / 0\nexcept Exception: logging.exception('no cache')\n"
        "for n in range(9): print('copied', n, file=sys.stderr)\nsys.exit('error: the disk is full')"
    )
    assert fail({"app.py": source}, "python app.py").summary == "exit 1: error: the disk is full"


TESTS = """\
import traceback, warnings
def price(order):
    return order["price"]
def test_total():
    warnings.warn("ValueError: a decoy")
    try: 1 / 0
    except Exception: traceback.print_exc()
    assert price({}) == 3
def test_other():
    assert 1 + 1 == 3
"""


@pytest.mark.parametrize("flags", ["--color=yes", "-q --tb=short", "--tb=native"])
def test_pytest(fail, flags):
    fact = fail({"test_shop.py": TESTS}, f"python -m pytest {flags}")
    assert told(fact) == ("KeyError", "test_shop.py", 3, "price")
    assert "test: test_total" in fact.lines


@pytest.mark.parametrize(
    ("source", "flags", "expected"),
    [
        (TESTS, "-k other", ("AssertionError", "test_shop.py", 10, "test_other")),
        (TESTS, "--tb=no", ("KeyError", "test_shop.py", None, "test_total")),
        ("\nimport absent\n", "", ("ModuleNotFoundError", "test_shop.py", 2, None)),
    ],
)
def test_pytests_other_reports(fail, source, flags, expected):
    assert told(fail({"test_shop.py": source}, f"python -m pytest {flags}")) == expected


NODE = """\
for (let n = 0; n < 20; n++) console.error(new RangeError("decoy " + n));
function name(user) { return user.name; }
function load() {
  try { name(undefined); } catch (cause) { throw new Error("load failed", { cause }); }
}
load();
"""


def test_node_with_a_cause(fail):
    fact = fail({"app.js": NODE}, "node app.js", FORCE_COLOR="1")
    assert told(fact) == ("Error", "app.js", 4, "load")
    assert told(fact.cause) == ("TypeError", "app.js", 2, "name")


@pytest.mark.parametrize(
    ("source", "expected"),
    [
        ("\nlet x = ;", ("SyntaxError", "app.js", 2, None)),
        ("\nrequire('absent')", ("Error", "app.js", 2, None)),
        ("async function go() {\nthrow new TypeError('no') }\ngo()", ("TypeError", "app.js", 2, "go")),
        ("require('assert').strictEqual(1, 2)", ("AssertionError", "app.js", 1, None)),
    ],
)
def test_node(fail, source, expected):
    assert told(fail({"app.js": source}, "node app.js")) == expected


JAVA = """\
public class App {
  static int port() { return Integer.parseInt("x"); }
  public static void main(String[] arguments) {
    new java.io.IOException("decoy").printStackTrace();
    Runtime.getRuntime().addShutdownHook(new Thread(() -> { throw new ArithmeticException("decoy"); }));
    try { port(); } catch (Exception e) { throw new IllegalStateException("boot failed", e); }
  }
}
"""


def test_java(fail):
    fact = fail({"App.java": JAVA}, "java App.java")
    assert told(fact) == ("java.lang.IllegalStateException", "App.java", 6, "App.main")
    assert told(fact.cause) == ("java.lang.NumberFormatException", "App.java", 2, "App.port")


def test_javac(fail):
    fact = fail({"App.java": "class App {\nint f() { return total; } }"}, "javac App.java")
    assert told(fact) == ("error", "App.java", 2, None)
    assert "variable total" in fact.summary


def test_rustc(fail):
    source = 'fn main() {\nlet unused = 1;\nlet n: i32 = "a";\nlet m: bool = 3; }'
    fact = fail({"app.rs": source}, "rustc --color=always app.rs")
    assert told(fact) == ("E0308", "app.rs", 3, None)
    assert "expected `i32`" in " ".join(fact.lines)


def test_a_rust_panic(fail):
    source = 'fn main() {\nstd::thread::spawn(|| panic!("decoy")).join().ok();\nVec::<u8>::new()[3]; }'
    fact = fail({"app.rs": source}, "rustc app.rs", "./app", RUST_BACKTRACE="1")
    assert told(fact) == ("panic", "app.rs", 3, None)
    assert fact.message.startswith("index out of bounds")


def test_cargo_test(fail):
    files = {
        "Cargo.toml": '[package]\nname = "shop"\nversion = "0.1.0"\nedition = "2021"',
        "src/lib.rs": "fn unused() {}\n#[test]\nfn adds() { assert_eq!(1 + 1, 3); }",
    }
    fact = fail(files, "cargo test --offline --lib")
    assert told(fact) == ("panic", "lib.rs", 3, "adds")
    assert fact.lines[-2:] == ["left: 2", "right: 3"]


def test_gcc_among_warnings_and_under_make(fail):
    noise = "".join(f"int f{n}(void) {{ int error; return 0; }}\n" for n in range(300))
    faults = "int total(void) { return price; }\nint g(void) { return other; }\n"
    files = {
        "app.c": noise + faults + noise.replace("f", "h"),
        "Makefile": "app:\n\tgcc -Wall -fdiagnostics-color=always -c app.c",
    }
    fact = fail(files, "gcc --version", "make")
    assert told(fact) == ("error", "app.c", 301, "total")
    assert "'price' undeclared" in fact.message


def test_the_linker(fail):
    fact = fail({"app.c": "int price(void);\nint main(void) { return price(); }"}, "gcc app.c")
    assert (fact.file, fact.symbol, fact.message) == ("app.c", "main", "undefined reference to `price'")


GO = {"go.mod": "module shop\ngo 1.20\n"}


def test_a_go_panic(fail):
    source = "package main\nfunc add(m map[int]int) {\nm[1] = 2 }\nfunc main() { add(nil) }"
    fact = fail(GO | {"app.go": source}, "go run app.go")
    assert told(fact) == ("panic", "app.go", 3, "main.add")


def test_go_build(fail):
    fact = fail(GO | {"app.go": "package main\nfunc main() {\nprice() }"}, "go build")
    assert (fact.file, fact.line, fact.message) == ("./app.go", 3, "undefined: price")


@pytest.mark.parametrize("flags", ["", "-v"])
def test_go_test(fail, flags):
    source = 'package shop\nimport "testing"\nfunc TestAdd(t *testing.T) { t.Log("hi")\nt.Errorf("got 2") }'
    fact = fail(GO | {"app_test.go": source}, f"go test -vet=off {flags}")
    assert (*told(fact), fact.message) == (None, "app_test.go", 4, "TestAdd", "got 2")


def test_the_shell(fail):
    fact = fail({"job.sh": "echo 'warning: error log is full' >&2\nabsent-tool"}, "sh job.sh")
    assert fact.exit_code == 127
    assert "absent-tool" in fact.message


@pytest.mark.parametrize("flags", ["-i", "-v"])
def test_curl(fail, flags):
    class Limited(BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(429)
            self.send_header("Retry-After", "7")
            self.end_headers()
            self.wfile.write(b'{\n "error": {\n  "type": "rate_limit", "message": "Slow down"\n }\n}')

    with HTTPServer(("127.0.0.1", 0), Limited) as server:
        threading.Thread(target=server.handle_request, daemon=True).start()
        script = f"curl --noproxy '*' -s {flags} --fail-with-body http://127.0.0.1:{server.server_port} 2>&1"
        fact = fail({"get.sh": script}, "curl --version", "sh get.sh")
    assert fact.exception == "HTTP 429"
    assert "Slow down" in fact.message
    assert "Retry-After: 7" in " ".join(fact.lines)
