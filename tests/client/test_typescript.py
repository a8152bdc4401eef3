"""What is particular to TypeScript. The tests marked `both_clients` hold the rest of its promises."""

import json
import re
from pathlib import Path

import pytest
import yaml

from tests.support.client_rig import Task
from tests.support.typescript import SOURCE, packed, require_node, run

ROOT = Path(__file__).parents[2]
TSC = ("tsc", "--strict", "--module", "nodenext", "--target", "es2022", "--skipDefaultLibCheck")


def test_its_own_tests(task):
    tests = "dist/test/own.test.js"
    printed = run("node", "--test-reporter=tap", tests, cwd=packed(), TRODDEN_URL=task.server.url)
    assert re.search(r"^# pass [1-9]", printed, re.M)


def test_the_tarball_installs_elsewhere_and_the_manuals_code_compiles_and_runs(tmp_path):
    task = Task(name="read-settings")
    task.http.delete(f"/v1/tasks/{task.name}")
    (tmp_path / "package.json").write_text('{"type": "module"}')
    run("npm", "install", "--offline", "--no-audit", *packed().glob("*.tgz"), cwd=tmp_path)
    assert [each.name for each in tmp_path.glob("node_modules/[!.]*")] == ["trodden-client"]
    pages = (SOURCE / "README.md").read_text() + (ROOT / "docs" / "client.md").read_text()
    (tmp_path / "main.ts").write_text("\n".join(re.findall(r"```ts\n(.*?)```", pages, re.S)))
    run(*TSC, "main.ts", cwd=tmp_path)
    assert "{ port: '80' } [ 'query' ]" in run("node", "main.js", cwd=tmp_path, TRODDEN_URL=task.server.url)
    assert [each["reward"] for each in task.outcomes() if "reward" in each] == [0.5]


def test_the_agent_of_the_ai_sdk_learns_where_to_look():
    task = Task(name="find-order")
    printed = run("node", "dist/examples/vercel-ai.js", cwd=packed(), TRODDEN_URL=task.server.url)
    assert "Advice from earlier runs of this task" in printed
    outcomes = task.outcomes()
    assert len(outcomes) == 40
    # Guessing gets one in three right.
    assert sum(outcome["success"] for outcome in outcomes[20:]) >= 12
    assert task.steps(task.name)["shop"]["failures"] == 0


PROGRAM = """
import { Trodden } from "trodden-client";
const trodden = new Trodden({ timeoutMs: 60000, onWarning: console.log });
for (const job of "ab") await trodden.follow(process.argv[1], { a: String }, 0, { default: ["a"], job });
"""


@pytest.mark.parametrize(("mode", "stored", "warned"), [("pass", 2, 0), ("cut", 0, 1)])
def test_a_program_that_ends_sends_its_reports_or_warns_of_the_loss(relay, task, mode, stored, warned):
    relay.mode = mode
    printed = run(
        "node", "--input-type=module", "-e", PROGRAM, task.name, cwd=packed(), TRODDEN_URL=relay.url
    )
    assert (len(task.outcomes()), printed.count("dropped 2 of 2 reports")) == (stored, warned)


def test_every_tool_is_pinned_with_no_address():
    text = (SOURCE / "package-lock.json").read_text()
    assert "://" not in text, "Run `make pin`."
    package, pins = json.loads((SOURCE / "package.json").read_text()), json.loads(text)["packages"]
    for name, version in package["devDependencies"].items():
        assert pins[f"node_modules/{name}"]["version"] == version, "Run `make pin`."


TYPES = """
import type { components, paths } from "./api.js";
type Schemas = components["schemas"];
// @ts-expect-error
const misspelt: Schemas["AnalysisRequest"] = { plan: { sequence: [{ stpe: "fetch" }] } };
// @ts-expect-error
const taskless: Schemas["Ask"] = {};
type Spans = paths["/v1/traces"]["post"]["requestBody"]["content"]["application/json"];
const spans: Spans = { resourceSpans: [] };
"""


def test_generated_types_take_minimal_bodies_real_plans_and_real_answers(task, tmp_path):
    require_node()
    description = task.get("/openapi.json")
    plans = {file.stem: yaml.safe_load(file.read_text()) for file in ROOT.glob("examples/plans/*")}
    outcome = {"task": task.name, "path": ["a"], "success": True, "steps": [{"name": "a"}], "id": "o"}
    calls = [
        ("put", "/v1/tasks/{task}", {"stages": [["a", None]], "goal": {"min_success": 0.9}}),
        ("put", "/v1/tasks/{task}", {}),
        ("post", "/v1/outcomes", [outcome]),
        ("patch", "/v1/tasks/{task}/outcomes/{id}", {"reward": 1}),
        ("post", "/v1/recommend", {"task": task.name, "tried": [["a"], {"path": ["a"]}]}),
        ("post", "/v1/next", {"task": task.name}),
        ("post", "/v1/runs", {"task": task.name, "goal": "Go"}),
        ("put", "/v1/tasks/{task}/lock", {"path": ["a"]}),
        ("post", "/v1/analyze", plans["invoices"]),
        ("post", "/v1/analyze", plans["summary"]),
        ("post", "/v1/analyze", {"plan": {"checkpoint": {"all": ["a"]}, "retries": 1}, "task": task.name}),
        ("post", "/v1/analyze/compare", plans["compare"]),
        ("post", "/v1/analyze/delegation", {}),
    ]
    typed = []
    for method, route, body in calls:
        answer = task.http.request(method, route.format(task=task.name, id="o"), json=body)
        assert answer.is_success, answer.text
        operation, as_json = f'paths["{route}"]["{method}"]', '["content"]["application/json"]'
        typed.append((f'NonNullable<{operation}["requestBody"]>{as_json}', body))
        typed.append((f'{operation}["responses"][200]{as_json}', answer.json()))
    lines = [
        f"const value{number}: {kind} = {json.dumps(value)};" for number, (kind, value) in enumerate(typed)
    ]
    # In every schema, whatever the server does not require can be left out.
    for name, schema in description["components"]["schemas"].items():
        if "properties" in schema:
            required = " | ".join(map(json.dumps, schema.get("required", ()))) or "never"
            lines.append(f'(least: Pick<Schemas["{name}"], {required}>): Schemas["{name}"] => least;')
    (tmp_path / "openapi.json").write_text(json.dumps(description))
    (tmp_path / "main.ts").write_text(TYPES + "\n".join(lines))
    run("openapi-typescript", "openapi.json", "--output", "api.ts", cwd=tmp_path)
    run(*TSC, "--noEmit", "--lib", "es2022", "main.ts", cwd=tmp_path)
