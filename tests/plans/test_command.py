"""`trodden analyze`, and the files that it reads."""

import json

import pytest
from typer.testing import CliRunner

from tests.plans.building import EXAMPLES, branch, chain, nested, step
from tests.support.api import A, runs
from tests.support.browser import serving
from tests.support.servers import free_port, trodden
from trodden.cli.main import app
from trodden.plans.documents import from_json_or_yaml, to_yaml


@pytest.fixture
def run(tmp_path):
    def run(content, *flags, name="plan.yaml"):
        file = tmp_path / name
        file.write_bytes(content if isinstance(content, bytes) else content.encode())
        nobody = f"http://127.0.0.1:{free_port()}"
        return CliRunner().invoke(app, ["analyze", str(file), *flags], env={"TRODDEN_URL": nobody})

    return run


def test_the_real_command_guards_a_budget():
    result = trodden("analyze", "-", input=(EXAMPLES / "invoices.yaml").read_text())
    assert (result.returncode, result.stderr) == (3, "")
    assert result.stdout.startswith("Works 77.2%; fails 22.8%, OVER the budget of 10%.")
    printed = result.stdout[result.stdout.index("\nplan:") : result.stdout.index("\nTries are")]
    again = CliRunner().invoke(app, ["analyze", "-", "--budget", "0.1"], input=printed)
    assert "Revised plan: works 90.4%" in result.stdout
    assert (again.exit_code, again.stdout[:11]) == (0, "Works 90.4%")


@pytest.mark.parametrize(
    ("file", "flags", "status", "opening"),
    [
        ("summary.json", [], 0, "Works 90.2%"),
        ("summary.json", ["--budget", "0.05"], 3, "Works 90.2%"),
        ("summary.json", ["--budget", "5"], 2, "trodden: budget: "),
        ("compare.yaml", [], 0, "Best: one-model"),
        ("compare.yaml", ["--budget", "0"], 3, "Best: one-model"),
        ("absent.yaml", [], 2, "trodden: "),
    ],
)
def test_exit_statuses(file, flags, status, opening):
    result = CliRunner().invoke(app, ["analyze", str(EXAMPLES / file), *flags])
    assert (result.exit_code, result.output[: len(opening)]) == (status, opening)


def test_yaml_keeps_names_as_text_and_reads_numbers_as_numbers(run):
    names = ["no", "on", "true", "404", "1.10", "1e3", "2026-01-01", "12:30"]
    lines = [f"  - {{step: {name}, p: 9e-1, retries: 010, needs: [{name}]}}" for name in names]
    found = json.loads(run("\n".join(["budget: 1e-3", "plan:", " all:", *lines]), "--json").stdout)
    assert [item["step"] for item in found["steps"]] == found["fragility"]["context"]["constraints"] == names
    assert (found["budget"], found["steps"][0]["success"]) == (0.001, pytest.approx(1 - 1e-11, abs=1e-13))


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
@pytest.mark.parametrize(
    "text", ['{\r\n\t"step": "é\\ud83d\\ude00",\r\n\t"p": 0.5}', "---\r\nstep: é😀\r\np: .5\r\n"]
)
def test_files_saved_on_windows(run, text, encoding):
    assert json.loads(run(text.encode(encoding), "--json").stdout)["weakest"] == "é😀"


def test_written_yaml_reads_back():
    awkward = [step(name, 1e-7) for name in ("null", "~", "a: b", "#x", " a", "<<", "1e3", "é")]
    for plan in ({"all": [*awkward, "no", "null"]}, nested(64, lambda plan: branch((1, plan)))):
        assert from_json_or_yaml(to_yaml(plan), "plan") == plan


def bomb(link):
    return "a0: &a0 {step: x}\n" + "".join(f"a{n + 1}: &a{n + 1} {link % ((n,) * 3)}\n" for n in range(30))


@pytest.mark.parametrize(
    ("content", "words"),
    [
        ("", "it is empty"),
        (bomb("[*a%d, *a%d, *a%d]"), "counting each alias"),
        (bomb("{<<: [*a%d, *a%d, *a%d]}"), "counting each alias"),
        ("&loop {optional: *loop}", "an alias of itself"),
        ("{optional: " * 400, "64 levels"),
        ("step: a\np: 1\nstep: b", "line 3, column 1: the key 'step' is given twice"),
        ("```yaml\nstep: a\n```", "Markdown fence"),
        ("step:\xa0a\np: 1", "no-break space"),
        ('step: a\np: "0.9"', "plan.p: should be a valid number, with no quotes"),
        ("sequence:\n\t- a", "Indent with spaces"),
        ("step: a\n---\nstep: b", "a single document"),
        ("step: !!python/name:os.getcwd a", "no use for tags"),
        ("step: a\np: 95%", "plan.p: should be a valid number"),
        ("step: a\np: 0,95", "plan.p: should be a valid number"),
        ("step: a\np: .nan", "plan.p: should be a valid number"),
        ("step: a\x01", "U+0001"),
        ('step: "\\UFFFFFFFF"', "an escape"),
        ("? [a]\n: b", "a key should be a name"),
        ("sequence: [a]\nbudget: 0.1", "plan: this field is required"),
        ("sequence: [a]", "plan.sequence[0]: step 'a' has no `p`"),
        ('{"step": "a" "p": 1}', "not JSON at line 1, column 14"),
        (b"step: caf\xe9", "line 1 is not UTF-8"),
    ],
    ids=lambda value: ascii(value[:20]),
)
def test_a_bad_file_is_refused_with_its_cause(run, content, words):
    result = run(content)
    assert (result.exit_code, result.stdout) == (2, "")
    assert words in result.stderr


def test_a_server_is_needed_only_for_learned_steps(run, sqlite_url):
    given = run(json.dumps({"plan": chain(0.9), "task": "t"}))
    assert given.exit_code == 0
    assert "the task's budget and runs were not used" in given.stdout
    away = run("sequence: [fetch, parse]", "--task", "t")
    assert away.exit_code == 1
    assert "no server answers" in away.stderr
    with serving(sqlite_url) as api:
        api.put_task(fragility_budget=0.1)
        api.report(runs(A, 0, 10, failed_step="parse") + runs(A, 40))
        learned = run("task: t\nplan: {sequence: [fetch, parse]}", "--url", api.url)
        assert learned.exit_code == 3
        assert learned.stdout.startswith("Works 78.6% (")
        assert run("other", "--task", "t", "--url", api.url).exit_code == 2


def test_the_manuals_example(run):
    manual = (EXAMPLES.parents[1] / "docs" / "plans.md").read_text(encoding="utf-8")
    found = json.loads(run(manual.split("```")[1].removeprefix("yaml"), "--json").stdout)
    assert f"works {found['success']:.1%} of the time, and {found['revised']['success']:.1%} after" in manual
    assert [change["kind"] for change in found["revised"]["changes"]] == ["checkpoint"]
