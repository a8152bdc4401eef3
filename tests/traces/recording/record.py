"""Records what the frameworks' real instrumentation emits, with fake models, into ../recorded.

    python tests/traces/recording/record.py SCRATCH_FOLDER [NAME ...]

Each framework is installed into a folder of its own, with uv or npm. Spans go only to a file.
"""

import gzip
import json
import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

HERE = Path(__file__).parent
PYTHON = "opentelemetry-sdk opentelemetry-exporter-otlp-proto-common"
NODE = "zod @opentelemetry/api @opentelemetry/sdk-trace-node @opentelemetry/otlp-transformer"
# Each recording's script, and the versions that it was made with.
RECORDINGS = {
    "pydantic_ai": ("with_pydantic_ai.py", "pydantic-ai-slim==2.84.0"),
    "openai_agents": (
        "with_openai_agents.py",
        "openai-agents==0.30.0 openinference-instrumentation-openai-agents==2.6.0",
    ),
    "langgraph": ("with_langgraph.py", "langgraph==1.3.6 openinference-instrumentation-langchain==0.1.90"),
    "crewai": ("with_crewai.py", "crewai==1.15.44 openinference-instrumentation-crewai==1.1.21"),
    "crewai_events": ("with_crewai.py", "crewai==1.15.44 openinference-instrumentation-crewai==1.1.21"),
    "strands": ("with_strands.py", "strands-agents==1.70.0"),
    "langgraph_js": (
        "with_langgraph.mjs",
        "@langchain/langgraph@1.7.5 @langchain/core @arizeai/openinference-instrumentation-langchain@4.2.1",
    ),
    "openai_agents_js": (
        "with_openai_agents.mjs",
        "@openai/agents@0.20.0 @arizeai/openinference-instrumentation-openai-agents@0.2.15",
    ),
    "strands_js": ("with_strands.mjs", "@strands-agents/sdk@1.19.0"),
    "vercel_ai_6": ("with_vercel_ai.mjs", "ai@6.0.347"),
    "vercel_ai_7": ("with_vercel_ai.mjs", "ai@7.0.185 @ai-sdk/otel@1.0.185"),
}
NO_TELEMETRY = {
    "CREWAI_DISABLE_TELEMETRY": "true",
    "CREWAI_DISABLE_TRACKING": "true",
    "CREWAI_DISABLE_VERSION_CHECK": "true",
    "CREWAI_TRACING_ENABLED": "false",
    "ANONYMIZED_TELEMETRY": "false",
    "LANGSMITH_TRACING": "false",
    "DO_NOT_TRACK": "1",
}
LONGEST_VALUE = 1000


def record(name, folder):
    script, packages = RECORDINGS[name]
    folder.mkdir(parents=True, exist_ok=True)
    if script.endswith(".py"):
        program = folder / "bin" / "python"
        subprocess.run(["uv", "venv", "-q", "--allow-existing", "-p", sys.executable, folder], check=True)
        install = ["uv", "pip", "install", "-q", "-p", program, *f"{packages} {PYTHON}".split()]
    else:
        program = shutil.which("node")
        install = ["npm", "install", "--silent", "--ignore-scripts", "--no-audit", "--prefix", folder]
        install += f"{packages} {NODE}".split()
    subprocess.run(install, check=True)
    for file in (script, "stage.py", "stage.mjs", "scenes.json"):
        shutil.copy(HERE / file, folder)
    raw = folder / "spans.jsonl"
    raw.unlink(missing_ok=True)
    # A bare environment, so that no key or exporter of the caller's is picked up.
    environment = NO_TELEMETRY | {"HOME": str(folder), "PATH": os.defpath}
    subprocess.run(
        [program, script, raw, name], cwd=folder, env=environment, stdin=subprocess.DEVNULL, check=True
    )
    scenes = (json.loads(line, object_hook=trimmed) for line in raw.read_text().splitlines())
    text = "".join(json.dumps(scene, separators=(",", ":")) + "\n" for scene in scenes)
    if str(folder) in text:
        sys.exit(f"The recording of {name} names a folder of this machine.")
    (HERE.parent / "recorded" / f"{name}.jsonl.gz").write_bytes(gzip.compress(text.encode(), mtime=0))


def trimmed(item):
    """Without stack traces, which name the machine's folders, long values and empty fields."""
    if "attributes" in item:
        item["attributes"] = [
            pair
            for pair in item["attributes"]
            if pair["key"] != "exception.stacktrace" and len(str(pair["value"])) <= LONGEST_VALUE
        ]
    for key in ("message", "stringValue"):
        if isinstance(item.get(key), str):
            item[key] = re.split(r"Traceback \(most recent|\n +at | running at /", item[key])[0]
    return {key: value for key, value in item.items() if value != [] and not key.startswith("dropped")}


if __name__ == "__main__":
    if len(sys.argv) < 2:
        sys.exit(__doc__)
    for each in sys.argv[2:] or RECORDINGS:
        record(each, Path(sys.argv[1]).resolve() / each)
