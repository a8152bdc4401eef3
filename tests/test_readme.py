"""The README's examples work as printed, and the docs' links lead somewhere."""

import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support.api import Api
from tests.support.servers import clean_environment

ROOT = Path(__file__).parents[1]
README = (ROOT / "README.md").read_text()


@pytest.mark.skipif(not shutil.which("curl"), reason="curl is not installed")
def test_the_shell_examples(serve, sqlite_url, tmp_path):
    server = serve(sqlite_url)
    search_path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    environment = clean_environment(PATH=search_path, TRODDEN_URL=server.url, no_proxy="127.0.0.1")
    outputs = []
    for example in re.findall(r"```sh\n(.*?)```", README, re.DOTALL):
        script = example.replace("http://127.0.0.1:8470", server.url).replace("curl ", "curl -fsS -w '\\n' ")
        result = subprocess.run(
            ["sh", "-ec", script], env=environment, cwd=tmp_path, capture_output=True, text=True
        )
        assert result.returncode == 0, result.stderr
        outputs.append(result.stdout)
    _, routed, advice, receipt, answer = map(json.loads, "".join(outputs[:3]).splitlines())
    assert routed["path"] in (["small"], ["large"])
    # With nothing learned, finishing is among the options too.
    assert {option["step"] for option in advice["options"]} - {None} == {"read", "edit", "test"}
    assert receipt["accepted"] == 2
    assert {"path", "success", "fallbacks", "why", "decision_id"} <= answer.keys()
    copy = Api(server.http).get("/v1/tasks/summarise-copy")
    assert (copy["outcomes"], len(copy["stages"])) == (2, 3)


def test_the_python_example(serve, sqlite_url):
    server = serve(sqlite_url)
    (example,) = re.findall(r"```python\n(.*?)```", README, re.DOTALL)
    environment = clean_environment(TRODDEN_URL=server.url, no_proxy="127.0.0.1")
    assert subprocess.check_output([sys.executable, "-c", example], env=environment) == b"{'port': 80}\n"
    assert Api(server.http).steps("read-settings")["toml"]["runs"] == 1


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(), flags=re.DOTALL)


@pytest.mark.parametrize(
    "page", [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))], ids=lambda page: page.name
)
def test_links_lead_to_files_and_headings(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#\s]*)#?([^)\s]*)", prose(page)):
        target = page.parent / name if name else page
        assert target.exists()
        if anchor:
            headings = re.findall(r"^#+ (.+)", prose(target).lower(), re.MULTILINE)
            assert anchor in [re.sub(r"[^\w -]", "", heading).replace(" ", "-") for heading in headings]
    assert page.name == "README.md" or f"docs/{page.name}" in README
