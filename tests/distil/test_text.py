"""Outputs that no installed tool gives, secrets, and signatures."""

import json
import textwrap

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.distil.serving import as_goal, as_output, distil, signature
from tests.runs.leading import TRACEBACK
from trodden.domain.distil import facts

NOISE = "".join(f"WARNING retry {n}: ValueError in old_api is ignored\n" for n in range(2000))
HANDLED = TRACEBACK.replace("KeyError", "DecoyError")
KEY_ERROR = "KeyError: 'price' (/srv/shop/cart.py:41 in total)"


@pytest.mark.parametrize(
    "output",
    [
        NOISE + TRACEBACK + NOISE,
        f"{HANDLED}retrying\n{TRACEBACK}ERROR cleanup failed\nmake: *** [all] Error 1\n",
        f"{TRACEBACK}Exception ignored in: <function Pool.__del__>\n{HANDLED}",
        f"{TRACEBACK}cleaning up\n{HANDLED}(handled, continuing)\n",
        f"conftest.c:1:10: fatal error: x.h: No such file\n{TRACEBACK}0 errors in 3 files\n",
        "".join(f"web-1  | 2026-03-01T12:00:00.1234567Z {line}\r\n" for line in TRACEBACK.splitlines()),
        "10%\r50%\r\x1b]0;title\x07\x00\xff\x01" + TRACEBACK.replace("KeyError", "\x1b[1;31mKeyError\x1b[0m"),
        "\n" * 300_000 + TRACEBACK,
        f"{textwrap.indent(TRACEBACK, '      ')}      [end of output]\nerror: metadata-generation-failed\n",
    ],
    ids=[
        "noise",
        "handled before",
        "ignored after",
        "handled after",
        "probe",
        "relayed",
        "terminal",
        "long",
        "pip",
    ],
)
def test_the_error_that_ended_the_run_is_found(output):
    assert distil(stderr=output).summary == distil(stdout=output).summary == KEY_ERROR


@pytest.mark.parametrize(
    ("output", "summary"),
    [
        ("", "no output"),
        ("one\ntwo\n", "two"),
        (
            'Traceback (most recent call last):\n  File "a", line 2\nOSError: \nno port',
            "OSError: no port (a:2)",
        ),
        (
            "ERROR failed\ncom.x.Boom: no table\n\tat x.A.run(A.java:9)",
            "com.x.Boom: no table (A.java:9 in x.A.run)",
        ),
        (
            "/a.js:2\nthrow e\n^\n\nGone [Error]: no user\n    at g (/a.js:2:1)",
            "Gone: no user (/a.js:2 in g)",
        ),
        ('TypeError: decoy\n    at f (/a.js:1:1)\n/a.js:2\nthrow "boom"\n^\nboom', "boom (/a.js:2)"),
        ("warning: only this\n", "warning: only this"),
        ("Cloning\nfatal: not a git repository\nhint: try init\n", "fatal: not a git repository"),
        ("12:00 ERROR the pool is empty\n12:01 INFO stopping\n", "the pool is empty"),
        ("ValueError: bad row\nERROR: Job failed: exit code 1\n", "ValueError: bad row"),
        ("a.ts(3,7): error TS2322: Wrong type.\nFound 1 error.", "error: TS2322: Wrong type. (a.ts:3)"),
        ("[ERROR] /a/B.java:[4,9] ';' expected\n[ERROR] -> [Help 1]", "error: ';' expected (/a/B.java:4)"),
        (
            ">  assert f()\nE   assert 0\n\nt.py:7: AssertionError\n1 failed",
            "AssertionError: assert 0 (t.py:7)",
        ),
        ("thread 'main' panicked at 'boom', src/main.rs:2:5", "panic: boom (src/main.rs:2)"),
        ('{"error": {"code": 403, "message": "No quota"}}', "HTTP 403: No quota"),
        (json.dumps({"title": "Gone", "status": 410, "detail": "It moved"}, indent=2), "HTTP 410: It moved"),
        ('{"errors": [{"message": "No such field"}], "data": null}', "No such field"),
        ('{"detail": [{"msg": "Field required"}]}', "Field required"),
        ('{"level":"error","msg":"no disk"}\n{"level":"warn","error":"slow"}', "no disk"),
        ("<html>\n<head><title>502 Bad Gateway</title></head>\n</html>", "HTTP 502: Bad Gateway"),
        ("HTTP/1.1 503 Unavailable\r\nServer: x\r\n\r\nno upstream", "HTTP 503: Unavailable: no upstream"),
        ('HTTP/2 401\n\n{"error":"invalid_grant"}', "HTTP 401: invalid_grant"),
        ('{"error":' * 5000, ('{"error":' * 23)[:199] + "…"),
    ],
    ids=lambda value: value[:20],
)
def test_summaries(output, summary):
    assert distil(output).summary == summary


def test_a_call_that_worked_has_its_last_words_and_no_error():
    fact = distil(f"{TRACEBACK}a\nb\n3 passed\nwarning: slow\n", NOISE, 0, success=True)
    assert (fact.summary, fact.lines, fact.exception) == ("3 passed", ["a", "b", "3 passed"], None)


SECRET = "Zq8xW3vN7pL2"


@pytest.mark.parametrize(
    "template",
    [
        "password=%s",
        "DB_PASS: %s",
        '{"client_secret": "%s and more"}',
        '{\\"apiKey\\":\\"%s\\"}',
        "export AWS_SECRET_ACCESS_KEY='a\\'%s'",
        "Authorization: Basic %s",
        "Set-Cookie: a=b; session=%s",
        "sent Bearer %s",
        "redis://:%s@cache:6379",
        "postgres://app:p@%s@db/shop",
        "GET /v1?key=%s&page=2",
        "curl -u ann:%s x",
        "login --password %s",
        "login --client-secret %s",
        "Command '['login', '--password', '%s']' returned non-zero exit status 1.",
        "mysql -u root -p%s shop",
        "sshpass -p %s ssh host",
        "postgres://app:a/%s@db/shop",
        "https://%sabcd@git.example/shop",
        "password=b'%s'",
        "password=SecretStr('%s')",
        "password=a,b&%s",
        'api_key: str = "%s"',
        'password := "%s"',
        "os.environ['API_KEY'] = '%s'",
        "STRIPE_KEY=%s",
        "SECRET_KEY_BASE=%s",
        "<password>%s</password>",
        "get(url, auth=('ann', '%s'))",
        "{'Authorization': b'Token %s'}",
        "('Authorization', 'Token %s')",
        "Incorrect key sk-proj-%s",
        "ghp_%s",
        "trd_%s",
        "eyJhbGciOiJIUzI1NiJ9.e30.%s",
        "-----BEGIN RSA PRIVATE KEY-----\nProc-Type: 4,ENCRYPTED\n%s\n-----END RSA PRIVATE KEY-----",
        "-----BEGIN PRIVATE KEY-----\n%s",
        "x" * 185 + " token=%s",
    ],
    ids=lambda template: template[-24:],
)
def test_secrets_are_masked(template):
    text = template % SECRET
    for shown in (distil(text), distil(text, success=True), signature(text), as_goal(text)):
        assert SECRET[:4] not in str(shown)


def test_a_key_of_letters_alone_is_masked():
    assert as_goal(f"sk-{'a' * 24} as Bearer {'b' * 20}") == "[masked] as Bearer [masked]"


def test_a_basic_login_is_masked_without_its_header():
    assert as_goal("sent Basic YW5uOmh1bnRlcjI= twice") == "sent Basic [masked] twice"


def test_a_message_of_several_lines_keeps_its_next_two():
    lines = distil(f"{TRACEBACK}port\n  should be a number\n  see the manual").lines
    assert lines[-2:] == ["port", "should be a number"]
    assert "cleaning up" not in distil(f"{TRACEBACK}cleaning up").lines


def test_random_strings_are_masked_in_output_and_kept_in_prose():
    text = f"saw {SECRET}/k9Rt4Ym1Bc6Hs0 at {'3f2a9c41' * 5}"
    assert (as_output(text), as_goal(text)) == ("saw [masked] at [masked]", text)


@pytest.mark.parametrize(
    "text",
    [
        "KeyError: 'password'",
        "Unexpected token: ';'",
        "invalid token: expired",
        "max_tokens=100",
        "Never print the password: it is logged",
        "Basic authentication failed",
        "Write a basic JavaScript app with a basic 3-step form",
        "Fix the authorization: users must not see each other's data",
        "Never log the cookie: it identifies the user",
        "Keep the API key secret: NEVER print it",
        "Pass --token only from the environment",
        "http://registry:4873/@acme/shop",
        "task-runner-for-nightly-builds of sk-learn-compatible-models",
        "/src/main/java/com/acme/v2/AbstractOAuth2ClientRegistrationService.java",
        "http://shop:8080/orders",
    ],
)
def test_what_is_no_secret_stays(text):
    assert as_output(text) == text


@pytest.mark.parametrize(
    ("error", "expected"),
    [
        ("  timed out\n", "timed out"),
        ("KeyError: 'price'", "KeyError: 'price'"),
        ("read/write failed for sha256 in utf-8", "read/write failed for sha256 in utf-8"),
        ("HTTP 503 after 1.5s and 20 tries", "HTTP 503 after <n>s and <n> tries"),
        ("404 Not Found: https://a.example/b?c=1", "404 Not Found: <url>"),
        ("[Errno 2] No such file: '/tmp/a1/b.csv'", "[Errno 2] No such file: '<path>'"),
        (r"cannot open C:\data\in.csv or report_7.pdf", "cannot open <path> or <path>"),
        ("job 123e4567-e89b-12d3-a456-426614174000 of user_42", "job <id> of user_<n>"),
        ("request req_8fK2a9 (3fa9c2e, 9be01aa) on worker17", "request req_<id> (<id>, <id>) on worker<n>"),
        (
            "<Pool at 0x7f3a2c> lost 10.0.0.7:5432, db.acme.com",
            "<Pool at <address>> lost <address>, <address>",
        ),
        ("no mailbox ann@acme.com at 2026-03-01T12:00:00Z", "no mailbox <address> at <time>"),
        ("E0308: mismatched types", "E0308: mismatched types"),
        (TRACEBACK, "KeyError: 'price'"),
        ('{"error": {"message": "Row 7 is locked"}, "id": "x"}', "Row <n> is locked"),
    ],
)
def test_signatures(error, expected):
    assert signature(error) == expected


PIECES = [
    *TRACEBACK.splitlines(),
    *(
        "  + Exception Group Traceback (most recent call last):",
        "  | ",
        "During handling of the above exception",
    ),
    *("___ test_a ___", "E   assert 1", "a.py:3: in f", "FAILED a.py::b", "Error: x", "  at f (a.js:1:2)"),
    *(
        "Caused by: a.B",
        "panic: x",
        "goroutine 1",
        "\ta.go:3",
        "--- FAIL: T",
        "error: x",
        " --> a.rs:1:2",
        "^",
    ),
    *("HTTP/1.1 500", "{", "}", '{"error": []}', "<h1>500 x", "a.c:1: error: x", "", "x" * 1500),
]


@given(
    st.lists(st.sampled_from(PIECES) | st.text(st.characters()), max_size=12).map("\n".join), st.booleans()
)
def test_any_output_gives_a_small_storable_fact(output, success):
    """Called directly, since JSON cannot carry every string."""
    fact = facts.distil(output, output[::-1], 1, success)
    assert len(fact.lines) <= 5
    assert 0 < len(fact.summary) < 1600
    for text in (fact.summary, *fact.lines, facts.signature(output)):
        assert "\0" not in text.encode().decode()
        assert len(text.splitlines()) <= 1
    assert all(len(line) <= 200 for line in fact.lines)
